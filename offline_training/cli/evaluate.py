"""`sign-lab evaluate`: scores a bundle on data sets or drives."""

import json
import logging
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from offline_training.data.loading import read_dataset, read_if_any, read_split
from offline_training.data.readers.clips import read_clips
from offline_training.evaluation.clips import score_clips
from offline_training.evaluation.scoring import score
from tsr_perception.cli.program import given
from tsr_perception.settings import Settings

log = logging.getLogger(__name__)


def _scorer(root: Path, split: str) -> Callable[..., dict[str, Any]]:
    if clips := read_clips(root):
        return partial(score_clips, root, clips)
    dataset = read_if_any(root, "test") if split == "test" else read_split(root, split)
    if dataset is None:
        dataset = read_dataset(root, "train")
        log.warning("%s has no test part, so its training part is scored whole", root)
    return partial(score, dataset)


def evaluate(arguments: Namespace) -> None:
    scorers = {str(root): _scorer(root, arguments.split) for root in arguments.datasets}
    settings = given(Settings, arguments)
    print(json.dumps({name: scorer(**settings) for name, scorer in scorers.items()}, indent=2))
