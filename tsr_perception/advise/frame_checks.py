"""Detects anomalies in a camera's frames: their content, format and stamps."""

import math

import numpy as np

from tsr_perception.advise.modes import Advice
from tsr_perception.common.arrays import Array
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.settings import Settings

STRIDE_PX = 16  # Every legible sign covers at least one sample.
PROBE_STRIDE = 8  # In samples.
FROZEN = Advice("camera_frozen", "the camera is frozen: its frames are identical")
BLANK = Advice("camera_blank", "the camera is black or blank")


class ImageChecker:
    """Detects frames that stay blank or identical for `dead_picture_s`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._probe = b""
        self._samples: Array | None = None  # Of the last frame, unless its probe cleared it.
        self._fault_start_s = math.inf

    def _classify_image(self, frame: RawFrame) -> Advice | None:
        grid, blank_levels = (
            frame.samples[: frame.height : STRIDE_PX, ::STRIDE_PX],
            self._settings.blank_levels,
        )
        # A few samples of one channel clear almost every frame, at a tenth of the cost.
        probe = grid[::PROBE_STRIDE, ::PROBE_STRIDE, 0].tobytes()
        previous_probe, self._probe = self._probe, probe
        if probe != previous_probe and max(probe) - min(probe) > blank_levels:
            self._samples = None
            return None
        samples = grid.transpose(2, 0, 1).copy()
        previous, self._samples = self._samples, samples
        if np.ptp(samples, (1, 2)).max() <= blank_levels:
            return BLANK
        is_same = previous is None or np.array_equal(previous, samples)
        return FROZEN if is_same and probe == previous_probe else None

    def check_image(self, frame: RawFrame, time_s: float) -> Advice | None:
        """Return the fault once it has lasted long enough. `time_s` must be monotonic."""
        timeout_s = self._settings.dead_picture_s
        fault = self._classify_image(frame) if timeout_s else None
        self._fault_start_s = min(self._fault_start_s, time_s) if fault else math.inf
        return fault if time_s - self._fault_start_s >= timeout_s else None


class HeaderChecker:
    """Detects changes of a live camera's format, and stamps that repeat or decrease."""

    def __init__(self) -> None:
        self.has_valid_stamp = False  # Whether the last stamp is an acquisition time.
        self.stamp = 0.0  # The last stamp, advanced by arrival times while the stamps repeat.
        self._format = ""
        self._raw_stamp = self._arrival_s = math.nan

    def check_header(self, frame: RawFrame, stamp: float, arrival_s: float) -> dict[str, str]:
        """Return diagnostic notes by subject. `arrival_s` is on a monotonic clock."""
        notes, frame_format = {}, f"{frame.width}x{frame.height} {frame.encoding}"
        if self._format not in ("", frame_format):
            notes["format"] = f"the frames changed from {self._format} to {frame_format}"
        is_repeated = stamp == self._raw_stamp
        if is_repeated:
            notes["stamps"] = f"the stamps stay at {stamp:g}, so arrival times are used"
        elif stamp < self._raw_stamp:
            notes["stamps"] = f"the stamps went back by {self._raw_stamp - stamp:.3g} s"
        self.stamp = self.stamp + arrival_s - self._arrival_s if is_repeated else stamp
        self.has_valid_stamp = stamp != 0 and not is_repeated
        self._format, self._raw_stamp, self._arrival_s = frame_format, stamp, arrival_s
        return notes
