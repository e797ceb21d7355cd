import sys
from pathlib import Path

import numpy as np
import pytest

from offline_training.cli.main import main
from offline_training.data.dataset import Annotation, Sample
from offline_training.data.thumbnails import Thumbnails
from offline_training.data.writer import write_class_folders
from tsr_perception.stages.cropping import resize

LABELS = ("give_way", "keep_right", "no_entry", "speed_limit_30", "stop")


@pytest.fixture(autouse=True)
def _torch_stays_on_one_thread(monkeypatch):
    """The commands would give it every core, and it would keep them for later tests."""
    if torch := sys.modules.get("torch"):
        monkeypatch.setattr(torch, "set_num_threads", lambda _: None)


@pytest.fixture
def lab(cli):
    return lambda *arguments: cli(*arguments, program=main)


@pytest.fixture
def lab_refusal(refusal):
    return lambda *arguments: refusal(*arguments, program=main)


@pytest.fixture(scope="session")
def drawn():
    """Sixty drawn signs of each class, each before a background of its own."""
    pytest.importorskip("torch")
    from offline_training.data.synthesis.patches import Pictures, cut_patch
    from offline_training.data.synthesis.rendering import draw_patches

    patches = draw_patches(np.random.default_rng(0), LABELS, 300, Pictures(), "")
    return Thumbnails(
        LABELS,
        np.stack([resize(cut_patch(item.image, item.box, None).image, 32) for item in patches]),
        np.array([LABELS.index(item.label) for item in patches]),
        [Sample(Path(f"{n}.png"), (Annotation(x.label),), str(n)) for n, x in enumerate(patches)],
    )


@pytest.fixture
def clean_folder(drawn, tmp_path):
    write_class_folders(drawn.part(np.arange(250)), tmp_path / "clean/train")
    write_class_folders(drawn.part(np.arange(250, 300)), tmp_path / "clean/test")
    return tmp_path / "clean"
