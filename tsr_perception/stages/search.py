"""Schedules the locator: the whole frame now and then, and in between windows around its peaks.

Peaks just too faint to be signs get windows too, so that a sign is watched as it comes into sight.
"""

import math
from collections.abc import Callable

import numpy as np

from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Boxes, Region

CUE_SHARE = 0.88  # A peak is watched from this share of the confidence that a sign needs.
# Around a peak: room for it to move, and the context that the locator needs.
MARGIN_PX, MARGIN_SHARE = 40, 0.5
# The locator's strides at full and at quarter size. On this grid, it finds the same boxes.
FINE_GRID_PX, COARSE_GRID_PX, LARGEST_FINE_PX = 16, 64, 80
RIM_PX = 8  # A box that is nearer to a window's edge may be a part of a sign.
CALL_PX = 256**2  # A call costs about as much as searching this many pixels.
WORTHWHILE = 0.6  # Windows that cost more than this share of the whole are not.


def _cost(window: Region) -> int:
    return (window[2] - window[0]) * (window[3] - window[1]) + CALL_PX


def _merged(windows: list[Region]) -> list[Region]:
    """Joins any two that are searched faster as one."""
    done: list[Region] = []
    while windows:
        a = windows.pop()
        for b in done:
            both = min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])
            if _cost(both) <= _cost(a) + _cost(b):
                done.remove(b)
                windows.append(both)
                break
        else:
            done.append(a)
    return done


def windows_around(boxes: Boxes, width: int, height: int) -> list[Region]:
    sides = geometry.sizes(boxes).max(1, keepdims=True)
    margins = MARGIN_PX + MARGIN_SHARE * sides
    grid = np.where(sides < LARGEST_FINE_PX, FINE_GRID_PX, COARSE_GRID_PX)
    low, high = (boxes[:, :2] - margins) // grid, -(-(boxes[:, 2:] + margins) // grid)
    windows = geometry.to_pixels(np.hstack([low, high]) * grid, width, height)
    return _merged(list(map(tuple, windows.tolist())))


def _inside(found: Array, window: Region, width: int, height: int) -> Array:
    """A window's finds in the region's pixels, less those that an inner edge may have cut."""
    found = found + np.array([*window[:2], *window[:2], 0], found.dtype)
    rims = np.where(np.not_equal(window, (0, 0, width, height)), RIM_PX, -math.inf)
    kept: Array = found[((found[:, :4] - window) * (1, 1, -1, -1) >= rims).all(1)]
    return kept


class SearchSchedule:
    """For one camera."""

    def __init__(self) -> None:
        self._searched: tuple[float, Region] = -math.inf, (0, 0, 0, 0)
        self._cues: Boxes = np.empty((0, 4))
        self._first_cues = self._cues
        self._nothing: Array = np.empty((0, 5))  # As many rows as the locator gives.

    def locate(
        self,
        locator: Callable[[Region], Array],
        region: Region,
        stamp: float,
        wait_s: float,
        floor: float,
    ) -> Array:
        """As `Backend.locate`. A new sign, which is a peak of `floor` or more, is found at most
        `wait_s` after a search of each frame would find it."""
        (left, top, right, bottom), (searched_at, searched) = region, self._searched
        width, height, cue = right - left, bottom - top, CUE_SHARE * floor
        if searched == region and 0 < stamp - searched_at <= wait_s:
            windows = windows_around(np.vstack([self._first_cues, self._cues]), width, height)
            if sum(map(_cost, windows)) <= WORTHWHILE * width * height:
                parts = [self._nothing]
                for x in windows:
                    found = locator((left + x[0], top + x[1], left + x[2], top + x[3]))
                    parts.append(_inside(found, x, width, height))
                found = np.vstack(parts)
                found = found[np.argsort(-found[:, 4], kind="stable")[: len(self._nothing)]]
                self._cues = found[found[:, 4] >= cue, :4]
                return found
        found, self._searched = locator(region), (stamp, region)
        self._nothing = np.zeros_like(found)
        self._first_cues, self._cues = found[found[:, 4] >= cue, :4], np.empty((0, 4))
        return found
