"""A sign's motion model in the image, and the time at which the vehicle passes it.

A sign's distance goes with the inverse of its size. So (1, x, y) / size, with x and y from the
picture's middle, is its place in space, which changes evenly while the vehicle drives straight.
"""

import math
from collections import deque
from statistics import fmean
from typing import NamedTuple

import numpy as np

from tsr_perception.common.arrays import Array
from tsr_perception.ego.estimates import Odometry
from tsr_perception.track.approach import NEAR_M, Approach
from tsr_perception.track.events import Passage

# Following a sign.
MEMORY_S = 0.25  # Of the running velocity, which must keep up with a bend.
LEAST_MEMORY = 0.3  # The share of it that outlasts one frame, however slow the camera.
DAMPING_S2 = 1e-3  # Two boxes a frame apart say little about a velocity.
MOST_GROWTH = 6.0  # How many times larger a sign may be when it is found again.
SOONEST_S = 0.6  # A sign of unknown pace is taken to be at least this far away.
LEAST_POINTS, MOST_POINTS = 3, 256  # Braking has three unknowns; 256 are 4 s at 60 frames a second.

# Measuring its approach. Growths are ratios of its last size to its first.
SIZE_WINDOW_S, PACE_WINDOW_S = 0.1, 1.0  # Sizes and the pace are averaged, since boxes jitter.
BRAKING_WINDOWS_S = (1.4, 2.5)  # Firm braking shows in the first, and gentle in the second.
SIZE_NOISE = 0.03  # A size's standard error, as a share of it.
SIGNIFICANT = 3  # Standard errors, so that jitter is not taken for braking.
APPROACH_GROWTH = 1.25  # Less than this gives no pace to rely on.
# A sign on a lorry grows by less than this in 1 s or more, or does not approach in 3 s.
STEADY_GROWTH, STEADY_S, LONG_STEADY_S = 1.1, 1.0, 3.0

# Deciding when it is passed.
NEAR_S = 1.4  # From a near sign to passing it: 20 m at 50 km/h.
CLOSE = 1.6  # A nearness: about 13 m away, where little can still come between.
UNAVOIDABLE_S = 0.7  # From 7 m, a halt would take 7 m/s^2, which is all that tyres give.
LONGEST_COAST_S = 5.0  # No pace is relied on for longer, unseen.
HALTING_S = 1.0  # How long past its due time a sign is waited for, if the vehicle may have halted.
WIDEST_SIZES = 20  # A sign further to the side, 12 m for a usual one, is another road's.
LEAVING_S = 0.1  # The locator loses a sign about this long before it has left the picture.
LATE_SHARE, LATE_S = 0.15, 0.1  # Added to the rough estimate, since a limit must not change early.

# The same with the vehicle's speed.
LATE_M = 0.5
# Over this distance a sign on a post grows. One that would have to be this wide is on a vehicle.
TELLING_M, WIDEST_M = 14.0, 3.0
# A sign that grows by this factor before the odometer advances this far shows that it is stuck.
STUCK_GROWTH, STUCK_M = 1.4, 0.5
SMALLEST_M = 0.1  # One that would have to be this narrow shows that the speed is wrong.


class Point(NamedTuple):
    """In shares of the frame's width, from its middle."""

    x: float
    y: float
    size: float  # The longer side, since the frame's edge may cut the other.


class Passing(NamedTuple):
    """How a lost sign goes by, and when."""

    passage: Passage
    at_m: float
    at_s: float | None  # If it is set, `at_m` only follows from it.

    def is_due(self, now: float, odometry: Odometry) -> bool:
        return odometry.distance_m >= self.at_m if self.at_s is None else now >= self.at_s


