"""`World`: a scenario's ground truth in each frame, and the measurements that follow from it."""

import math
from collections.abc import Iterator

import numpy as np

from offline_training.simulation.road import Route
from offline_training.simulation.scenario import BLINDING_FAULTS, Fault, FaultType, Scenario, Sign
from offline_training.simulation.trajectory import plan_trajectory
from offline_training.simulation.true_limit import TrueLimit
from tsr_perception.common import geodesy
from tsr_perception.common.arrays import Array
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.measurements import Fix, Measurement, Speed

FRAME_WIDTH_PX, FRAME_HEIGHT_PX, FOCAL_PX = 1360, 800, 1200
MIN_SIGN_PX, MAX_SIGN_PX = 20, 160
MAX_GLIMPSE_PX = 28  # A glimpsed sign is occluded from this width on: 26 m ahead for 0.6 m.
FIX_CORRELATION_S, FIX_JITTER_FRACTION = 30.0, 0.1  # The error is a Gauss-Markov process.
MAX_SPEED_M_S = 100.0  # `Speed` rejects more.


class World:
    def __init__(self, scenario: Scenario, route: Route) -> None:
        self.scenario, self.route = scenario, route
        true_limit, fps = TrueLimit(route, scenario.signs), scenario.sensors.fps
        self.trajectory = plan_trajectory(route, scenario.motion, true_limit, fps)
        self.times_s, self.positions_m = self.trajectory[:2]
        self.progress_m = np.maximum.accumulate(self.positions_m)  # The furthest position so far.
        self.odometer_m = np.cumsum(np.abs(np.diff(self.positions_m, prepend=0)))
        self.true_kph = true_limit.evaluate(self.positions_m)
        self.fault_masks = [
            (fault, self._compute_fault_mask(fault, index))
            for index, fault in enumerate(scenario.faults)
        ]
        self.is_blind = self.get_mask(*BLINDING_FAULTS)
        for index, sign in enumerate(scenario.signs):
            if sign.at_m > route.length_m:
                raise InputError(
                    f"signs[{index}].at_m={sign.at_m:g} is beyond the route's {route.length_m:g} m"
                )

    def _compute_fault_mask(self, fault: Fault, index: int) -> Array:
        has_started = (
            self.times_s >= fault.at_s
            if fault.at_s is not None
            else self.progress_m >= (fault.at_m or 0)
        )
        if not has_started.any():
            raise InputError(
                f"faults[{index}] starts after the drive, which ends at "
                f"{self.progress_m[-1]:.0f} m and {self.times_s[-1]:.1f} s"
            )
        first = int(has_started.argmax())
        if fault.type == "reset_limit":
            return np.asarray(np.arange(len(has_started)) == first)
        elapsed_s = (self.times_s - self.times_s[first]).round(6)
        distance_m = self.odometer_m - self.odometer_m[first]
        is_within = (elapsed_s < (fault.duration_s or math.inf)) & (
            distance_m < (fault.length_m or math.inf)
        )
        return np.asarray(has_started & is_within)

    def get_mask(self, *types: FaultType, camera: int = 0) -> Array:
        """Return for each frame whether a fault of one of `types` is active."""
        result = np.zeros(len(self.times_s), bool)
        for fault, mask in self.fault_masks:
            if fault.type in types and fault.camera == camera:
                result |= mask
        return result

    def find_visible_frames(self, sign: Sign) -> Array:
        """Return the indices of the frames that show `sign` to a working camera."""
        if sign.appearance == "hidden":
            return np.empty(0, int)
        max_px = MAX_GLIMPSE_PX if sign.appearance == "glimpsed" else MAX_SIGN_PX
        # Closer than `edge_m`, the sign's centre is outside the frame.
        edge_m = FOCAL_PX * abs(sign.offset_m) / (FRAME_WIDTH_PX / 2)
        min_m = max(FOCAL_PX * sign.width_m / max_px, edge_m)
        ahead_m = sign.at_m - self.positions_m
        is_in_range = (ahead_m >= min_m) & (ahead_m <= FOCAL_PX * sign.width_m / MIN_SIGN_PX)
        return np.flatnonzero(is_in_range & ~self.is_blind)

    def _generate_fixes(self) -> Iterator[tuple[int, Fix]]:
        sensors, trajectory = self.scenario.sensors, self.trajectory
        points = trajectory.points.copy()
        for fault, mask in self.fault_masks:
            if fault.type == "fix_jump":
                offset = complex(fault.ahead_m or 0, fault.offset_m or 0)
                points[mask] += offset * trajectory.headings[mask]
        is_lost, is_frozen = self.get_mask("fix_loss"), self.get_mask("frozen_fix")
        frames, rng = range(0, len(points), sensors.fps), np.random.default_rng(self.scenario.seed)
        noise = sensors.fix_error_m * rng.normal(size=(len(frames) + 1, 4)).view(complex)
        error, decay, point = complex(noise[-1, 0]), math.exp(-1 / FIX_CORRELATION_S), None
        for frame, (innovation, jitter) in zip(frames, noise.tolist(), strict=False):
            error = decay * error + math.sqrt(1 - decay**2) * innovation
            if point is None or not is_frozen[frame]:
                offset = complex(points[frame]) + error + FIX_JITTER_FRACTION * jitter
                point = geodesy.moved(self.route.origin, offset)
            if not is_lost[frame]:
                yield frame, Fix(float(self.times_s[frame]), point.imag, point.real)

    def generate_measurements(self) -> list[list[Measurement]]:
        """Return for each frame its `Speed`, and once a second a `Fix`, with faults applied."""
        sensors, times_s = self.scenario.sensors, self.times_s.tolist()
        measurements: list[list[Measurement]] = [[] for _ in times_s]
        if sensors.speed:
            speeds = self.trajectory.speeds_m_s * (1 + sensors.speed_error)
            for fault, mask in self.fault_masks:
                if fault.factor is not None:
                    speeds[mask] *= fault.factor
            is_delivered = ~self.get_mask("speed_loss") & (np.abs(speeds) <= MAX_SPEED_M_S)
            for frame in np.flatnonzero(is_delivered).tolist():
                measurements[frame].append(Speed(times_s[frame], float(speeds[frame])))
        for frame, fix in self._generate_fixes() if sensors.fixes else ():
            measurements[frame].append(fix)
        return measurements
