"""`EgoMotion`: the only odometer, and the checks between the speed sources and the fixes."""

import math

from tsr_perception.common import geodesy
from tsr_perception.common.geodesy import Geo
from tsr_perception.ego.estimates import ASSUMED_SPEED_M_S, FixStep, Odometry, Pose
from tsr_perception.ego.speed_source import GROSS_FACTOR, MIN_MOVING_M_S, SCALE_FACTOR, SpeedSource
from tsr_perception.inputs.measurements import FASTEST_M_S, SPEED_TYPES, Fix, Speed

# Accepting a fix.
MIN_FIX_INTERVAL_S = 0.45  # A receiver's errors change slowly, so more fixes would add only cost.
MAX_REPEAT_S = 1.2  # Some drivers publish each fix several times.
MIN_FIX_TIMEOUT_S, MAX_FIX_TIMEOUT_S = 3.0, 8.0  # Between these, 1.5 of the receiver's intervals.
MAX_ACCURACY_M = 15.0  # Beyond this, a road cannot be told from the next.
# A step may exceed the expected distance by this factor, plus a multipath error.
ODOMETER_ERROR, MULTIPATH_M = 1.15, 20.0
MAX_ACCELERATION_M_S2, MAX_BRAKING_M_S2 = 5.0, 10.0
JUMP_QUARANTINE_S = 10.0
# The receiver is frozen if its fixes cover under this fraction of this measured distance.
FROZEN_FRACTION, FROZEN_DISTANCE_M = 0.15, 20.0

# A leg spans at least this distance and time. One that bends or lasts longer is receiver noise.
MIN_LEG_M, MIN_LEG_S, MAX_LEG_S, MAX_LEG_ANGLE = 10.0, 0.9, 15.0, 1.0
MIN_HEADING_BASELINE_M = 5.0
VELOCITY_TIME_CONSTANT_S = 1.5

# A negative speed is reversing only if it is slow and follows a near standstill. Otherwise it is
# the east component of a velocity, which some drivers publish.
STANDSTILL_M_S, MAX_GEAR_CHANGE_M_S, MAX_REVERSE_M_S = 0.05, 3.0, 10.0
# Without a negative speed, reversing is a course that flips by this angle, for this far at most.
MIN_FLIP_ANGLE, MAX_UNSIGNED_REVERSE_M = 2.3, 50.0

NO_FIX = "there is no fix"
JUMPED = "the position and the speed contradict each other"
FROZEN = "the fixes contradict the vehicle's motion: the receiver repeats its last position"
FIX_TOO_OLD = "the last fix is too old, by the camera's stamps"
FIX_IN_FUTURE = "the fixes' stamps are ahead of the camera's"


