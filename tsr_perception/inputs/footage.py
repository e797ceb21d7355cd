"""Opens an image, a folder, a video or a bag as one sequence of frames."""

import logging
import math
import mimetypes
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path

from tsr_perception.common.errors import InputError
from tsr_perception.common.files import as_text
from tsr_perception.inputs.bags.discovery import find_bag
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.frames import Footage, Read
from tsr_perception.inputs.gnss_tracks import read_track
from tsr_perception.inputs.images import is_image, list_images, natural_key, read_image
from tsr_perception.inputs.measurements import Fix, Measurement
from tsr_perception.settings import DEFAULT_FPS

log = logging.getLogger(__name__)

TRACK_LEAD_S = 30.0  # Fixes from this long before the first frame initialise map matching.
CLIP_SUFFIXES = (
    *(".3gp", ".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".mts", ".ts", ".webm"),
    *(".264", ".265", ".h264", ".h265", ".hevc"),
)


def _from_images(path: Path, images: list[Path], fps: float) -> Footage:
    def read() -> Iterator[Read]:
        for number, file in enumerate(images):
            try:
                yield RawFrame.from_bgr(read_image(file)), number / fps, as_text(file.name)
            except InputError as error:
                yield error

    return Footage(path, images, len(images), fps, read)


def _from_video(path: Path, fps: float | None) -> Footage:
    from tsr_perception.inputs.video.reader import VideoReader

    video = VideoReader(path, fps)

    def read() -> Iterator[Read]:
        return ((RawFrame.from_bgr(image), stamp, as_text(path.name)) for stamp, image in video)

    return Footage(path, [path], video.count, video.fps, read)


def _from_clips(folder: Path, paths: list[Path], fps: float | None) -> Footage:
    from tsr_perception.inputs.video.clips import concatenate_clips, open_clips

    if not (clips := open_clips(paths, fps)):
        raise InputError(f"{folder} has no readable clip; give other footage")

    def read() -> Iterator[Read]:
        for stamp, image, path in concatenate_clips(clips):
            yield RawFrame.from_bgr(image), stamp, as_text(path.name)

    counts = [clip.count or 0 for clip in clips]
    total = sum(counts) if all(counts) else None
    return Footage(folder, [clip.path for clip in clips], total, clips[0].fps, read)


def _from_folder(folder: Path, fps: float | None) -> Footage:
    """Its images or its clips, whichever it has more of."""
    files = [path for path in folder.iterdir() if path.name[0] != "." and path.is_file()]
    files.sort(key=natural_key)
    clips = [path for path in files if path.suffix.lower() in CLIP_SUFFIXES]
    images, stems = list_images(folder), {path.stem for path in clips}
    photos = [path for path in images if path.stem not in stems]  # The rest are thumbnails.
    are_clips = len(clips) > len(photos)
    used = set(clips if are_clips else images)
    if left_out := [path for path in files if path not in used and _is_footage(path)]:
        kind = "clips" if are_clips else "images of known formats"
        message = "reading only the %s in %s; left out %d files, such as %s"
        log.warning(message, kind, folder, len(left_out), left_out[0].name)
    if are_clips:
        return _from_clips(folder, clips, fps)
    if images:
        return _from_images(folder, images, fps or DEFAULT_FPS)
    raise InputError(f"{folder} holds no images, clips or bag; give the folder that they are in")


def _is_footage(path: Path) -> bool:
    kind = mimetypes.guess_type(path)[0] or ""
    is_known = is_image(path) or path.suffix.lower() in CLIP_SUFFIXES
    return is_known or kind.startswith(("image/", "video/"))


def _attach_track(footage: Footage, path: Path, offset_s: float) -> Footage:
    """Return the footage with the track's measurements in place of a bag's own."""
    if not math.isfinite(offset_s):
        raise InputError(f"the track's offset is {offset_s}; give seconds")
    track = read_track(path)

    def read() -> Iterator[Read]:
        measurements = dropwhile(lambda x: x.stamp + offset_s < -TRACK_LEAD_S, track)
        pending, first_stamp, duration_s, has_overlap = next(measurements, None), None, 0.0, False
        for item in footage.read():
            if isinstance(item, tuple):
                first_stamp = item[1] if first_stamp is None else first_stamp
                start, duration_s = first_stamp + offset_s, item[1] - first_stamp
                while pending and start + pending.stamp <= item[1]:
                    has_overlap |= isinstance(pending, Fix) and pending.stamp + offset_s >= -1
                    yield replace(pending, stamp=start + pending.stamp)
                    pending = next(measurements, None)
            if not isinstance(item, Measurement):
                yield item
        if first_stamp is not None and not has_overlap:
            log.warning(
                "%s does not overlap the footage: its fixes span %.1f to %.1f s, and none falls "
                "within the frames' 0 to %.1f s; check --gnss-offset",
                *(path, track.first_fix_s + offset_s, track.last_fix_s + offset_s, duration_s),
            )

    return replace(footage, files=[*footage.files, path], read=read, has_fixes=True)


def _mounted(footage: Footage, rotation: int) -> Footage:
    def read() -> Iterator[Read]:
        for x in footage.read():
            yield (replace(x[0], rotation=rotation), *x[1:]) if isinstance(x, tuple) else x

    return replace(footage, read=read)


def open_footage(
    path: str | Path,
    fps: float | None = None,
    topic: str = "",
    *,
    fix_topic: str = "",
    odometry_topic: str = "",
    gnss: str | Path | None = None,
    gnss_offset: float = 0.0,
    rotation: int = 0,
) -> Footage:
    """`fps` stamps a folder's images or a raw video stream. The topics choose among a bag's.

    `gnss` is a GPX, NMEA or CSV track. It starts `gnss_offset` seconds after the first frame.
    `rotation` is the degrees clockwise that turn the pictures upright.
    """
    footage = _open(Path(path), fps, (topic, fix_topic, odometry_topic))
    footage = _mounted(footage, rotation) if rotation else footage
    return _attach_track(footage, Path(gnss), gnss_offset) if gnss else footage


def _open(path: Path, fps: float | None, topics: tuple[str, str, str]) -> Footage:
    if not path.exists():
        raise InputError(
            f"{path} does not exist; give an image, a folder of them, a video or a bag"
        )
    if fps is not None and not 0.001 <= fps <= 1000:
        raise InputError(f"fps is {fps}; give a rate from 0.001 to 1000")
    if bag := find_bag(path):
        from tsr_perception.inputs.bags.footage import footage_of

        return footage_of(bag, topics, fps or DEFAULT_FPS)
    if any(topics):
        raise InputError(f"{path} is not a bag, so it has no topics; leave the topic out")
    if path.is_dir():
        return _from_folder(path, fps)
    if is_image(path):
        return _from_images(path, [path], fps or DEFAULT_FPS)
    return _from_video(path, fps)
