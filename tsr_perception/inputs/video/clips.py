"""Concatenates a dashcam's folder of clips into one drive."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tsr_perception.common.arrays import Image
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.video.reader import VideoReader
from tsr_perception.inputs.video.writer import ANNOTATED

log = logging.getLogger(__name__)

LONGEST_JOIN_S = 5.0  # Recording times are in whole seconds; a longer gap is a break in the drive.
# Dashcams end a name in the camera's letter, often after the mode's: `..._120000_NF`, `..._001R`.
_FRONT = re.compile(r"front|\d[_-]?[a-z]?f$", re.IGNORECASE)
_OTHER = re.compile(r"rear|back|cabin|left|right|\d[_-]?[a-z]?[rbi]$", re.IGNORECASE)


def _facing_forward(paths: Sequence[Path]) -> Sequence[Path]:
    """A rear camera sees the signs of the other direction, which must not set the limit."""
    others = {path for path in paths if _OTHER.search(path.stem) and not _FRONT.search(path.stem)}
    if not (others and any(_FRONT.search(path.stem) for path in paths)):
        return paths
    log.warning("left out %d clips of other cameras, such as %s", len(others), min(others).name)
    return [path for path in paths if path not in others]


def open_clips(paths: Sequence[Path], fps: float | None) -> list[VideoReader]:
    """Skips any that cannot be read, as a dashcam's last often cannot, and our own outputs."""
    clips = []
    for path in _facing_forward(paths):
        try:
            clips.append(VideoReader(path, fps))
        except InputError as error:
            log.warning("skipped a clip: %s", error)
    return [clip for clip in clips if clip.comment != ANNOTATED] or clips


def concatenate_clips(clips: Sequence[VideoReader]) -> Iterator[tuple[float, Image, Path]]:
    """Each clip follows the one before, or comes as much later as it was recorded."""
    start_s = end_s = 0.0
    before: float | None = None
    for clip in clips:
        pause_s = 0.0
        if before is not None and clip.recorded_at is not None:
            pause_s = clip.recorded_at - before - (end_s - start_s)
        start_s = end_s = end_s + (pause_s if pause_s > LONGEST_JOIN_S else 0)
        before, shift_s = clip.recorded_at, None
        try:
            for stamp, image in clip:
                shift_s = start_s - stamp if shift_s is None else shift_s
                end_s = stamp + shift_s + 1 / clip.fps
                yield stamp + shift_s, image, clip.path
        except InputError as error:
            log.warning("skipped the rest of a clip: %s", error)
