"""A monotonic clock for one camera, from stamps that jitter, repeat or jump."""

import math
from collections import deque
from statistics import median

from tsr_perception.common.errors import InputError
from tsr_perception.settings import DEFAULT_FPS

LONGEST_GAP_S = 1.5  # Without frames for longer, a sign may have gone by unseen.
LONGEST_PERIOD_S = 0.35  # One frame is never evidence of more time than this.
SHORTEST_STEP_S = 1e-3  # So that no two frames share a time.
ODD_PERIODS, ODD_S = 2.5, 0.15  # A stamp that is further ahead than both waits for the next one.
MAX_BRIDGED_GAP_S = 60.0  # The odometer extrapolates over no longer a gap.
LATEST_STAMP_S = 1e11  # The year 5000. Milliseconds since 1970 are above it.
NANOSECOND_STEP = 1e6  # The step of stamps in nanoseconds at 1000 frames a second.


def check_stamp(stamp: float) -> float:
    if not abs(stamp) < LATEST_STAMP_S:
        raise InputError(f"the stamp {stamp} is no time in seconds; give seconds, or None")
    return float(stamp)


class Clock:
    """No single stamp is believed if it is odd: the next one says whether time really jumped."""

    def __init__(self) -> None:
        self.now = 0.0  # In seconds. It always advances.
        self.step_s = 0.0  # By how much this frame advanced `now`.
        self.gap_s = 0.0  # The time skipped by the jump that `has_broken` confirms.
        self.period_s = 1 / DEFAULT_FPS
        self.doubt_s = 0.0  # By how much this frame may be later than `now`.
        self.has_jumped = False  # This frame's stamp is far from the last.
        self.has_broken = False  # The last frame's was, and this one did not come back.
        self._steps: deque[float] = deque(maxlen=5)
        self._stamp = self._before_jump = self._offset = math.nan
        self._step, self._was_behind = 0.0, False

    def tick(self, stamp: float) -> None:
        step, last_step = stamp - self._stamp, self._step
        before, self._stamp, self._step = self._stamp, stamp, step
        if step >= NANOSECOND_STEP and last_step >= NANOSECOND_STEP:
            raise InputError(f"the stamps are {step:g} apart; give seconds, not nanoseconds")
        if math.isnan(step):
            self._offset, self._step = -stamp, 0.0
            return
        is_back = 0 < stamp - self._before_jump <= LONGEST_GAP_S + self.period_s
        self.has_broken = self.has_jumped and not is_back
        self.gap_s = min(max(last_step, 0), MAX_BRIDGED_GAP_S) if self.has_broken else 0.0
        if self.has_broken:
            self._offset = self.now - before
        self.has_jumped = abs(step) > LONGEST_GAP_S and not (self.has_jumped and is_back)
        self._before_jump = before
        advance = max(self._advance(stamp, step), SHORTEST_STEP_S)
        self.now += advance
        self.step_s = advance
        self._steps.append(advance)
        self.period_s = min(median(self._steps), LONGEST_PERIOD_S)

    def _advance(self, stamp: float, step: float) -> float:
        ahead, odd_s = stamp + self._offset - self.now, max(ODD_PERIODS * self.period_s, ODD_S)
        was_ahead, was_behind = self.doubt_s > 0, self._was_behind
        self.doubt_s, self._was_behind = 0.0, ahead < -odd_s
        if self.has_jumped or step == 0:
            return self.period_s
        if self._was_behind and was_behind and step > 0:  # The camera's clock was set back.
            self._offset, self._was_behind = self.now + step - stamp, False
            return step
        if ahead <= 0:
            return self.period_s / 2  # Slowly, so that the stamps catch up.
        if ahead > odd_s and self._steps and not (was_ahead and step > 0):
            self.doubt_s = ahead - self.period_s
            return self.period_s
        return ahead
