"""Real photographs from other European countries, which no training used.

DATA/italy holds frames with YOLO labels. DATA/misread holds images that are named by the object in
their centre, such as `give_way_yellow_poland_1` or `no_sign_lawn`.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from offline_training.data.loading import read_dataset
from offline_training.evaluation.scoring import read_scenes
from tsr_perception import Pipeline
from tsr_perception.common import geometry
from tsr_perception.inputs.images import read_image

MIN_SIGN_PX = 24  # The smallest sign that the manual promises.
ITALIAN_ENDS = {
    "restriction-ends": "end_all_restrictions",
    "restriction-ends-80": "end_speed_limit_80",
}
# The images whose names do not start with their label.
MISREAD_LABELS = {"warning_yellow_poland_2": "children", "warning_yellow_poland_3": "ice_or_snow"}


def score_italy(pipeline: Pipeline, directory: Path) -> dict[str, Counter[str]]:
    """Return the count of each outcome, for the ends of limits and for the other critical signs."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for outcome in read_scenes(pipeline, read_dataset(directory, "test")):
        boxes = np.array([sign.box for sign in outcome.signs]).reshape(-1, 4)
        for box, name in zip(outcome.boxes, outcome.labels, strict=True):
            label = ITALIAN_ENDS.get(name, name)
            is_critical = label.startswith(("speed_limit", "end_", "stop", "give_way", "no_entry"))
            if not is_critical or geometry.sizes(box).max() < MIN_SIGN_PX:
                continue
            overlaps, result = geometry.iou(box[None], boxes)[0], "missed"
            if overlaps.max(initial=0) > 0.4:
                sign = outcome.signs[overlaps.argmax()]
                result = f"{'right' if sign.label == label else 'wrong'} and {sign.verdict}"
            counts["ends" if name in ITALIAN_ENDS else "critical"][result] += 1
    return counts


def score_misread(pipeline: Pipeline, directory: Path) -> dict[str, str]:
    """Return each image's outcome: `right and trusted`, `wrong and trusted` or `not trusted`."""
    outcomes = {}
    for path in sorted(directory.iterdir()):
        image = read_image(path)
        prefixes = [label for label in pipeline.labels if path.stem.startswith(f"{label}_")]
        expected = MISREAD_LABELS.get(path.stem, max(prefixes, key=len, default=""))
        x, y = image.shape[1] / 2, image.shape[0] / 2
        trusted = {
            sign.label
            for sign in pipeline.process(image).signs
            if sign.verdict == "trusted"
            and sign.box[0] <= x <= sign.box[2]
            and sign.box[1] <= y <= sign.box[3]
        }
        outcome = "right and trusted" if trusted else "not trusted"
        outcomes[path.stem] = "wrong and trusted" if trusted - {expected} else outcome
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--bundle", default="")
    arguments = parser.parse_args()
    with Pipeline(bundle=arguments.bundle, stills=True) as pipeline:
        scores = {
            "italy": score_italy(pipeline, arguments.data / "italy"),
            "misread": score_misread(pipeline, arguments.data / "misread"),
        }
    print(json.dumps(scores, indent=2))


if __name__ == "__main__":
    main()
