"""The file that keeps the speed cap for the node's next process."""

import shutil
from pathlib import Path

import pytest

from tsr_perception import InputError
from tsr_perception.limit.cap import NO_CAP, SpeedCap
from tsr_perception.ros.cap_store import CapStore


def open_store(path):
    store = CapStore()
    store.open_file(path)
    return store


@pytest.mark.parametrize(
    ("kph", "state"), [(60, "limited"), (None, "unlimited"), (30, "unknown"), (None, "unknown")]
)
def test_next_process_loads_the_cap_without_its_rise(tmp_path, kph, state):
    store = open_store(tmp_path / "new/cap.json")
    assert store.cap == NO_CAP
    store.save(SpeedCap(100, "limited", ""))
    store.save(SpeedCap(kph, state, "", "sign"))
    cap = open_store(tmp_path / "new/cap.json").cap
    assert (cap.kph, cap.state, cap.rise) == (kph, state, None)


def test_released_file_is_loaded_unless_the_process_has_a_cap(tmp_path):
    path = Path(shutil.copy(Path(__file__).parents[1] / "stored/speed-cap.json", tmp_path))
    assert open_store(path).cap[:2] == (60, "limited")
    store = open_store(None)
    store.save(SpeedCap(30, "limited", ""))
    store.open_file(path)
    assert store.cap.kph == open_store(path).cap.kph == 30


@pytest.mark.parametrize(
    "content",
    [
        *(b"notes", b"{}", b"\xff", b"[" * 10**5),
        b'{"speed_cap_kph": 0, "speed_cap_state": "limited"}',
        b'{"speed_cap_kph": null, "speed_cap_state": "limited"}',
        b'{"speed_cap_kph": 60, "speed_cap_state": "unlimited"}',
    ],
    ids=range(7),
)
def test_foreign_file_is_rejected_and_left_unchanged(tmp_path, content):
    path, store = tmp_path / "notes.txt", CapStore()
    path.write_bytes(content)
    with pytest.raises(InputError, match="holds no speed cap"):
        store.open_file(path)
    store.save(SpeedCap(30, "limited", ""))
    assert path.read_bytes() == content


def test_directory_is_rejected(tmp_path):
    with pytest.raises(InputError, match="not a regular file"):
        open_store(tmp_path)
