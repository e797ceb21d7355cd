"""Embeds crops by the shipped classifier's inner layers, which also part unseen signs."""

import numpy as np
import onnx
from scipy.linalg import eigh

from offline_training.data.thumbnails import chunks, subsample
from tsr_perception.backends.cpu import CpuNetwork
from tsr_perception.bundle.storage import load_bundle
from tsr_perception.common.arrays import Array
from tsr_perception.stages.cropping import to_batch

MOST_DIMENSIONS, FEWEST_DIMENSIONS = 192, 8
IMAGES_A_DIMENSION = 15  # With fewer, some direction would fit any labels at all.
FITTED_ON = 1500  # Crops, so that the cost stays linear.


class _Features:
    """The last layer has forgotten much that no known class needs, so the one before counts too."""

    def __init__(self) -> None:
        model = onnx.load_from_string(load_bundle("").models["classifier"]["fp32"])
        *_, inner, last = (x.output[0] for x in model.graph.node if x.op_type == "Relu")
        parts = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model))
        self._inner, self._last = (
            CpuNetwork(parts.extract_model([start], [end]).SerializeToString(), threads=0)
            for start, end in ((model.graph.input[0].name, inner), (inner, last))
        )

    def __call__(self, images: Array) -> Array:
        inner = self._inner(to_batch(list(images), self._inner.input_width))
        pooled = sum(inner[..., y::2, x::2] for y, x in np.ndindex(2, 2)) / 4
        roots: Array = np.sqrt(np.concatenate([pooled, self._last(inner)], 1))
        return roots.reshape(len(images), -1)


def embed(images: Array) -> Array:
    """For each, the leading principal components of the images' features."""
    features = _Features()
    chosen = subsample(np.arange(len(images)), FITTED_ON)
    sample = np.concatenate([features(part) for part in chunks(images[chosen])])
    sample -= (mean := sample.mean(0))
    count = np.clip(len(images) // IMAGES_A_DIMENSION, FEWEST_DIMENSIONS, MOST_DIMENSIONS)
    leading = max(0, len(sample) - count), len(sample) - 1
    axes = sample.T @ eigh(sample @ sample.T, subset_by_index=leading)[1]
    axes /= np.linalg.norm(axes, axis=0) + 1e-3
    embedded = np.empty((len(images), axes.shape[1]), axes.dtype)
    embedded[chosen] = sample @ axes
    for rows in filter(len, chunks(np.setdiff1d(np.arange(len(images)), chosen))):
        embedded[rows] = (features(images[rows]) - mean) @ axes
    return embedded