class EgoMotion:
    """Add measurements as they arrive, and call `advance` once for each frame of camera 0."""

    def __init__(self) -> None:
        self.odometry = Odometry()
        self._sources: dict[str, SpeedSource] = {}  # In order of preference.
        self._fix: Fix | None = None
        self._fix_error = NO_FIX  # Why the latest fix was not accepted.
        self._fix_interval_s = 0.0
        self._fix_timeout_s = MIN_FIX_TIMEOUT_S
        self._jump_stamp = -math.inf
        self._stalled_m = 0.0  # Driven since the fixes last made progress.
        self._leg_start: Fix | None = None
        self._leg_vector = 0j
        self._is_reversing, self._signed_m_s = False, 0.0
        self._has_slowed = False  # Enough to change gear, since the last heading.
        self._forward_m = 0.0  # The odometer when it last ran forwards.
        self._clear_velocity()

    def _clear_velocity(self) -> None:
        self._step_m_s: float | None = None  # Between the last two fixes.
        self._mean_velocity: complex | None = None
        self._heading: complex | None = None
        self._heading_origin: Geo | None = None

    def _select_source(self, stamp: float) -> SpeedSource | None:
        return next((x for x in self._sources.values() if x.is_usable(stamp)), None)

    def get_speed_warning(self) -> str:
        return "; ".join([x.warning for x in self._sources.values() if x.warning])

    def add_speed(self, speed: Speed) -> None:
        if speed.source not in self._sources:
            self._sources[speed.source] = SpeedSource(speed)
            for name in filter(self._sources.__contains__, SPEED_TYPES):
                self._sources[name] = self._sources.pop(name)
        self._sources[speed.source].add_speed(speed)
        if self._select_source(speed.stamp) is self._sources[speed.source]:
            self._update_direction(speed.m_s)

    def _update_direction(self, m_s: float) -> None:
        if abs(m_s) <= STANDSTILL_M_S:
            return
        if (m_s < 0) != (self._signed_m_s < 0):
            self._is_reversing = (
                -MAX_REVERSE_M_S <= m_s < 0 and self._signed_m_s < MAX_GEAR_CHANGE_M_S
            )
            self._heading_origin = None
        elif m_s < -MAX_REVERSE_M_S:
            self._cancel_reversing()
        self._signed_m_s = m_s

    def _cancel_reversing(self) -> None:
        if self._is_reversing:
            self._is_reversing, self._heading = False, self._heading and -self._heading

    def report_unmeasured_approach(self, stamp: float) -> None:
        """Reject what drives the odometer: it stood while the camera approached a sign."""
        if self._is_reversing and self.odometry.speed_m_s < -STANDSTILL_M_S:
            self._cancel_reversing()
            return
        source = self._select_source(stamp)
        if source and abs(source.latest.m_s) < MIN_MOVING_M_S:
            source.reject_as_stuck()
        if not self._select_source(stamp) and self._get_fix_speed(stamp) == 0:
            self._stalled_m = math.inf

    def add_fix(self, fix: Fix) -> FixStep | None:
        """Return the step from the last accepted fix, or None if `fix` is not used."""
        if fix.accuracy_m > MAX_ACCURACY_M:
            poor = f"the fix is only good to {fix.accuracy_m:.0f} m"
            self._fix_error = NO_FIX if math.isinf(fix.accuracy_m) else poor
            return None
        step = FixStep(fix, math.inf, 0.0, False, None)
        if last := self._fix:
            duration_s = fix.stamp - last.stamp
            min_interval_s = MAX_REPEAT_S if fix.point == last.point else MIN_FIX_INTERVAL_S
            if -MIN_FIX_TIMEOUT_S < duration_s < min_interval_s:
                return None
            if duration_s < 0:  # The clock was set back.
                self._jump_stamp, self._leg_start = -math.inf, None
                self._clear_velocity()
            else:
                self._compare_sources(fix)
                step = self._measure_step(last, fix) or step
        if math.isinf(step.duration_s):
            self._heading_origin = fix.point
        self._fix, self._fix_error = fix, ""
        self._leg_start = self._leg_start or self._start_leg(fix)
        for source in self._sources.values():
            source.set_mark("fix", fix.stamp)
        return step

    def _start_leg(self, fix: Fix) -> Fix:
        for source in self._sources.values():
            source.set_mark("leg", fix.stamp)
        return fix

    def _compare_sources(self, fix: Fix) -> None:
        assert self._leg_start
        vector = geodesy.offset(self._leg_start.point, fix.point)
        duration_s = fix.stamp - self._leg_start.stamp
        if duration_s > MAX_LEG_S:
            self._leg_start = None
        elif abs(vector) >= MIN_LEG_M and duration_s >= MIN_LEG_S:
            is_straight = geodesy.angle_between(vector, self._leg_vector or vector) <= MAX_LEG_ANGLE
            active = self._select_source(fix.stamp)
            for source in self._sources.values() if is_straight else ():
                if (measured_m := source.measure_from_mark("leg", fix.stamp)) is not None:
                    source.compare_leg(measured_m, abs(vector), duration_s)
            if active and not active.is_usable(fix.stamp):  # The fixes were right after all.
                self._jump_stamp = -math.inf
            self._leg_start, self._leg_vector = None, vector

    def _measure_step(self, last: Fix, fix: Fix) -> FixStep | None:
        """Return None if the position jumped."""
        vector, duration_s = geodesy.offset(last.point, fix.point), fix.stamp - last.stamp
        source = self._select_source(fix.stamp)
        measured_m = source.measure_from_mark("fix", fix.stamp) if source else None
        is_jump = abs(vector) > self._get_max_step_m(measured_m, duration_s)
        self._check_progress(abs(vector), measured_m, duration_s)
        usual_interval_s, self._fix_interval_s = min(duration_s, self._fix_interval_s), duration_s
        self._fix_timeout_s = min(max(1.5 * usual_interval_s, MIN_FIX_TIMEOUT_S), MAX_FIX_TIMEOUT_S)
        if is_jump or duration_s > self._fix_timeout_s:
            self._clear_velocity()
            self._heading_origin = fix.point
        if is_jump:
            self._jump_stamp = fix.stamp
            return None
        if measured_m is not None and self._is_steady(abs(vector), duration_s):
            is_plausible = 1 / GROSS_FACTOR < measured_m / abs(vector) < GROSS_FACTOR
            measured_m = measured_m if is_plausible else None  # Its source may soon be rejected.
        self._step_m_s, velocity = abs(vector) / duration_s, vector / duration_s
        weight = math.exp(-duration_s / VELOCITY_TIME_CONSTANT_S)
        mean = velocity if self._mean_velocity is None else self._mean_velocity
        self._mean_velocity = velocity + weight * (mean - velocity)
        self._update_heading(fix, source)
        distance_m = abs(vector) if measured_m is None else measured_m
        distance_m *= -1 if self._is_reversing else 1
        return FixStep(fix, duration_s, distance_m, measured_m is not None, self._heading)

    def _check_progress(self, step_m: float, measured_m: float | None, duration_s: float) -> None:
        """Detect a frozen receiver by the speed, or else by a stop that no brakes allow."""
        if measured_m is None:
            braking_m = (self._step_m_s or 0) ** 2 / (2 * MAX_BRAKING_M_S2)
            if step_m == 0 and braking_m > MIN_HEADING_BASELINE_M:
                self._stalled_m = math.inf
        elif step_m < FROZEN_FRACTION * measured_m:
            self._stalled_m += measured_m
            return
        if step_m >= MIN_MOVING_M_S * duration_s:
            self._stalled_m = 0.0

    def _is_steady(self, step_m: float, duration_s: float) -> bool:
        """Whether a step is too long and too like the last one to be receiver noise."""
        last_m = (self._step_m_s or 0) * duration_s
        return (
            step_m >= MIN_HEADING_BASELINE_M
            and step_m / SCALE_FACTOR < last_m < step_m * SCALE_FACTOR
        )

    def _get_max_step_m(self, measured_m: float | None, duration_s: float) -> float:
        """A step that continues the fixes' own speed is no jump, whatever a source says."""
        if measured_m is not None:
            expected_m = max(measured_m, (self._step_m_s or 0) * duration_s)
        elif self._step_m_s is not None:
            expected_m = (self._step_m_s + MAX_ACCELERATION_M_S2 * duration_s) * duration_s
        else:
            expected_m = math.inf
        return min(ODOMETER_ERROR * expected_m, FASTEST_M_S * duration_s) + MULTIPATH_M

    def _update_heading(self, fix: Fix, source: SpeedSource | None) -> None:
        m_s = abs(source.latest.m_s) if source else self._step_m_s or 0
        self._signed_m_s = self._signed_m_s if source else 0.0
        self._has_slowed |= m_s < MAX_GEAR_CHANGE_M_S
        # A fix wanders while the vehicle stands.
        if self._heading_origin is None or m_s <= (STANDSTILL_M_S if source else MIN_MOVING_M_S):
            self._heading_origin = fix.point
        course = geodesy.offset(self._heading_origin, fix.point)
        if abs(course) < MIN_HEADING_BASELINE_M:
            return
        if self._heading:  # It cannot flip, so a course that does shows a change of gear.
            is_negative = self._signed_m_s < 0
            min_angle = math.pi / 2 if is_negative else MIN_FLIP_ANGLE
            is_possible = m_s <= MAX_REVERSE_M_S and (
                is_negative or self._is_reversing or self._has_slowed
            )
            self._is_reversing = (
                is_possible and geodesy.angle_between(course, self._heading) > min_angle
            )
        self._heading = course / abs(course) * (-1 if self._is_reversing else 1)
        self._heading_origin, self._has_slowed = fix.point, m_s < MAX_GEAR_CHANGE_M_S

    def get_position_error(self, stamp: float) -> str:
        """Return why there is no pose at `stamp`; empty if there is one."""
        if self._fix_error or not self._fix:
            return self._fix_error
        if self._stalled_m > FROZEN_DISTANCE_M:
            return FROZEN
        if self._fix.stamp - self._jump_stamp < JUMP_QUARANTINE_S:
            return JUMPED
        age_s = stamp - self._fix.stamp
        if age_s < -MIN_FIX_TIMEOUT_S:
            return FIX_IN_FUTURE
        return FIX_TOO_OLD if age_s > self._fix_timeout_s else ""

    def _get_fix_speed(self, stamp: float) -> float | None:
        if self._mean_velocity is None or self.get_position_error(stamp):
            return None
        return self._step_m_s if abs(self._mean_velocity) >= MIN_MOVING_M_S else 0.0

    def advance(self, stamp: float, step_s: float, gap_s: float = 0.0) -> Odometry:
        """Advance the odometer by one frame of `step_s`, and by a gap in the frames before it."""
        distance_m = self.odometry.distance_m
        if not self._is_reversing:
            self._forward_m = distance_m
        elif self._signed_m_s >= 0 and self._forward_m - distance_m > MAX_UNSIGNED_REVERSE_M:
            self._cancel_reversing()
        source = self._select_source(stamp)
        m_s = abs(source.latest.m_s) if source else self._get_fix_speed(stamp)
        if m_s is None:
            self.odometry = Odometry(distance_m + ASSUMED_SPEED_M_S * step_s)
        else:
            m_s *= -1 if self._is_reversing else 1
            distance_m += m_s * (step_s + gap_s)
            self.odometry = Odometry(distance_m, m_s, "speed" if source else "fixes")
        return self.odometry

    def get_pose(self, stamp: float) -> Pose | None:
        """Return the last fix, extrapolated to `stamp`."""
        if not self._fix or self.get_position_error(stamp):
            return None
        source = self._select_source(stamp)
        since_m = source.measure_from_mark("fix", stamp) if source else None
        if since_m is None:
            since_m = (self._get_fix_speed(stamp) or 0) * (stamp - self._fix.stamp)
        since_m *= -1 if self._is_reversing else 1
        point = geodesy.moved(self._fix.point, since_m * (self._heading or 0))
        return Pose(point, self._heading, since_m)
