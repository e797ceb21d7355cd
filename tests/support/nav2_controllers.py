"""Stand-ins for how each of Nav2's controllers applies an absolute `SpeedLimit`, in m/s."""


def apply_pure_pursuit_limit(limit, current_max, configured_max):
    """Also MPPI, and the rotation shim in front of either. The limit may exceed the maximum."""
    return limit or configured_max


def apply_dwb_limit(limit, current_max, configured_max):
    if limit == 0:
        return configured_max
    return limit if limit < configured_max else current_max


def apply_graceful_limit(limit, current_max, configured_max):
    return max(limit, 0.1) if limit else configured_max


def compute_speeds_kph(apply_limit, limits_m_s, top_speed_kph):
    """Return the controller's maximum after each limit, rounded to whole km/h."""
    speeds_kph, current_max = [], top_speed_kph / 3.6
    for limit in limits_m_s:
        current_max = apply_limit(limit, current_max, top_speed_kph / 3.6)
        speeds_kph.append(round(current_max * 3.6))
    return speeds_kph
