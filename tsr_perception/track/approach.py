"""A sign's size against the odometer, which gives the distance to it whatever the pace."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

NEAR_M, USUAL_WIDTH_M = 20.0, 0.6  # A sign this wide and this far away has a nearness of 1.
STEP_M, WINDOW_M = 0.2, 30.0  # So that a halt does not push the approach out of memory.
LEAST_STEPS = 3


class Range(NamedTuple):
    left_m: float  # Until the vehicle is level with the sign.
    beside: float  # The sign's own widths between them then.
    width_m: float  # What its growth implies, if it stands still.


class Approach:
    def __init__(self) -> None:
        self._steps: deque[tuple[float, float, float]] = deque()

    def add(self, metres: float, nearness: float, aside: float) -> None:
        """`aside`: from the picture's middle, in the sign's widths."""
        if not self._steps or metres - self._steps[-1][0] >= STEP_M:
            self._steps.append((metres, nearness, aside))
        while len(self._steps) > LEAST_STEPS and metres - self._steps[0][0] > WINDOW_M:
            self._steps.popleft()

    def range(self) -> Range | None:
        """From the last step. None if there are too few."""
        if len(self._steps) < LEAST_STEPS:
            return None
        metres, nearness, aside = np.array(self._steps).T
        fit = np.polyfit(metres - metres[-1], np.stack([1 / nearness, aside], 1), 1, w=nearness)
        (nearing, across), (far, x) = fit.tolist()
        if nearing >= 0:
            return Range(math.inf, 0.0, math.inf)
        left_m = max(far, 0.0) / -nearing
        return Range(left_m, abs(x + across * left_m), USUAL_WIDTH_M / NEAR_M / -nearing)
