"""`sign-lab simulate`, as a user runs it."""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from offline_training.cli.main import main
from offline_training.simulation.scenario_files import MAX_FILE_BYTES
from tests.support.maps import make_map, straight

ROOT = Path(__file__).parents[2]
ROAD = "road: [{length_m: 300}]\n"
PASSING = (
    f"{ROAD}signs: [{{at_m: 100, label: speed_limit_60}}]\nexpect: [{{from_m: 130, cap: 60}}]\n"
)


@pytest.fixture
def simulate(cli):
    return partial(cli, "simulate", "--device", "cpu", program=main)


def write_scenario(directory, text, encoding="utf-8"):
    (path := directory / "scenario.yaml").write_text(text, encoding)
    return path


def test_failing_expectation_exits_1_with_timeline(simulate, tmp_path):
    code, out, _ = simulate(write_scenario(tmp_path, PASSING.replace("cap: 60", "cap: 70")))
    assert code == 1
    assert re.search(r"at 13\d m, [\d.]+ s: expect\[0\]: cap=70, but got 60", out)
    assert re.search(r"^ +[\d.]+ +10\d .* sign speed_limit_60", out, re.MULTILINE)
    assert "0 passed, 1 failed" in out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_directory_of_passing_files_exits_0(simulate, tmp_path, encoding):
    write_scenario(tmp_path, "# Baustelle, Straße\n" + PASSING.replace("\n", "\r\n"), encoding)
    code, out, _ = simulate(tmp_path)
    assert (code, out.split()[0]) == (0, "PASS")


def test_example_in_manual_passes(simulate, tmp_path):
    page = (ROOT / "docs/simulation.md").read_text(encoding="utf-8")
    example = re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]
    assert simulate(write_scenario(tmp_path, example))[0] == 0


def test_networks_read_drawn_signs_without_torch(tmp_path):
    program = (
        "import sys; sys.modules['torch'] = None\n"
        "from offline_training.cli.main import main; sys.exit(main())"
    )
    path = write_scenario(tmp_path, PASSING.replace("300", "150"))
    command = [sys.executable, "-c", program, "simulate", path, "--mode", "networks", "--threads=1"]
    assert "1 passed, 0 failed, with drawn signs" in subprocess.check_output(
        command, text=True, cwd=ROOT
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "is not a scenario"),
        ("road: [\n", "line 2: invalid YAML"),
        ("road: \0", "invalid YAML"),
        ("[" * 5000, "invalid YAML"),
        ("#" * (MAX_FILE_BYTES + 1), "is larger than"),
        ("format: 2", "has format 2"),
        ("map: true", "exactly one of road and route"),
        (PASSING + "expect: []", "line 4: invalid YAML: duplicate key expect"),
        (ROAD + "expects: []", "unknown field `expects`"),
        ("road: [{length_m: .nan}]", "road[0].length_m"),
        ("road: [{length_m: 90000}, {length_m: 90000}]", "the maximum is 100000"),
        ("road: [{length_m: 300, map_limit: 50}]", "need `map: true`"),
        (ROAD + "signs: [{at_m: 50, label: limit_60}]", "no label 'limit_60'"),
        (ROAD + "signs: [{at_m: 400, label: stop}]", "signs[0].at_m=400 is beyond"),
        (ROAD + "motion: [{to_m: 400}]", "motion[0].to_m=400"),
        (ROAD + "motion: [{wait_s: 20000}, {to_m: 300}]", "the maximum is 20000"),
        (ROAD + "faults: [{type: fix_jump, at_m: 5}]", "fix_jump needs offset_m"),
        (ROAD + "faults: [{type: frame_loss, at_s: 99}]", "faults[0] starts after the drive"),
        (ROAD + "faults: [{type: frame_loss, at_s: 1, camera: 1}]", "sensors.cameras=1"),
        (ROAD + "faults: [{type: fix_loss, at_s: 1}]\nsensors: {fixes: false}", "sensors.fixes"),
        (ROAD + "expect: [{from_m: 400, cap: 50}]", "expect[0] covers no frame"),
        (ROAD + "expect: [{from_m: 100}]", "needs a value to check"),
        (ROAD + "expect: [{cap: 50, limit: null}]", "no value for key limit"),
        (ROAD + "expect: [{map_reason: (}]", "not a regular expression"),
        (ROAD + "settings: {save_crops: crops}", "settings.save_crops is not allowed"),
        (ROAD + "settings: {limit_expiry_m: 1}", "limit_expiry_m"),
        (ROAD + "relay: {top_speed: 1}", "top_speed"),
        ("route: {file: absent.osm, start: [0, 0], nodes: [1, 2]}", "absent.osm"),
    ],
    ids=lambda value: value[-30:].replace("\0", ""),
)
def test_bad_file_gives_one_line_that_names_file_and_cause(refusal, tmp_path, text, expected):
    path = write_scenario(tmp_path, text)
    message = refusal("simulate", path, "--device", "cpu", program=main)
    assert str(path) in message
    assert expected in message


def test_bad_options_are_rejected(refusal, tmp_path):
    assert "contains no .yaml" in refusal("simulate", tmp_path, program=main)
    assert "no directory gtsrb" in refusal("simulate", "--data", tmp_path, program=main)
    assert "need --random" in refusal("simulate", "--map", tmp_path, program=main)
    roadmap = make_map(tmp_path, straight((0, "signals")))
    assert "found no route" in refusal("simulate", "--random=1", "--map", roadmap, program=main)


def test_saved_random_failure_reproduces_and_is_not_overwritten(simulate, tmp_path, monkeypatch):
    monkeypatch.setattr("offline_training.simulation.rise_checker._get_max_cap", lambda _: 0)
    roadmap, saved = make_map(tmp_path, straight((0, "70"))), tmp_path / "failures/seed-5.yaml"
    arguments = "--random=1", "--seed=5", "--no-faults", "--map", roadmap
    code, out, _ = simulate(*arguments, "--save-failures", saved.parent)
    assert (code, out.splitlines()[0]) == (1, "FAIL seed 5")
    assert simulate(saved)[1].splitlines()[1:6] == out.splitlines()[1:6]
    saved.write_text(PASSING)
    assert simulate(*arguments, "--save-failures", saved.parent)[0] == 2
    assert saved.read_text() == PASSING
