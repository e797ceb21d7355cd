"""Keeps the speed cap across the node's clean-up and, in a file, across its processes."""

from pathlib import Path

import msgspec

from tsr_perception.common.errors import InputError
from tsr_perception.common.files import head, write_text
from tsr_perception.limit.cap import NO_CAP, SpeedCap
from tsr_perception.results import LimitState


class StoredCap(msgspec.Struct, frozen=True):
    speed_cap_kph: int | None
    speed_cap_state: LimitState

    def __post_init__(self) -> None:
        if self.speed_cap_kph is not None and not 0 < self.speed_cap_kph < 1000:
            raise ValueError(f"speed_cap_kph={self.speed_cap_kph} is outside 1 to 999")
        if self.speed_cap_state == ("limited" if self.speed_cap_kph is None else "unlimited"):
            raise ValueError(f"speed_cap_kph={self.speed_cap_kph} is not {self.speed_cap_state}")


def _read_cap(path: Path) -> SpeedCap:
    try:
        stored = msgspec.json.decode(head(path), type=StoredCap)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"cap_file {path} holds no speed cap ({error}); delete it, or choose another path"
        ) from error
    return SpeedCap(stored.speed_cap_kph, stored.speed_cap_state, "the cap before a restart")


class CapStore:
    def __init__(self) -> None:
        self.cap = NO_CAP
        self._path: Path | None = None

    def open_file(self, path: Path | None) -> None:
        """Save to `path` from now on. Its cap is loaded unless this process has had one."""
        self._path = None
        if path and path.exists():
            if not path.is_file():
                raise InputError(f"cap_file {path} is not a regular file")
            stored_cap = _read_cap(path) if path.stat().st_size else NO_CAP
            self.cap = stored_cap if self.cap == NO_CAP else self.cap
        self._path = path
        self._write_file()  # An unwritable path fails on configure, not during the drive.

    def save(self, cap: SpeedCap) -> None:
        """Raise `OSError` if the file cannot be written; `self.cap` is updated regardless."""
        previous, self.cap = self.cap, cap
        if (cap.kph, cap.state) != (previous.kph, previous.state):
            self._write_file()

    def _write_file(self) -> None:
        if self._path:
            stored = StoredCap(self.cap.kph, self.cap.state)
            write_text(self._path, msgspec.json.encode(stored).decode() + "\n")
