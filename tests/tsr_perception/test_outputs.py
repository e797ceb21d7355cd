"""The outputs of `run`: their paths, a full disk, a closed pipe and `--no-positions`."""

import json
import os
import resource
import subprocess
import sys

import pytest

from tests.support.maps import make_map, straight
from tests.support.pictures import save, scene
from tsr_perception import InputError, open_footage
from tsr_perception.common.files import atomic_output

COMMAND = [sys.executable, "-m", "tsr_perception"]
FRAME_COUNT = 12


@pytest.fixture
def frames(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in range(FRAME_COUNT):
        save(tmp_path / f"frames/{index}.png", scene(("stop", 300 + index, 80, 60)))
    return "frames"


def test_outputs_inside_the_bag_directory_are_all_written(cli, frames, tmp_path):
    options = "--jsonl", "out/a.jsonl", "--report", "out/r.html", "--video", "out/video/a.mp4"
    assert cli("run", frames, "--save-bag", "out", *options)[0] == 0
    assert len(list(open_footage(tmp_path / "out"))) == FRAME_COUNT
    assert len(list(open_footage(tmp_path / "out/video/a.mp4"))) == FRAME_COUNT
    assert len((tmp_path / "out/a.jsonl").read_text().splitlines()) == FRAME_COUNT
    assert "stop" in (tmp_path / "out/r.html").read_text()
    assert not list(tmp_path.rglob(".partial-*"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--save-bag out --report out", "also another output"),
        ("--save-bag out/bag --report out", "inside the file out"),
        ("--jsonl out --report out/r.html", "inside the file out"),
        ("--video out.mp4/a.mp4 --report out.mp4", "inside the file out.mp4"),
        ("--jsonl frames/0.png/a.jsonl", "inside the file"),
        ("--save-bag out --jsonl out/metadata.yaml", "like a file of the bag"),
        ("--save-bag out --report out/out.mcap", "like a file of the bag"),
    ],
)
def test_conflicting_paths_are_refused_before_any_output(refusal, frames, options, cause):
    assert cause in refusal("run", frames, *options.split())
    assert os.listdir() == [frames]


def test_an_output_whose_name_was_taken_meanwhile_is_kept(tmp_path):
    with pytest.raises(InputError, match="unsaved-"), atomic_output(tmp_path / "out") as draft:
        for directory, text in ((draft, "ours"), (tmp_path / "out", "theirs")):
            directory.mkdir()
            (directory / "a.txt").write_text(text)
    assert (tmp_path / "out/a.txt").read_text() == "theirs"
    assert [path.read_text() for path in tmp_path.glob("unsaved-*/out/a.txt")] == ["ours"]


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("run frames --jsonl a.jsonl --report r.html", "a.jsonl"),
        ("classify frames --jsonl a.jsonl", "a.jsonl"),
        ("run frames --report r.html", "r.html"),
        ("run frames --save-bag bag", "bag"),
    ],
)
def test_a_full_disk_gives_one_line_that_names_the_file(frames, tmp_path, arguments, name):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))

    process = subprocess.run(
        [*COMMAND, *arguments.split()], preexec_fn=limit_file_size, capture_output=True, text=True
    )
    (message,) = process.stderr.splitlines()
    assert (process.returncode, message.endswith(f"{name}'")) == (2, True), message
    assert set(os.listdir()) - {"a.jsonl"} == {frames}
    if name == "a.jsonl":
        lines = (tmp_path / name).read_text().splitlines()
        assert json.loads(lines[-1])["source"].endswith(f"{len(lines) - 1}.png")


def test_a_full_disk_under_stdout_gives_one_line(frames):
    with open("/dev/full", "w") as stdout:
        process = subprocess.run([*COMMAND, "run", frames], stdout=stdout, stderr=subprocess.PIPE)
    (message,) = process.stderr.splitlines()
    assert (process.returncode, b"standard output" in message) == (2, True)


def test_a_closed_pipe_finishes_the_report(cli, frames, tmp_path, monkeypatch):
    from tsr_perception.cli import outputs

    def append_line(file, line):
        if json.loads(line)["frame"] == 5:
            raise BrokenPipeError

    monkeypatch.setattr(outputs, "_append_line", append_line)
    monkeypatch.setattr(os, "dup2", lambda *descriptors: None)  # Keeps pytest's stdout.
    code, _, stderr = cli("run", frames, "--jsonl", "a.jsonl", "--report", "r.html")
    assert (code, "after 5 frames" in stderr) == (0, True)
    assert "in 5 frames" in (tmp_path / "r.html").read_text()


def test_no_positions_omits_coordinates_and_still_uses_the_map(cli, refusal, frames, tmp_path):
    rows = (f"{second},49.0,{8.401 + second * 0.0002:.4f}" for second in range(13))
    (tmp_path / "track.csv").write_text("\n".join(["time,latitude,longitude", *rows]))
    roadmap = make_map(tmp_path, straight((0, "70")))
    command = "run", frames, "--fps", 2, "--gnss", "track.csv", "--map", roadmap
    _, stdout, _ = cli(*command, "--report", "r.html")
    assert json.loads(stdout.splitlines()[-1])["position"]["latitude"] == pytest.approx(49)
    assert '<path class="roads"' in (tmp_path / "r.html").read_text()
    _, stdout, _ = cli(*command, "--report", "r.html", "--no-positions")
    results = [json.loads(line) for line in stdout.splitlines()]
    assert {result["position"] for result in results} == {None}
    assert ("latitude" in stdout, results[-1]["speed_limit_kph"]) == (False, 70)
    assert '<svg class="route"' not in (tmp_path / "r.html").read_text()
    assert "--save-crops" in refusal(*command, "--no-positions", "--save-crops", "crops")
