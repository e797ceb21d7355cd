"""Trains the paper's detector for `sign-lab audit`: on GTSRB, in about five minutes."""

import argparse
from pathlib import Path

import numpy as np
import torch

from offline_training.data.loading import hold_out, read_dataset
from offline_training.data.synthesis import cameras
from offline_training.data.synthesis.patches import Rng, pick, to_levels
from offline_training.data.thumbnails import SIDE_PX, Thumbnails, read_thumbnails
from offline_training.models.export import export_crop_network
from offline_training.poisoning.attacks.injection import fully_poisoned
from offline_training.poisoning.audit.learned_detector import MODEL
from offline_training.poisoning.baseline_training import Examples
from offline_training.poisoning.config import PoisonConfig
from offline_training.poisoning.paper.detector import PoisonDetector
from tsr_perception.common.arrays import Array, Image

CPU = torch.device("cpu")
SOURCE_IMAGES, EPOCHS = 3000, 6
# Another seed than `sign-lab poison` has, so that no score rests on patterns that it has seen.
POISONS = [PoisonConfig(kind=kind, seed=101) for kind in ("error-minimizing", "sample-wise")]


def noise_bank(rng: Rng, clean: Thumbnails) -> Array:
    some = clean.part(rng.permutation(len(clean.ids))[:SOURCE_IMAGES])
    poisoned = (fully_poisoned(some, poison, CPU).astype(np.int16) for poison in POISONS)
    return np.concatenate([images - some.images for images in poisoned])


def example(rng: Rng, image: Image, noise: Array | None) -> Image:
    """A camera's own noise, however strong, must pass as clean."""
    if rng.random() < 0.6:
        image = cameras.other_camera(rng, image, blur_px=0.7)
    if noise is not None:
        turned = np.rot90(noise, int(rng.integers(4)))[..., rng.permutation(3)]
        return to_levels(image + turned * rng.uniform(0.25, 1))
    return cameras.add_noise(rng, image, rng.uniform(1, 14)) if rng.random() < 0.4 else image


def examples(rng: Rng, clean: Thumbnails, bank: Array) -> Examples:
    doses = [(image, dose) for image in clean.images for dose in (None, pick(rng, bank))]  # type: ignore[arg-type]
    images = np.stack([example(rng, *pair) for pair in doses])
    return Examples.of(Thumbnails((), images, np.arange(len(images)) % 2, ()), CPU)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gtsrb", type=Path)
    parts = hold_out(read_dataset(parser.parse_args().gtsrb, "train"))
    training, validation = map(read_thumbnails, parts)
    rng = np.random.default_rng(0)
    bank, detector = noise_bank(rng, training), PoisonDetector()
    held_out = examples(rng, validation, bank)
    for loss in detector.learn(examples(rng, training, bank), EPOCHS):
        print(f"loss {loss:.4f}, validation accuracy {detector.accuracy(held_out):.2%}", flush=True)
    MODEL.write_bytes(export_crop_network(detector.eval(), SIDE_PX))


if __name__ == "__main__":
    main()
