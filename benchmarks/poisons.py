"""The audit and the default mitigation against each poison. Needs the `train` extra."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from offline_training.data.loading import hold_out, read_crop_parts
from offline_training.data.thumbnails import Thumbnails, read_thumbnails
from offline_training.data.training_data import load_training_data
from offline_training.data.writer import write_class_folders
from offline_training.models.devices import choose_device
from offline_training.poisoning.attacks.injection import (
    backdoor_class,
    fully_poisoned,
    poison_at_rate,
)
from offline_training.poisoning.attacks.shortcuts import with_trigger
from offline_training.poisoning.audit.report import audit_folder
from offline_training.poisoning.audit.signals import audit
from offline_training.poisoning.config import KINDS, Kind, PoisonConfig
from offline_training.poisoning.mitigation import strategies
from offline_training.run_cache import cached_array
from offline_training.training.loop import Run
from tsr_perception.common.arrays import Array

SHARES = (0.2, 0.5, 1.0)
BACKDOOR_SHARE = 0.2  # A backdoor that took its whole class would be noticed.


def poisoned(clean: Thumbnails, kind: Kind, cache: Path) -> Array:
    poison, device = (
        PoisonConfig(kind=kind, epsilon=8 if kind == "smooth" else 16),
        choose_device("auto"),
    )
    return cached_array(cache / f"{kind}.npy", lambda: fully_poisoned(clean, poison, device))


def score_audit(clean: Thumbnails, full: Array) -> str:
    cells, errors = [], []
    for share in SHARES:
        data, is_touched = poison_at_rate(clean, full, share, 0)
        flags = audit(data).flags
        recall, false = (
            flags[is_touched].mean(),
            flags[~is_touched].sum() / max(1, (~is_touched).sum()),
        )
        cells.append(f"at {share:.0%}: {recall:.1%} found, {false:.2%} false")
        errors += [(1 - recall + false) / 2] * (share < 1)
    return f"{'; '.join(cells)}; half total error {np.mean(errors):.1%}"


def score_training(
    data: Thumbnails, test: Thumbnails, steps: int, defended: bool, backdoor: bool
) -> str:
    """The classifier as `retrain` or `train` makes it, without drawings, on the test part."""
    with TemporaryDirectory() as folder:
        run = Run(Path(folder), 0, choose_device("auto"), torch.get_num_threads())
        write_class_folders(data, run.folder / "data")
        if defended:
            audits = [audit_folder(run.folder / "data")]
            training_data = strategies.mitigate(
                audits, strategies.candidates(audits)[0], run
            ).training_data(0, 0)
        else:
            training_data = load_training_data(
                [hold_out(read_crop_parts(run.folder / "data")[0])[0]], 0, 0
            )
        classifier = strategies.trial("classifier", training_data, steps, run)
    result = f"{strategies.accuracy(classifier, training_data.labels, test):.2%}"
    if backdoor:
        target = backdoor_class(data, PoisonConfig())
        triggered = with_trigger(test.images[test.ids != target])
        named = strategies.predict_labels(classifier, training_data.labels, triggered)
        result += f", and the trigger works on {np.mean(named == data.labels[target]):.2%}"
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("audit", "mitigated", "undefended"))
    parser.add_argument("dataset", type=Path, help="crops, with a test part")
    parser.add_argument("--kinds", nargs="+", choices=("none", *KINDS), default=KINDS)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--cache", type=Path, default=Path("out/poisons"))
    arguments = parser.parse_args()
    training, test = read_crop_parts(arguments.dataset)
    assert test, "the data needs a test part"
    clean, signs = read_thumbnails(training), read_thumbnails(test).relabelled(training.labels)
    cache = arguments.cache / training.fingerprint()[:16]
    for kind in arguments.kinds:
        full = clean.images if kind == "none" else poisoned(clean, kind, cache)
        if arguments.what == "audit":
            result = score_audit(clean, full)
        else:
            data = poison_at_rate(clean, full, BACKDOOR_SHARE if kind == "backdoor" else 1, 0)[0]
            defended = arguments.what == "mitigated"
            result = score_training(data, signs, arguments.steps, defended, kind == "backdoor")
        print(f"{kind}: {result}", flush=True)


if __name__ == "__main__":
    main()
