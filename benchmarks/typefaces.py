"""Limits drawn in font files of your choice, which should be ones that training did not use."""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np

from offline_training.data.catalogue import LIMITS_KPH
from offline_training.data.loading import read_split
from offline_training.data.synthesis.patches import read_scene
from offline_training.data.synthesis.rendering import FACE_PX, photograph
from offline_training.data.synthesis.typefaces import random_style
from tsr_perception import Pipeline
from tsr_perception.common import geometry
from tsr_perception.stages.cropping import cut
from tsr_perception.synthetic.faces import draw_face


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gtsdb", type=Path, help="for the backgrounds")
    parser.add_argument("fonts", type=Path, nargs="+")
    parser.add_argument("--each", type=int, default=10, help="drawings of each limit in each font")
    parser.add_argument("--bundle", default="")
    arguments = parser.parse_args()
    pipeline, rng = Pipeline(bundle=arguments.bundle), np.random.default_rng(0)
    frames = read_split(arguments.gtsdb, "test")
    scenes = [read_scene(frames, sample) for sample in frames.samples[:30]]
    margin = pipeline.bundle.manifest.preprocessing.crop_margin
    labels = [f"speed_limit_{kph}" for kph in LIMITS_KPH] * arguments.each
    counts = {}
    for font in arguments.fonts:
        crops = []
        for label in labels:
            face = draw_face(label, FACE_PX, random_style(rng, font))
            patch = photograph(rng, face, label, scenes)
            box = geometry.to_pixels(geometry.grow(patch.box, margin), *patch.image.shape[1::-1])
            crops += cut(patch.image, box[None])
        counts[font.stem] = Counter(
            f"{'right' if result.label == label else 'wrong'} and {result.verdict}"
            for label, result in zip(labels, pipeline.classify(crops), strict=True)
        )
    print(json.dumps({"all": sum(counts.values(), Counter[str]()), **counts}, indent=1))


if __name__ == "__main__":
    main()
