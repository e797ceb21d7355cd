"""A command replaces its own earlier output, and nothing else."""

import os
import shutil

import pytest

from offline_training.cli.main import main as lab
from tests.support.pictures import save
from tests.support.videos import MOVING, write_video
from tsr_perception.bundle.storage import DEFAULT_BUNDLE

OUTPUTS = {"--jsonl": "a.jsonl", "--video": "a.mp4", "--report": "a.html"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def refused(refusal, tmp_path, monkeypatch):
    """Runs a command among a user's files, none of which may change."""
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "in.mp4", MOVING[:2])
    write_video(tmp_path / "drive.mp4", MOVING[2:4])
    os.link("in.mp4", "hard.mp4")
    os.symlink("in.mp4", "soft.mp4")
    shutil.copy(DEFAULT_BUNDLE / "manifest.json", tmp_path)
    save(tmp_path / "data/stop/1.png", MOVING[0])
    (tmp_path / "trace.csv").write_text("seconds,network\n0,5g\n")
    (tmp_path / "notes.jsonl").write_text('{"frame": 0, "source": "mine"}\n')
    (tmp_path / "page.html").write_text("<!doctype html><title>Sign Guard: my notes</title>")

    def run(*arguments, **how):
        before = contents(tmp_path)
        message = refusal(*arguments, **how)
        assert contents(tmp_path) == before
        return message

    return run


@pytest.mark.parametrize("option", OUTPUTS)
def test_run_keeps_every_file_of_the_users(refused, option):
    for name in ("drive.mp4", "trace.csv", "manifest.json", "notes.jsonl", "page.html"):
        assert "not an earlier output" in refused("run", option, name, "in.mp4")
    for name in ("hard.mp4", "soft.mp4"):
        assert "also an input" in refused("run", option, name, "in.mp4")


def test_the_other_commands_keep_them_too(refused):
    assert "trace.csv exists" in refused("classify", "data/stop", "--jsonl", "trace.csv")
    assert "drive.mp4 exists" in refused("demo", "--out", ".")


def test_the_audit_keeps_them_too(refused):
    pytest.importorskip("torch")
    for name in ("data/stop/1.png", "trace.csv", "manifest.json"):
        for option in ("--json", "--report"):
            assert f"{name} exists" in refused("audit", "data", option, name, program=lab)


@pytest.mark.parametrize("name", ["report.json", "report.html"])
@pytest.mark.parametrize("command", ["attack", "reproduce"])
def test_a_users_report_is_kept(refused, tmp_path, command, name):
    (tmp_path / name).write_text('[{"run": 1}]')
    assert f"{name} exists" in refused(command, "data", "--out", ".", program=lab)


@pytest.mark.parametrize("name", ["run.json", "candidate/cv.txt", "audit-1.html", "a.safetensors"])
@pytest.mark.parametrize("command", ["train", "retrain"])
def test_a_work_folder_that_is_not_ours_is_kept(refused, tmp_path, command, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    assert "would be lost" in refused(command, "data", "--out", "new", "--work", ".", program=lab)


def test_earlier_outputs_are_replaced_and_keep_their_permissions(cli, refused, tmp_path):
    options = [f"{option}={name}" for option, name in OUTPUTS.items()]
    assert cli("run", "in.mp4", *options)[0] == 0
    for name in OUTPUTS.values():
        os.chmod(name, 0o640)
    before = contents(tmp_path)
    assert cli("run", "drive.mp4", *options)[0] == 0
    for path in (tmp_path / name for name in OUTPUTS.values()):
        assert (path.read_bytes() != before[path], path.stat().st_mode & 0o777) == (True, 0o640)
    assert "also an input" in refused("run", "a.mp4", "--video", "a.mp4")
    assert "of this kind" in refused("run", "in.mp4", "--report", "a.jsonl")
    os.chmod("a.html", 0o444)
    assert "write-protected" in refused("run", "in.mp4", *options)


def test_an_empty_file_and_a_device_may_be_written(cli, refused, tmp_path):
    (tmp_path / "empty").touch()
    assert cli("run", "in.mp4", "--jsonl", "empty", "--report", os.devnull)[0] == 0
    assert len((tmp_path / "empty").read_text().splitlines()) == 2
