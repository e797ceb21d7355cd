"""Checks TensorRT engines against ONNX Runtime before they are used."""

import numpy as np

from trt_engines.library import EngineError
from tsr_perception.backends.base import Backend
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array
from tsr_perception.guard.inspection import Inspection
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.synthetic import faces
from tsr_perception.synthetic.canvas import blend

PROBES = (
    ("stop", 40, 12, 12),
    ("speed_limit_70", 30, 90, 20),
    ("give_way", 60, 20, 100),
    ("keep_right", 170, 160, 30),
)  # Label, size, left, top.
PROBE_FRAME = (384, 256)
# For a confidence, and for a logit as a share of the logits' range. FP32 runs as TF32 on a GPU.
TOLERANCES = {"fp32": 0.03, "fp16": 0.04, "int8": 0.25}
SURE = 0.4
LONE_LOGIT_RANGE = 8  # The tamper detector's one logit has no range of its own.


def _probe(width: int, height: int) -> tuple[RawFrame, Array]:
    image = np.random.default_rng(0).integers(90, 110, (*PROBE_FRAME[::-1], 3), np.uint8)
    for label, size, left, top in PROBES:
        face = faces.draw_face(label, size, faces.Style())
        blend(image, face.colours, face.alpha, left, top)
    frame = RawFrame.from_bgr(image[:height, :width])
    boxes = np.array([(left, top, left + size, top + size) for _, size, left, top in PROBES])
    return frame, geometry.to_pixels(boxes, frame.width, frame.height)


def _finds_all(found: Array, wanted: Array, tolerance: float) -> bool:
    wanted = wanted[wanted[:, 4] >= SURE]
    alike = np.abs(wanted[:, 4:] - found[:, 4]) <= tolerance
    return bool((alike & (geometry.iou(wanted[:, :4], found[:, :4]) > 0.7)).any(1).all())


def _is_close(logits: Array, wanted: Array, tolerance: float) -> bool:
    scale = max(np.ptp(wanted), LONE_LOGIT_RANGE) if wanted.shape[-1] == 1 else np.ptp(wanted)
    return bool(np.abs(logits - wanted).max() <= tolerance * scale)


def check_parity(
    backend: Backend,
    reference: Backend,
    precision: str,
    largest_frame: tuple[int, int],
    inspection: Inspection | None,
) -> None:
    frame, boxes = _probe(*largest_frame)
    whole, tolerance = (0, 0, frame.width, frame.height), TOLERANCES[precision]
    wanted, wanted_logits = reference.locate(frame, whole), reference.read_boxes(boxes)
    for _ in range(2):  # The second run is the CUDA graph's.
        found, logits = backend.locate(frame, whole), backend.read_boxes(boxes)
        agrees = {
            "locator": np.isfinite(found).all()
            and _finds_all(found, wanted, tolerance)
            and _finds_all(wanted, found, tolerance),
            "classifier": _is_close(logits, wanted_logits, tolerance),
        }
        if inspection:
            outputs = backend.inspect_boxes(boxes), reference.inspect_boxes(boxes)
            for name, ours, theirs in zip(inspection.shapes, *outputs, strict=True):
                agrees[name] = agrees.get(name, True) and _is_close(ours, theirs, tolerance)
        for name, is_right in agrees.items():
            if not is_right:
                raise EngineError(f"the {precision} {name} engine disagrees with ONNX Runtime")
