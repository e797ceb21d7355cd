"""`SimulatedCamera`: produces a world's frames, and stands in for the pipeline's back end."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from offline_training.simulation.network_outputs import Detection, NetworkOutputs
from offline_training.simulation.scenario import Sign
from offline_training.simulation.sign_images import SCENERY_COUNT, VIEW_WIDTHS_PX, paste_view
from offline_training.simulation.world import FOCAL_PX, FRAME_HEIGHT_PX, FRAME_WIDTH_PX, World
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Boxes, Image, Region
from tsr_perception.common.errors import InputError
from tsr_perception.inputs.encodings import RawFrame

SimulationMode = Literal["replay", "networks"]

SIGN_HEIGHT_M = 1.0  # Above the camera.
PLATE_DROP, STACK_PITCH = 0.9, 2.0  # Between centres, in widths of the sign.
SCRIPTED_BOX_NOISE = 0.015  # The standard deviation of each side, in widths.
_NO_CANDIDATES = np.zeros((1, 5))


class _Face(NamedTuple):
    """A sign or its plate."""

    sign: Sign
    label: str
    height_m: float
    track_index: int | None  # None: its outputs are scripted.


class _Capture(NamedTuple):
    frame: RawFrame
    detections: list[Detection]  # Injected beside, or instead of, the real back end's.
    key: Hashable  # Equal only for frames with equal pixels.


@cache
def _create_placeholder(index: int | None) -> RawFrame:
    """Return a frame of noise, which passes the camera's health checks; black for None."""
    shape = FRAME_HEIGHT_PX, FRAME_WIDTH_PX
    levels = np.random.default_rng(index).integers(1 if index is None else 256, size=shape)
    return RawFrame(levels.astype(np.uint8), "mono8", *shape[::-1], FRAME_WIDTH_PX)


