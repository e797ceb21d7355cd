import json
from collections import Counter

import numpy as np
import PIL.Image

from offline_training.data.loading import read_dataset
from tests.support.edge import until
from tests.support.maps import make_map, receiver, straight
from tests.support.pictures import crop, save, scene
from tests.support.roads import Post, drive
from tsr_perception import Pipeline
from tsr_perception.collect.store import CropStore


def saved(folder):
    return Counter(path.parent.name for path in folder.glob("*/*.png"))


def facts(path):
    with PIL.Image.open(path) as picture:
        return json.loads(picture.text["Description"])


def test_doubtful_and_contradicted_tracks_are_kept_as_class_folders(tmp_path):
    posts = [
        Post("50", 50),
        Post("stop", 110, looks="stickered"),
        Post("other_sign", 170),
        Post("give_way", 230, looks=lambda time, ahead: "unsure" if ahead > 25 else "clear"),
        Post("30", 290),
    ]
    roadmap, out = make_map(tmp_path, straight((-100, 50))), tmp_path / "crops"
    drive(posts, 14, 10, 26, map=roadmap, sensors=receiver(), save_crops=out)
    assert saved(out) == {"stop": 3, "other_sign": 3, "speed_limit_30": 3}
    assert facts(next(out.glob("stop/*")))["reason"] == "looks tampered with"
    assert "the map has speed_limit_50" in facts(next(out.glob("speed*/*")))["disagreement"]
    assert len({sample.group for sample in read_dataset(out, "train").samples}) == 3


def test_a_track_that_is_still_in_view_at_the_end_is_kept(tmp_path):
    drive([Post("stop", 15, looks="unsure")], 0, seconds=1, save_crops=tmp_path)
    assert saved(tmp_path) == {"stop": 1}


def test_the_quota_counts_earlier_runs_and_nothing_is_deleted(tmp_path, caplog):
    noise = np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)
    (tmp_path / "notes.txt").write_text("mine")
    for _ in range(2):
        store = CropStore(tmp_path, 1)
        for _ in range(10):
            store.save("../up", [noise], {})
        store.close()
    assert 900_000 < sum(path.stat().st_size for path in tmp_path.rglob("*.png")) <= 1_000_000
    assert sorted(path.name for path in tmp_path.iterdir()) == ["_._up", "notes.txt"]
    assert ["save_crops_mb" in message for message in caplog.messages] == [True]


def test_a_folder_that_cannot_be_made_is_refused(refusal, tmp_path):
    picture = save(tmp_path / "a.png", scene())
    assert "a.png" in refusal("run", picture, "--save-crops", picture)


def test_the_edge_keeps_what_it_is_sent(start, tmp_path):
    edge = start("--save-crops", tmp_path)
    with Pipeline(edge=edge.address, edge_deadline_s=60, device="cpu") as pipeline:
        assert next(pipeline.classify([crop("stop")])).edge == "stop"
    until(lambda: saved(tmp_path) == {"stop": 1})
