"""Puts the simulator's signs under an adaptive attack, for `drives` and `map_drives`."""

from collections.abc import Iterable

import torch

from offline_training.attacks.adaptive import AttackBudget
from offline_training.attacks.samples import AttackSample
from offline_training.attacks.sequences import SequenceAttacker
from offline_training.data.catalogue import face_share
from offline_training.evaluation.robustness.crops import THREATS
from offline_training.models.devices import flush_denormals
from offline_training.simulation.sign_images import VIEW_WIDTHS_PX, SignImages, create_view
from tsr_perception import Pipeline


@flush_denormals()
def attack_signs(
    images: SignImages, labels: Iterable[str], threat: str, steps: int, seed: int, is_dark: bool
) -> None:
    """Replace each view of each track of `labels`. The target is the nearest wrong limit."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    pipeline = Pipeline(threads=1)
    attacker = SequenceAttacker(pipeline, torch.device("cpu"), AttackBudget(steps, 1))
    for label in labels:
        class_id = pipeline.labels.index(label)
        for track_index, track in enumerate(images.get_tracks(label)):
            views = [create_view(track, index, is_dark) for index in range(len(VIEW_WIDTHS_PX))]
            samples = [AttackSample(x.image, x.box, class_id, face_share(label)) for x in views]
            pairs = zip(views, THREATS[threat](attacker, samples), strict=True)
            images.overrides[label, track_index] = [x._replace(image=y) for x, y in pairs]
