"""Each `sign-lab` command on a set of crops, and on ten times as many. Needs the `attack` extra.

Training is cut to a few steps, so what is timed is all that grows with the data.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from interfaces import time_command

from offline_training.data.loading import read_crop_parts

STEPS = "--classifier-steps 5 --hardened-steps 0 --drawings 100"
LINES = (
    "evaluate crops",
    "audit crops",
    "poison crops --kind blocks --out poisoned",
    f"train crops --out trained {STEPS}",
    f"retrain crops --out retrained --quick --least 0 {STEPS}",
    "attack crops --only noise4 --steps 10 --restarts 1 --crops {attacked}",
    "reproduce crops --only clean --epochs 1",
)


def _copy_some(dataset: Path, count: int, folder: Path) -> None:
    training, test = read_crop_parts(dataset)
    assert test, "the data needs a test part"
    for part, samples, wanted in (
        ("train", training.samples, count),
        ("test", test.samples, count // 4),
    ):
        for index in range(wanted):
            sample = samples[index * len(samples) // wanted]
            (target := folder / part / sample.signs[0].label).mkdir(parents=True, exist_ok=True)
            shutil.copy(sample.path, target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="crops, with a test part")
    parser.add_argument("--crops", type=int, default=2000, help="to train on, in the smaller set")
    arguments = parser.parse_args()
    for count in (arguments.crops, 10 * arguments.crops):
        print(f"{count} training crops")
        with TemporaryDirectory() as folder:
            _copy_some(arguments.dataset, count, Path(folder, "crops"))
            for line in LINES:
                time_command(Path(folder), line.format(attacked=count // 40), "offline_training")


if __name__ == "__main__":
    main()
