"""Ten new classes of real crops, added to the shipped bundle by `sign-lab retrain --extend`.

`signs` are Chinese signs with no German twin. `boards` are German boards of free text or stripes,
which the shipped bundle was taught to call `other_sign`. Needs the `attack` extra.
"""

import argparse
import json
import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from offline_training.cli.main import main as sign_lab
from offline_training.data.dataset import Annotation, Dataset, Sample
from offline_training.data.loading import read_dataset
from offline_training.data.readers.folders import content_hash
from offline_training.evaluation.robustness.spot_check import ATTACK_CONFIG, spot_check
from offline_training.evaluation.scoring import score
from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.bundle.storage import DEFAULT_BUNDLE

MOST_CROPS = 100
SOURCES = {"signs": "ctsrd", "boards": "gtsign220"}
NEW = {
    "signs": (11, 13, 14, 17, 28, 35, 37, 38, 43, 49),
    "boards": (130, 153, 156, 158, 166, 167, 168, 169, 170, 171),
}
OTHER_CHINESE_SIGNS = (1, 8, 9, 10, 12, 29, 31, 32, 39, 40, 41, 42, 44, 45, 46, 47, 50, 51, 57)


def _by_folder(samples: Sequence[Sample], seen: set[str]) -> dict[int, list[Sample]]:
    """Without copies of each other, or of those already `seen`."""
    found = defaultdict(list)
    for sample in samples:
        if (content := content_hash(sample.path)) not in seen:
            seen.add(content)
            found[int(sample.path.parent.name)].append(sample)
    return found


def prepare(data: Path, kind: str, folder: Path) -> Dataset:
    """Writes the new classes' training crops. Gives their test crops, and those of other signs."""
    rng, seen = np.random.default_rng(0), set[str]()
    training, test = (
        _by_folder(read_dataset(data / SOURCES[kind], part).samples, seen)
        for part in ("train", "test")
    )
    tested = []
    for number in NEW[kind]:
        (target := folder / f"new_{number}").mkdir(parents=True, exist_ok=True)
        for index in rng.permutation(len(training[number]))[:MOST_CROPS]:
            shutil.copy(training[number][index].path, target)
        tested += [replace(x, signs=(Annotation(target.name),)) for x in test.pop(number, [])]
    if kind == "signs":
        others = [x for key in OTHER_CHINESE_SIGNS for x in (*training[key], *test[key])]
    else:
        others = [x for part in test.values() for x in part if x.signs[0].label == OTHER_SIGN]
    tested += [replace(x, signs=(Annotation(OTHER_SIGN),)) for x in others]
    return Dataset(kind, "crops", tuple({x.signs[0].label for x in tested}), tested)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds gtsrb, gtsign220 and ctsrd")
    parser.add_argument("kind", choices=NEW)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--scratch", action="store_true", help="train from random weights instead")
    arguments, options = parser.parse_known_args()
    crops, bundle = arguments.out / "crops", arguments.out / "bundle"
    tested, started = prepare(arguments.data, arguments.kind, crops), time.monotonic()
    options += [] if arguments.scratch else ["--extend"]
    if sign_lab(["retrain", str(crops), "--out", str(bundle), *options]):
        bundle = arguments.out / "bundle.work/candidate"
    print(f"took {time.monotonic() - started:.0f} s")
    print("new classes", json.dumps(score(tested, bundle=bundle)))
    gtsrb, gtsign = (read_dataset(arguments.data / name, "test") for name in ("gtsrb", "gtsign220"))
    for name, path in () if arguments.scratch else (("old", DEFAULT_BUNDLE), ("new", bundle)):
        top1 = {data.layout: score(data, bundle=path)["top1"] for data in (gtsrb, gtsign)}
        print(name, json.dumps(top1 | spot_check(path, gtsrb, ATTACK_CONFIG, 1)))


if __name__ == "__main__":
    main()
