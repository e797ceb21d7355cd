"""What users have stored must open in every later release. Add to `stored/`, but change nothing.

The bundle is a toy of three labels, with one file for all precisions of a network.
"""

import json
import shutil
from pathlib import Path

import msgspec
import pytest
from rosbags.highlevel import AnyReader

from offline_training.cli.main import main as lab_main
from tests.support.maps import ORIGIN, read_signs, read_ways, receiver, write_osm
from tests.support.roads import changes, drive
from tsr_perception import FrameResult, Pipeline, open_footage
from tsr_perception.bundle.labels import meaning
from tsr_perception.bundle.manifest import Manifest
from tsr_perception.roadmap.build import build_map
from tsr_perception.roadmap.records import MapLimit
from tsr_perception.roadmap.storage import open_map

STORED = Path(__file__).with_name("stored")
LINES = (STORED / "results.jsonl").read_text().splitlines()


def outline(result):
    return result.stamp, result.mode, [(s.label, s.verdict, s.track) for s in result.signs]


@pytest.mark.parametrize(
    "manifest",
    [
        *("manifest-1.json", "bundle-2/manifest.json"),
        *("manifest-3.json", "manifest-3-supports.json", "manifest-3-uint8.json"),
    ],
)
def test_a_stored_bundle_reads_a_stored_bag_as_it_did(tmp_path, manifest):
    folder = shutil.copytree(STORED / "bundle-2", tmp_path / "bundle")
    shutil.copy(STORED / manifest, folder / "manifest.json")
    pipeline = Pipeline(bundle=folder, device="cpu")
    results = [pipeline.process(x.image, x.stamp) for x in open_footage(STORED / "bag")]
    stored = [msgspec.json.decode(line, type=FrameResult) for line in LINES]
    assert list(map(outline, results)) == list(map(outline, stored))
    written, before = json.loads(results[-1].to_json()), json.loads(LINES[-1])
    assert before.keys() <= written.keys()
    assert before["signs"][0].keys() <= written["signs"][0].keys()


def test_a_saved_bag_of_results_gives_its_pictures_and_its_signs():
    assert len(list(open_footage(STORED / "results-bag"))) == len(LINES)
    with AnyReader([STORED / "results-bag"]) as reader:
        signs = [x for x in reader.connections if x.topic == "/sign_guard/signs"]
        *_, (connection, _, data) = reader.messages(signs)
        (sign,) = reader.deserialize(data, connection.msgtype).signs
    assert (sign.label, sign.verdict) == ("stop", "trusted")


def test_a_stored_edge_model_answers():
    settings = {"edge": "local", "edge_deadline_s": 60, "stills": True, "device": "cpu"}
    with Pipeline(bundle=STORED / "bundle-2", **settings) as pipeline:
        (sign,) = pipeline.process(next(iter(open_footage(STORED / "bag"))).image).signs
    assert (sign.edge, sign.verdict) == ("stop", "trusted")


@pytest.mark.parametrize("release", ["messages.json", "messages-0.2.json", "messages-0.3.json"])
def test_the_messages_in_recorded_bags_keep_their_fields(release):
    messages = Path(__file__).parents[1] / "ros2_ws/src/tsr_msgs/msg"
    for name, fields in json.loads((STORED / release).read_text()).items():
        lines = (messages / f"{name}.msg").read_text().splitlines()
        assert [x for x in lines if x and x[0] != "#" and "=" not in x] == fields


def test_stored_labels_keep_their_meaning():
    labels = msgspec.json.decode((STORED / "manifest-3.json").read_text(), type=Manifest).labels
    assert labels == list(map(meaning, ["plate_wet", "zone_30", "stop"]))


def test_a_stored_map_gives_its_limits_and_misses_its_sign():
    moments = drive([], 14, 5, 10, map=STORED / "map-1.db", sensors=receiver())
    assert changes((x.limit.kph, x.limit.condition) for x in moments)[1:] == [
        (48, None),
        (80, "wet"),
    ]
    assert [(x.kind, x.map) for m in moments for x in m.result.disagreements] == [
        ("missing", "stop")
    ]


def test_a_map_of_format_2_gives_its_variable_limit_its_parts_and_its_condition():
    path = STORED / "map-2.db"
    limit = MapLimit(100, None, (120,), is_variable=True)
    ways = [(way.id, way.nodes, way.forward) for way in read_ways(path)]
    assert ways == [(-1, [6, 7], limit), (1, [1, 2, 3, 4], limit)]
    assert [(x.label, x.condition) for x in read_signs(path)] == [("speed_limit_80", "wet")]


@pytest.mark.parametrize("name", ["map-1.db", "map-2.db"])
def test_a_stored_map_stays_whole_when_it_is_added_to(tmp_path, name):
    source = write_osm(tmp_path / "a.osm", [([900j, 990j], {})], first_id=1000)
    build_map([STORED / name, source], tmp_path / "map.db")
    *ways, added = read_ways(tmp_path / "map.db")
    assert (ways, added.id) == (read_ways(STORED / name), 1000)
    assert read_signs(tmp_path / "map.db") == read_signs(STORED / name) != []


def test_a_stored_drive_adds_its_sign_to_a_map(tmp_path):
    build_map([STORED / "drive.jsonl"], tmp_path / "map.db")
    (sign,) = open_map(tmp_path / "map.db").signs_near(ORIGIN, 100).values()
    assert (sign.label, sign.heading_deg) == ("stop", pytest.approx(90))


@pytest.mark.parametrize("name", ["scenario-1.yaml", "scenario-1-route.yaml"])
def test_stored_scenario_passes(cli, name):
    code, out, _ = cli("simulate", STORED / name, "--device", "cpu", program=lab_main)
    assert code == 0, out
