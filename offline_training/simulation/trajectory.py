"""The vehicle's true motion along a route, sampled at the frame rate."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from offline_training.simulation.road import Route
from offline_training.simulation.scenario import MAX_DURATION_S, MotionStep
from offline_training.simulation.true_limit import TrueLimit
from tsr_perception.common.arrays import Array
from tsr_perception.common.errors import InputError

LANE_OFFSET_M, CORNER_SIGMA_M = 1.6, 4.0  # The vehicle keeps right, and rounds corners.
ACCELERATION_M_S2, LATERAL_ACCELERATION_M_S2 = 2.0, 2.5
MIN_CORNER_M_S, CRUISE_KPH = 4.0, 130.0


class Trajectory(NamedTuple):
    """One element per frame."""

    times_s: Array
    positions_m: Array
    speeds_m_s: Array  # Negative in reverse.
    points: Array  # In metres east + north * 1j from the route's origin.
    headings: Array  # Complex, of length 1.


class _Lane:
    """The driven line, sampled every metre of the route."""

    def __init__(self, route: Route) -> None:
        self.positions_m = np.linspace(0, route.length_m, int(route.length_m) + 2)
        line = route.interpolate_points(self.positions_m)
        kernel = np.exp(-((np.arange(-12, 13) / CORNER_SIGMA_M) ** 2) / 2)
        padded = np.pad(line, 12, "reflect", reflect_type="odd")
        line = np.convolve(padded, kernel / kernel.sum(), "valid")
        tangents = np.gradient(line, self.positions_m)
        self.headings = tangents / np.abs(tangents)
        self.points = line - 1j * LANE_OFFSET_M * self.headings
        self.scales = np.abs(np.gradient(self.points, self.positions_m))  # Lane per route metre.
        curvatures = np.abs(np.gradient(np.unwrap(np.angle(tangents)))) + 1e-9
        self.max_speeds = np.sqrt(LATERAL_ACCELERATION_M_S2 / curvatures).clip(MIN_CORNER_M_S)

    def interpolate(self, values: Array, positions_m: Array) -> Array:
        return np.asarray(np.interp(positions_m, self.positions_m, values))


class _Leg(NamedTuple):
    direction: int  # 1 forward, -1 in reverse, 0 standing.
    start_m: float
    step: MotionStep


def _list_legs(steps: Sequence[MotionStep], length_m: float) -> Iterator[_Leg]:
    position_m = 0.0
    for index, step in enumerate(steps or [MotionStep(to_m=length_m)]):
        if step.to_m is None:
            yield _Leg(0, position_m, step)
        elif step.to_m > length_m or abs(step.to_m - position_m) < 1:
            raise InputError(
                f"motion[{index}].to_m={step.to_m:g} must be at least 1 m from the previous "
                f"position ({position_m:g}), and within the route's {length_m:g} m"
            )
        else:
            yield _Leg(1 if step.to_m > position_m else -1, position_m, step)
            position_m = step.to_m


def _plan_speeds(
    legs: Sequence[_Leg], lane: _Lane, true_limit: TrueLimit, stops: tuple[bool, bool]
) -> tuple[Array, Array]:
    """Return positions and speeds for `legs` of one direction. `stops`: at the start, the end."""
    position_parts, speed_parts = [], []
    for _, start_m, step in legs:
        assert step.to_m is not None
        part = np.linspace(start_m, step.to_m, int(abs(step.to_m - start_m)) + 2)
        kph = step.speed_kph or np.minimum(true_limit.evaluate(part), CRUISE_KPH)
        position_parts.append(part)
        speed_parts.append(np.minimum(kph / 3.6, lane.interpolate(lane.max_speeds, part)))
    positions_m, squares = np.concatenate(position_parts), np.concatenate(speed_parts) ** 2
    squares[[0, -1]] *= np.logical_not(stops)
    ramp = 2 * ACCELERATION_M_S2 * np.abs(positions_m - positions_m[0])
    squares = np.minimum.accumulate(squares - ramp) + ramp
    squares = np.minimum.accumulate((squares + ramp)[::-1])[::-1] - ramp
    return positions_m, np.sqrt(squares.clip(0))


def plan_trajectory(
    route: Route, steps: Sequence[MotionStep], true_limit: TrueLimit, fps: int
) -> Trajectory:
    """The vehicle is already moving at the start, unless the first step is a wait."""
    lane, legs = _Lane(route), _list_legs(steps, route.length_m)
    groups = [list(group) for _, group in groupby(legs, lambda leg: leg.direction)]
    knots, elapsed_s = [], 0.0
    for index, group in enumerate(groups):
        if direction := group[0].direction:
            stops = index > 0, index < len(groups) - 1
            positions_m, speeds = _plan_speeds(group, lane, true_limit, stops)
            distances_m = np.abs(np.diff(positions_m))
            distances_m *= lane.interpolate(lane.scales, positions_m[1:])
            durations_s = 2 * distances_m / np.maximum(speeds[1:] + speeds[:-1], 1e-6)
        else:
            positions_m, speeds = np.full(2, group[0].start_m), np.zeros(2)
            durations_s = np.array([sum(leg.step.wait_s or 0 for leg in group)])
        times_s = elapsed_s + np.concatenate([[0], np.cumsum(durations_s)])
        knots.append([times_s, positions_m, direction * speeds])
        elapsed_s = times_s[-1]
    if elapsed_s > MAX_DURATION_S:
        raise InputError(f"the drive takes {elapsed_s:.0f} s; the maximum is {MAX_DURATION_S}")
    knot_times_s, *knot_values = np.concatenate(knots, 1)
    times_s = np.arange(int(elapsed_s * fps) + 1) / fps
    positions_m, speeds = (np.interp(times_s, knot_times_s, values) for values in knot_values)
    points, headings = (lane.interpolate(x, positions_m) for x in (lane.points, lane.headings))
    return Trajectory(times_s, positions_m, speeds, points, headings)
