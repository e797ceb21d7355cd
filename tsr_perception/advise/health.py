"""One camera's health and driving mode: timeouts, late, dead and rejected frames."""

import math
import time
from collections.abc import Sequence

from tsr_perception.advise.frame_checks import HeaderChecker, ImageChecker
from tsr_perception.advise.frame_timing import SAME_CLOCK_S, FrameTiming
from tsr_perception.advise.modes import Advice, ModeLatch
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.settings import Settings

NOTE_LIFETIME_S = 5.0
MIN_STALE_AGE_S = 0.5  # A camera and its driver may take nearly this long.
AWAITING_FRAME = Advice("awaiting_frame", "waiting for the first frame")
STALE = Advice("camera_stale", "the camera's frames arrive too old to act on")
LATE = Advice("late_frame", "a frame arrived too old to act on")
REJECTION_PREFIX = "skipped a frame: "


class CameraHealth:
    """For each frame, call `check_header` if the camera is live, `check_image` and `record_frame`.

    `now` is in seconds on the caller's clock, which may be simulated and may jump back.
    """

    def __init__(self, settings: Settings) -> None:
        self.received = self.rejected = 0
        self.timing = FrameTiming()
        self.silent_reason = "the camera is silent"  # The node adds the topic's name.
        self._settings = settings
        self.restart(0.0)

    def restart(self, now: float) -> None:
        self.image_fault: Advice | None = None
        self.timing.restart()
        self._headers, self._images = HeaderChecker(), ImageChecker(self._settings)
        self._latch = ModeLatch(self._settings.mode_hold_s)
        # The latch's clock: the frames' own, which `now` extrapolates between two frames.
        self._frame_time_s = self._latch_time_s = 0.0
        self._frame_causes: list[Advice] | None = None  # None before the first frame.
        self._answered_at = now
        self._age_s: float | None = None
        self._lateness: Advice | None = None
        self._shares_clock, self._late_since = False, math.inf
        self._notes: dict[str, tuple[str, float]] = {}

    def add_note(self, subject: str, text: str, now: float) -> None:
        """Store a diagnostic message, which does not change the mode."""
        self._notes[subject] = (text, now)

    def get_notes(self, now: float) -> list[str]:
        return [text for text, since in self._notes.values() if 0 <= now - since < NOTE_LIFETIME_S]

    def reject_frame(self, cause: str, now: float) -> None:
        self.received += 1
        self.rejected += 1
        self.add_note("rejection", REJECTION_PREFIX + cause, now)

    def check_header(self, frame: RawFrame, stamp: float, now: float) -> float:
        """Return the stamp to use for a live frame, and check the frame's age."""
        self.get_advice(now)  # Latches a timeout that no caller has polled for.
        for subject, text in self._headers.check_header(frame, stamp, time.monotonic()).items():
            self.add_note(subject, text, now)
        age_s = self._age_s = now - stamp if self._headers.has_valid_stamp else None
        self._shares_clock |= age_s is not None and abs(age_s) < SAME_CLOCK_S
        timeout_s = self._settings.camera_timeout_s
        if self._shares_clock and (age_s or 0) > max(timeout_s, MIN_STALE_AGE_S):
            self._late_since = min(self._late_since, now)
            self._lateness = STALE if now - self._late_since > timeout_s else LATE
        else:
            self._lateness, self._late_since = None, math.inf
        return self._headers.stamp

    def check_image(self, frame: RawFrame, time_s: float) -> None:
        """Set `image_fault`. `time_s` is the camera's monotonic frame time."""
        self.image_fault = self._images.check_image(frame, time_s)

    def record_frame(self, causes: Sequence[Advice], step_s: float, now: float) -> Advice:
        """Return the mode after a frame, `step_s` after the last, whose signs gave `causes`."""
        self.received += 1
        self._answered_at = now
        self._frame_causes = [*filter(None, [self.image_fault, self._lateness]), *causes]
        self._frame_time_s = max(self._frame_time_s + step_s, self._latch_time_s)
        return self._latch.update(self._frame_causes, self._frame_time_s)

    def record_latency(self, latency_ms: float) -> None:
        self.timing.add(self._headers.stamp, self._age_s, latency_ms)

    def _check_timeout(self, now: float) -> Advice | None:
        if now < self._answered_at or not self._answered_at:  # The clock went back, or just began.
            self._answered_at = now
        timeout_s = self._settings.camera_timeout_s
        if self._frame_causes is None:
            timeout_s = max(timeout_s, self._settings.camera_start_s)
        if now - self._answered_at <= timeout_s:
            return None
        note, since = self._notes.get("rejection", ("", -math.inf))
        if since > self._answered_at and 0 <= now - since < NOTE_LIFETIME_S:
            cause = note.removeprefix(REJECTION_PREFIX)
            return Advice("camera_unusable", f"the camera's frames are unusable: {cause}")
        return Advice("camera_silent", self.silent_reason)

    def is_dead(self, now: float) -> bool:
        return bool(self._check_timeout(now) or self.image_fault or self._lateness == STALE)

    def get_advice(self, now: float) -> Advice:
        """Return the mode between frames. The last frame's causes hold until the next frame."""
        timeout = self._check_timeout(now)
        if not timeout and self._frame_causes is None:
            return AWAITING_FRAME
        self._latch_time_s = self._frame_time_s + now - self._answered_at
        causes = [timeout] if timeout else self._frame_causes or []
        return self._latch.update(causes, self._latch_time_s)
