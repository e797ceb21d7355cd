"""The networks' outputs for one sign: recorded from its image, or scripted from its label."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from offline_training.simulation.scenario import Appearance
from offline_training.simulation.sign_images import SCENERY_COUNT, SignImages, paste_view
from offline_training.simulation.world import FRAME_HEIGHT_PX, FRAME_WIDTH_PX
from tsr_perception.backends.base import Backend
from tsr_perception.bundle.manifest import Manifest
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Boxes, Region
from tsr_perception.guard.inspection import choose_inspection
from tsr_perception.inputs.encodings import RawFrame

MAX_CACHED_RESULTS = 60_000
RECORDING_PX = 320  # The side of the square of scenery that a sign is recorded in.
SCRIPTED_CONFIDENCE, SCRIPTED_PROBABILITY, SCRIPTED_TAMPER_LOGIT = 0.95, 0.9999, 8.0
TAMPER_EXCESS = 0.2  # A tampered sign's score is this fraction of the way from the threshold to 1.


class Detection(NamedTuple):
    box: Array  # In pixels.
    confidence: float
    logits: Array
    inspection: list[Array]  # By network of the defence: views x output width.


class CachedBackend:
    """Runs the networks once per distinct call. Most frames repeat, since the scenery is still."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.takes_windows = backend.takes_windows
        self.frame_key: Hashable = None  # Identifies the next frame's pixels.
        self._results: dict[Hashable, Any] = {}
        self._skipped_call: tuple[RawFrame, Region] | None = None

    def locate(self, frame: RawFrame, region: Region) -> Array:
        self._skipped_call = frame, region
        return np.asarray(self._get_result(region, self._locate_frame))

    def read_boxes(self, boxes: Boxes) -> Array:
        return np.asarray(self._run_on_boxes(self._backend.read_boxes, boxes))

    def inspect_boxes(self, boxes: Boxes) -> list[Array]:
        return list(self._run_on_boxes(self._backend.inspect_boxes, boxes))

    def _locate_frame(self) -> Array:
        assert self._skipped_call
        arguments, self._skipped_call = self._skipped_call, None
        return self._backend.locate(*arguments)

    def _run_on_boxes(self, method: Callable[[Boxes], Any], boxes: Boxes) -> Any:
        def compute_result() -> Any:
            if self._skipped_call:  # The back end crops from the frame that it last located.
                self._locate_frame()
            return method(boxes)

        return self._get_result((method, boxes.tobytes()), compute_result)

    def _get_result(self, key: Hashable, compute_result: Callable[[], Any]) -> Any:
        if (key := (self.frame_key, key)) not in self._results:
            if len(self._results) >= MAX_CACHED_RESULTS:
                self._results.clear()
            self._results[key] = compute_result()
        return self._results[key]


class NetworkOutputs:
    """Both methods are cached, and return boxes relative to the sign's centre."""

    def __init__(
        self, backend: Backend, manifest: Manifest, defence: str, images: SignImages | None
    ) -> None:
        self.backend, self.images, self._manifest = backend, images, manifest
        self.cached_backend = CachedBackend(backend)
        self.labels = [label.name for label in manifest.labels]
        self.crop_margin = manifest.preprocessing.crop_margin
        inspection = choose_inspection(manifest, defence)
        self._shapes = inspection.shapes if inspection else {}
        self.script_detection = cache(self._script_detection)
        self.record_detections = cache(self._record_detections)

    def _create_logits(self, label: str, probability: float) -> Array:
        probabilities = np.full(len(self.labels) + 1, (1 - probability) / len(self.labels))
        probabilities[self.labels.index(label)] = probability
        return np.asarray(np.log(probabilities), np.float32)

    def _script_detection(self, label: str, appearance: Appearance) -> Detection:
        """Derive the outputs from the manifest's thresholds, so that no weights matter.

        The box has a width of 1.
        """
        guard, class_id = self._manifest.guard, self.labels.index(label)
        plain = hardened = SCRIPTED_PROBABILITY
        tamper_logit = -SCRIPTED_TAMPER_LOGIT
        if guard and "tamper" in self._shapes:
            if appearance == "doubtful":
                hardened = guard.supports.get(class_id, guard.support) / 2
            if appearance == "tampered":
                score = guard.tamper + TAMPER_EXCESS * (1 - guard.tamper)
                tamper_logit = np.log(score / (1 - score))
        elif appearance in ("doubtful", "tampered"):
            plain = hardened = 0.9 * self._manifest.thresholds.trusted
        inspection = [
            np.full((views, 1), tamper_logit, np.float32)
            if name == "tamper"
            else np.tile(self._create_logits(label, hardened), (views, 1))
            for name, (views, _, _) in self._shapes.items()
        ]
        half_height = 0.275 if label.startswith("plate_") else 0.5
        box = np.array([-0.5, -half_height, 0.5, half_height])
        return Detection(box, SCRIPTED_CONFIDENCE, self._create_logits(label, plain), inspection)

    def _record_detections(
        self, label: str, track_index: int, view_index: int, is_dark: bool
    ) -> list[Detection]:
        """Run the networks on one view in a square of scenery. Keep the detections on the view."""
        assert self.images
        view = self.images.get_view(label, track_index, view_index, is_dark)
        scenery = self.images.get_scenery(track_index % SCENERY_COUNT, is_dark)[view_index % 2]
        left, top = FRAME_WIDTH_PX * 2 // 3, FRAME_HEIGHT_PX // 5
        image = scenery[top : top + RECORDING_PX, left : left + RECORDING_PX].copy()
        centre = np.full(2, RECORDING_PX / 2)
        paste_view(image, view, centre)
        rows = self.backend.locate(RawFrame.from_bgr(image), (0, 0, RECORDING_PX, RECORDING_PX))
        is_on_view = np.abs(geometry.centres(rows[:, :4]) - centre).max(1) <= len(view.image) / 2
        rows = rows[is_on_view & (rows[:, 4] >= self._manifest.thresholds.presence)]
        if not len(rows):
            return []
        crop_boxes = geometry.grow(rows[:, :4], self.crop_margin)
        crop_boxes = geometry.to_pixels(crop_boxes, RECORDING_PX, RECORDING_PX)
        logits = self.backend.read_boxes(crop_boxes)
        outputs = self.backend.inspect_boxes(crop_boxes) if self._shapes else []
        return [
            Detection(row[:4] - RECORDING_PX / 2, row[4], logits[i], [x[i] for x in outputs])
            for i, row in enumerate(rows)
        ]