class SimulatedCamera:
    """In the mode `replay`, frames are placeholders and the detections come from `outputs`.

    In the mode `networks`, signs are pasted into scenery for the real back end. In both, a sign
    that has no image, or is `doubtful` or `tampered`, is scripted.
    """

    description = "simulated camera"

    def __init__(self, world: World, outputs: NetworkOutputs, mode: SimulationMode) -> None:
        self._world, self._outputs = world, outputs
        self._backend = outputs.cached_backend if mode == "networks" else None
        self.takes_windows = bool(self._backend and self._backend.takes_windows)
        self.scripted_labels: set[str] = set()
        self._rng = np.random.default_rng((world.scenario.seed, 1))
        self._faces: dict[int, list[_Face]] = defaultdict(list)
        for face in self._create_faces(world.scenario.signs):
            for frame_index in world.find_visible_frames(face.sign).tolist():
                self._faces[frame_index].append(face)
        self._detections: list[Detection] = []
        self._last_captures: dict[int, _Capture] = {}
        cameras = range(world.scenario.sensors.cameras)
        self._is_black = [world.get_mask("black_frames", camera=x).tolist() for x in cameras]
        self._is_frozen = [world.get_mask("frozen_frames", camera=x).tolist() for x in cameras]

    def _create_faces(self, signs: Sequence[Sign]) -> Iterator[_Face]:
        images, post_counts = self._outputs.images, defaultdict[object, int](int)
        for index, sign in enumerate(signs):
            post = sign.at_m, sign.offset_m
            height_m = SIGN_HEIGHT_M + STACK_PITCH * sign.width_m * post_counts[post]
            post_counts[post] += 1
            plates = {f"plate_{sign.plate}": PLATE_DROP * sign.width_m} if sign.plate else {}
            for label in (sign.label, sign.shown_label, *plates):
                if label not in self._outputs.labels:
                    raise InputError(
                        f"signs[{index}]: the bundle has no label {label!r}; "
                        "use its names, such as speed_limit_60 or town_entry"
                    )
            for label, drop_m in (*plates.items(), (sign.shown_label, 0.0)):
                has_image = images and sign.appearance in ("clear", "glimpsed")
                track_count = len(images.get_tracks(label)) if images and has_image else 0
                if has_image and not track_count:
                    self.scripted_labels.add(label)
                track_index = int(self._rng.integers(track_count)) if track_count else None
                yield _Face(sign, label, height_m - drop_m, track_index)

    def capture_frame(self, frame_index: int, camera: int = 0) -> RawFrame:
        """Return the frame, and keep its detections for the back end's methods."""
        if self._is_black[camera][frame_index]:
            self._last_captures[camera] = _Capture(_create_placeholder(None), [], "black")
        elif not (self._is_frozen[camera][frame_index] and camera in self._last_captures):
            faces = () if camera else self._faces.get(frame_index, ())
            self._last_captures[camera] = self._render_frame(frame_index, faces)
        frame, self._detections, key = self._last_captures[camera]
        self._outputs.cached_backend.frame_key = key
        return frame

    def _render_frame(self, frame_index: int, faces: Sequence[_Face]) -> _Capture:
        scenario, outputs = self._world.scenario, self._outputs
        image: Image | None = None
        if self._backend and outputs.images:
            frames = outputs.images.get_scenery(scenario.seed % SCENERY_COUNT, scenario.dark)
            image = frames[frame_index % 2].copy() if faces else frames[frame_index % 2]
        detections, pasted = [], []
        for sign, label, height_m, track_index in faces:
            scale = FOCAL_PX / (sign.at_m - float(self._world.positions_m[frame_index]))
            x, y = (
                FRAME_WIDTH_PX / 2 - scale * sign.offset_m,
                FRAME_HEIGHT_PX / 2 - scale * height_m,
            )
            width_px, origin = scale * sign.width_m, np.array([x, y, x, y])
            if track_index is None:
                appearance = sign.appearance if label == sign.shown_label else "clear"
                detection = outputs.script_detection(label, appearance)
                box = detection.box + self._rng.normal(0, SCRIPTED_BOX_NOISE, 4)
                detections.append(detection._replace(box=origin + width_px * box))
                continue
            view_index = int(np.abs(np.log(VIEW_WIDTHS_PX / width_px)).argmin())
            key = label, track_index, view_index, scenario.dark
            if image is not None and outputs.images:
                paste_view(image, outputs.images.get_view(*key), origin[:2])
                pasted.append((key, x, y))
            else:
                recorded = outputs.record_detections(*key)
                detections += [item._replace(box=origin + item.box) for item in recorded]
        if image is None:
            return _Capture(_create_placeholder(frame_index % 2), detections, frame_index % 2)
        frame_key = scenario.seed % SCENERY_COUNT, scenario.dark, frame_index % 2, *pasted
        return _Capture(RawFrame.from_bgr(image), detections, frame_key)

    def locate(self, frame: RawFrame, region: Region, camera: int = 0) -> Array:
        rows = self._backend.locate(frame, region) if self._backend else _NO_CANDIDATES
        if not self._detections:
            return rows
        injected = np.array([(*item.box, item.confidence) for item in self._detections])
        injected[:, :4] -= region[:2] * 2
        merged = np.vstack([injected, rows])
        return merged[: len(rows)] if self._backend else merged

    def _match_detections(self, crop_boxes: Boxes) -> list[Detection | None]:
        """Return for each crop box the injected detection that it was grown from, if any."""
        if len(self._detections) < 2 and not self._backend:
            return [self._detections[0]] * len(crop_boxes)
        if not self._detections:
            return [None] * len(crop_boxes)
        boxes = np.array([item.box for item in self._detections])
        overlaps = geometry.iou(crop_boxes, geometry.grow(boxes, self._outputs.crop_margin))
        return [
            self._detections[row.argmax()] if row.max() > 0.5 or not self._backend else None
            for row in overlaps
        ]

    def read_boxes(self, boxes: Boxes) -> Array:
        matches = self._match_detections(boxes)
        real = self._backend.read_boxes(boxes) if self._backend else np.empty(0)
        return np.array([x.logits if x else real[index] for index, x in enumerate(matches)])

    def inspect_boxes(self, boxes: Boxes) -> list[Array]:
        matches = self._match_detections(boxes)
        real = self._backend.inspect_boxes(boxes) if self._backend else []
        rows = [x.inspection if x else [y[index] for y in real] for index, x in enumerate(matches)]
        return [np.array(outputs) for outputs in zip(*rows, strict=True)]

    def read_crops(self, crops: Sequence[Image]) -> Array:
        return self._outputs.backend.read_crops(crops)

    def inspect_crops(self, crops: Sequence[Image]) -> list[Array]:
        return self._outputs.backend.inspect_crops(crops)
