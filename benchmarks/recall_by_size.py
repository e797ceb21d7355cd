"""Recall from 16 to 400 px. GTSDB's signs stop at 128 px, so its test frames are rescaled.

Each sign is brought to each width, in a 1360x800 view around it. An enlarged sign is softer than
a near one would be, and the signs are only enlarged from 40 px on.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from offline_training.data.loading import hold_out, read_dataset
from offline_training.data.synthesis.patches import Scene, load
from offline_training.evaluation.detection import Outcome, f1_scores
from tsr_perception import Pipeline
from tsr_perception.common import geometry
from tsr_perception.common.arrays import Array, Image

WIDTHS_PX = (16, 20, 24, 32, 64, 100, 128, 160, 200, 300, 400)
SMALLEST_SOURCE_PX = 40
VIEW = np.array([1360, 800])


def rescaled(scene: Scene, box: Array, width: int, rng: np.random.Generator) -> tuple[Image, Array]:
    zoom, image = width / geometry.sizes(box)[0], scene.image
    shift = np.rint(VIEW / 2 + rng.uniform(-150, 150, 2) - geometry.centres(box) * zoom)
    remaining = max(zoom, 1)
    if zoom < 1:
        image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    placing = np.column_stack([np.eye(2) * remaining, shift + (remaining - 1) / 2])
    view = cv2.warpAffine(image, placing, VIEW.tolist(), flags=cv2.INTER_CUBIC)
    return view, box * zoom + np.tile(shift, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gtsdb", type=Path)
    parser.add_argument("--bundle", default="")
    parser.add_argument("--validation", action="store_true", help="instead of the test frames")
    arguments = parser.parse_args()
    if arguments.validation:
        dataset = hold_out(read_dataset(arguments.gtsdb, "train"))[1]
    else:
        dataset = read_dataset(arguments.gtsdb, "test")
    signs = [
        (scene, box, label)
        for scene in load([dataset]).scenes
        for box, label in zip(scene.boxes, scene.labels, strict=True)
        if geometry.sizes(box)[0] >= SMALLEST_SOURCE_PX
    ]
    pipeline, rng = Pipeline(bundle=arguments.bundle, stills=True), np.random.default_rng(0)
    for width in WIDTHS_PX:
        outcomes = []
        for scene, box, label in signs:
            view, moved = rescaled(scene, box, width, rng)
            outcomes.append(Outcome(moved[None], [label], pipeline.process(view).signs))
        print(f"{width:3} px: {f1_scores(outcomes)['right']} of {len(signs)} found and named right")


if __name__ == "__main__":
    main()
