"""`sign-lab poison`: writes a poisoned copy of a data set, to test with."""

import json
import sys
from argparse import Namespace
from itertools import compress

import msgspec

from offline_training.cli.extras import require
from offline_training.cli.job import open_hardware, refuse_existing
from offline_training.data.loading import read_crop_parts
from offline_training.data.thumbnails import read_thumbnails
from offline_training.data.writer import write_class_folders
from offline_training.poisoning.config import PoisonConfig
from tsr_perception.cli.program import given
from tsr_perception.common.files import atomic_output
from tsr_perception.settings import checked


def poison(arguments: Namespace) -> None:
    settings = checked(PoisonConfig, given(PoisonConfig, arguments))
    refuse_existing(arguments.out)
    require("train")
    training, test = read_crop_parts(arguments.dataset)
    device, _ = open_hardware(arguments)

    from offline_training.poisoning.attacks.injection import fully_poisoned, poison_at_rate

    clean = read_thumbnails(training)
    with atomic_output(arguments.out) as draft:
        if test:
            write_class_folders(read_thumbnails(test), draft / "test")
        full = fully_poisoned(clean, settings, device)
        poisoned, is_touched = poison_at_rate(clean, full, settings.share, settings.seed)
        paths = compress(write_class_folders(poisoned, draft / "train"), is_touched)
        touched = [path.relative_to(draft).as_posix() for path in paths]
        listing = {**msgspec.structs.asdict(settings), "touched": touched}
        (draft / "poison.json").write_text(json.dumps(listing, indent=1))
    print(f"wrote {arguments.out}; poison.json lists {len(touched)} images", file=sys.stderr)