class Motion:
    def __init__(self, point: Point, now: float, odometry: Odometry, near_share: float) -> None:
        self.first_seen = now
        self.first_seen_m = self.last_seen_m = odometry.distance_m
        self._near_share, self.nearest = near_share, point.size / near_share
        self._points = deque([(now, point)], maxlen=MOST_POINTS)
        self._first_sizes = [point.size]
        self._approach: Approach | None = None
        self._advanced_m, self._advanced_size = odometry.distance_m, point.size
        self._measure(odometry)
        # A running regression of the place on time.
        self._weight, self._mean_time, self._spread = 1.0, now, 0.0
        self._means, self._trends = _place(point), [0.0, 0.0, 0.0]

    def _measure(self, odometry: Odometry) -> None:
        self.last_seen_m = odometry.distance_m
        if odometry.distance_m - self._advanced_m >= STUCK_M:
            self._advanced_m, self._advanced_size = odometry.distance_m, self.last.size
        self._approach = (self._approach or Approach()) if odometry.is_measured else None
        if self._approach:
            self._approach.add(odometry.distance_m, self.nearness, self.last.x / self.last.size)

    def add(self, point: Point, now: float, odometry: Odometry) -> None:
        kept = max(math.exp((self._points[-1][0] - now) / MEMORY_S), LEAST_MEMORY)
        self._points.append((now, point))
        self._measure(odometry)
        self.nearest = max(self.nearest, point.size / self._near_share)
        if now - self.first_seen < SIZE_WINDOW_S:
            self._first_sizes.append(point.size)
        self._weight, step = kept * self._weight + 1, now - self._mean_time
        self._mean_time += step / self._weight
        self._spread = kept * self._spread + step * (now - self._mean_time)
        for axis, value in enumerate(_place(point)):
            self._means[axis] += (value - self._means[axis]) / self._weight
            self._trends[axis] = kept * self._trends[axis] + step * (value - self._means[axis])

    def inherit(self, earlier: "Motion") -> None:
        self.first_seen, self._first_sizes = earlier.first_seen, earlier._first_sizes
        self.first_seen_m = earlier.first_seen_m

    @property
    def last(self) -> Point:
        return self._points[-1][1]

    @property
    def nearness(self) -> float:
        return self.last.size / self._near_share

    @property
    def is_odometer_stuck(self) -> bool:
        return self.last.size >= STUCK_GROWTH * self._advanced_size

    def expected(self, now: float) -> Point:
        """Where it is if it has kept its velocity."""
        then, last = self._points[-1]
        far, x, y = _place(last)
        nearing, across, down = (trend / (self._spread + DAMPING_S2) for trend in self._trends)
        waited = now - then
        if nearing < 0:
            waited = min(waited, far * (1 - 1 / MOST_GROWTH) / -nearing)
        size = 1 / (far + nearing * waited)
        return Point((x + across * waited) * size, (y + down * waited) * size, size)

    def furthest(self, now: float) -> Point:
        """Where it is if the vehicle has driven straight on, as fast as it may have."""
        then, (x, y, size) = self._points[-1]
        growth = 1 / max(1 - (now - then) / SOONEST_S, 1 / MOST_GROWTH)
        return Point(growth * x, growth * y, growth * size)

    def passing(self, view: tuple[float, ...], period_s: float, speed_m_s: float) -> Passing:
        """For a lost sign. `view`: the searched region, in `Point`'s units."""
        then, last = self._points[-1]
        x, y, size = self.expected(then + period_s + LEAVING_S)
        left, top, right, bottom = view
        has_left = min(x - left, right - x, y - top, bottom - y) < size / 2
        recent = [point.size for time, point in self._points if then - time < SIZE_WINDOW_S]
        growth = fmean(recent) / fmean(self._first_sizes)
        passage: Passage = "none"
        at_s = then + LONGEST_COAST_S
        if not (has_left and abs(last.x) > WIDEST_SIZES * last.size and self.nearest < 1):
            if not (found := self._by_distance(has_left, growth, speed_m_s)):
                passage, at_s = self._by_time(has_left, growth)
            elif found[0] != "none":
                return Passing(found[0], self.last_seen_m + found[1], None)
        return Passing(passage, self.last_seen_m + speed_m_s * (at_s - then), at_s)

    def _by_distance(
        self, has_left: bool, growth: float, speed_m_s: float
    ) -> tuple[Passage, float] | None:
        """With the metres that are left. None if the speed is unknown, or cannot be right."""
        if not self._approach or self.is_odometer_stuck:
            return None
        found, travelled_m = self._approach.range(), self.last_seen_m - self.first_seen_m
        has_grown = growth >= APPROACH_GROWTH
        if has_grown and (not found or found.width_m < SMALLEST_M):
            return None
        if found and found.width_m > WIDEST_M and travelled_m >= TELLING_M:
            return "none", 0.0
        if not (found and has_grown and found.width_m <= WIDEST_M):
            return "glimpsed", NEAR_M / self.nearness
        is_ours = self._is_ours(has_left, found.left_m / max(speed_m_s, 1), found.beside)
        return "steady" if is_ours else "glimpsed", (1 + SIZE_NOISE) * found.left_m + LATE_M

    def _is_ours(self, has_left: bool, level_s: float, beside: float) -> bool:
        """Whether it was followed until it was close, and stands by our road."""
        is_close = has_left or self.nearness >= CLOSE or level_s <= UNAVOIDABLE_S
        return is_close and self.nearest >= 1 and beside <= WIDEST_SIZES

    def _by_time(self, has_left: bool, growth: float) -> tuple[Passage, float]:
        then = self._points[-1][0]
        seen_s = then - self.first_seen
        steady_growth = (
            APPROACH_GROWTH if seen_s > LONG_STEADY_S and not has_left else STEADY_GROWTH
        )
        if seen_s >= STEADY_S and growth < steady_growth:
            return "none", then + LONGEST_COAST_S
        if len(self._points) < LEAST_POINTS or (growth < APPROACH_GROWTH and seen_s < STEADY_S):
            return "glimpsed", then + min(NEAR_S / self.nearness, LONGEST_COAST_S)
        level_s, beside = self._level()
        windows = BRAKING_WINDOWS_S if level_s > UNAVOIDABLE_S else ()
        braked_s = max(map(self._level_if_braking, windows), default=0.0)
        if max(level_s, braked_s) > LONGEST_COAST_S:
            return "slow", then + min(level_s + HALTING_S, LONGEST_COAST_S)
        level_s = max(level_s, braked_s)
        passes_at = then + (1 + LATE_SHARE) * level_s + LATE_S
        if not (self._is_ours(has_left, level_s, beside) and growth >= APPROACH_GROWTH):
            return "glimpsed", passes_at
        return "steady", passes_at

    def _recent(self, seconds: float) -> tuple[Array, Array, Array]:
        """Times up to the last point's, x and sizes."""
        times, xs, _, sizes = np.array([(time, *point) for time, point in self._points]).T
        first = min(int(np.searchsorted(times, times[-1] - seconds)), len(times) - LEAST_POINTS)
        return times[first:] - times[-1], xs[first:], sizes[first:]

    def _level(self) -> tuple[float, float]:
        """The seconds until the vehicle is level with it, and its own sizes between them then."""
        times, xs, sizes = self._recent(PACE_WINDOW_S)
        fit = np.polyfit(times, np.stack([1 / sizes, xs / sizes], 1), 1, w=sizes)
        (nearing, across), (far, x) = fit.tolist()
        if nearing >= 0:
            return math.inf, 0.0
        level_s = max(far, 0.0) / -nearing
        return level_s, abs(x + across * level_s)

    def _level_if_braking(self, window_s: float) -> float:
        """Infinite if the vehicle may halt first; 0 unless it clearly brakes."""
        times, xs, sizes = self._recent(window_s)
        level_s = _braked_level_s(times, sizes, sizes)
        # Boxes shrink on some near signs, as if it braked. Their drift outwards does not.
        is_aside = abs(np.sign(xs).sum()) == len(xs) and bool((np.abs(xs) > sizes).all())
        return 0.0 if is_aside and not _braked_level_s(times, np.abs(xs), sizes) else level_s


def _braked_level_s(times: Array, growing: Array, sizes: Array) -> float:
    """From a measure that goes with the inverse of the distance, and is as noisy as the size."""
    weights = growing**2 / (SIZE_NOISE * sizes)
    fit, covariance = np.polyfit(times, 1 / growing, 2, w=weights, cov="unscaled")
    (braking, nearing, far), error = fit.tolist(), math.sqrt(covariance[0, 0])
    if braking <= SIGNIFICANT * error:
        return 0.0
    spare = nearing**2 - 4 * (braking + SIGNIFICANT * error) * far
    if nearing >= 0 or spare < 0:
        return math.inf
    return float(2 * far / (math.sqrt(nearing**2 - 4 * braking * far) - nearing))


def _place(point: Point) -> list[float]:
    return [1 / point.size, point.x / point.size, point.y / point.size]
