"""The audit against false labels: 5% at random, and 30% of one class given another's."""

import argparse
from pathlib import Path

import numpy as np

from offline_training.data.loading import read_dataset
from offline_training.data.thumbnails import read_thumbnails
from offline_training.models.embedding import embed
from offline_training.poisoning.attacks.injection import with_false_labels
from offline_training.poisoning.audit.false_labels import find_false_labels

SMALLEST_SOURCE = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="its test part, which no bundle is trained on")
    parser.add_argument("--pairs", type=int, default=20, help="of classes, drawn at random")
    arguments = parser.parse_args()
    clean, rng = read_thumbnails(read_dataset(arguments.dataset, "test")), np.random.default_rng(0)
    embedded, sizes = embed(clean.images), np.bincount(clean.ids)
    sources = rng.choice(np.flatnonzero(sizes >= SMALLEST_SOURCE), arguments.pairs)
    pairs = [(x, rng.choice(np.setdiff1d(clean.ids, x))) for x in sources]
    trials = {
        "clean": [with_false_labels(rng, clean, 0)],
        "random": [with_false_labels(rng, clean, 0.05)],
        "targeted": [with_false_labels(rng, clean, 0.3, *pair) for pair in pairs],
    }
    for name, each in trials.items():
        found = [find_false_labels(signs, embedded) for signs, _ in each]
        named = np.concatenate([x.is_false for x in found])
        is_false = np.concatenate([truth for _, truth in each])
        print(
            f"{name}: {named[is_false].sum()} of {is_false.sum()} found; "
            f"{named[~is_false].mean():.2%} of the others named; "
            f"{sum(x.is_poison.any() for x in found)} of {len(found)} sets called poisoned"
        )


if __name__ == "__main__":
    main()
