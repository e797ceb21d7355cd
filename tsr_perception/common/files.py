"""Atomic file output, and the checks that keep a command from overwriting a user's file."""

import errno
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import msgspec

from tsr_perception.common.errors import InputError

HEAD_BYTES = 1_000_000  # Holds any line of results.
LARGEST_JSON_BYTES = 256_000_000
DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

Recogniser = Callable[[Path], bool]  # Whether a file is plainly an earlier output of ours.


def as_text(name: str) -> str:
    """A file's name for JSON, which cannot hold bytes that are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def has_form(text: bytes, form: object) -> bool:
    try:
        msgspec.json.decode(text, type=form)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
    return True


def json_of(form: object) -> Recogniser:
    """Recognises a JSON file by the fields that the type `form` requires."""
    return lambda path: (
        path.stat().st_size <= LARGEST_JSON_BYTES and has_form(path.read_bytes(), form)
    )


def _identity(path: Path) -> object:
    """The same for every name of one file, hard links included."""
    if not path.exists():
        return os.path.realpath(path)
    status = path.stat()
    return status.st_dev, status.st_ino


def check_parents(files: Collection[Path], directories: Collection[Path] = ()) -> None:
    """Raise if an output would lie under a file, whether that exists or is one of `files`."""
    real_files = {Path(os.path.realpath(path)): path for path in files}
    for output in (*files, *directories):
        real_path = Path(os.path.realpath(output))
        if output in directories and real_path in real_files:
            raise InputError(f"{output} is also another output; choose another name")
        for parent in real_path.parents:
            if parent in real_files or (parent.exists() and not parent.is_dir()):
                parent_name = real_files.get(parent, parent)
                raise InputError(
                    f"{output} would be inside the file {parent_name}; choose another name"
                )


def check_outputs(
    outputs: Iterable[tuple[Path | None, Recogniser]], inputs: Iterable[Path] = ()
) -> None:
    """Refuses to write where that would lose anything but an earlier output of the same kind."""
    taken, outputs = set(map(_identity, inputs)), list(outputs)
    check_parents([output for output, _ in outputs if output])
    for output, is_ours in outputs:
        if output is None or output.is_char_device():
            continue
        if output.is_dir():
            raise InputError(f"{output} is a folder; give a file name")
        if _identity(output) in taken:
            raise InputError(f"{output} is also an input or another output; choose another name")
        taken.add(_identity(output))
        if output.exists() and not output.is_fifo():
            status = output.stat()
            if not output.is_file() or (status.st_size and not is_ours(output)):
                raise InputError(
                    f"{output} exists, and is not an earlier output of this kind; "
                    "move it away, or choose another name"
                )
            if not status.st_mode & 0o222:
                raise InputError(f"{output} is write-protected; choose another name")


@contextmanager
def name_write_errors(path: Path | str, draft_directory: str | None = None) -> Iterator[None]:
    """Give `path` as the file name of a full-disk error that has none, or that names a draft."""
    try:
        yield
    except OSError as error:
        is_draft = draft_directory and draft_directory in str(error.filename)
        if error.errno in DISK_FULL_ERRNOS and (not error.filename or is_draft):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def _publish(draft: Path, target: Path) -> None:
    """Move `draft` to `target`. A directory keeps the files that were put in it meanwhile."""
    try:
        if draft.is_dir() and target.is_dir() and any(target.iterdir()):
            entries = list(draft.iterdir())
            if not any(os.path.lexists(target / entry.name) for entry in entries):
                for entry in entries:
                    entry.rename(target / entry.name)
                return
        draft.replace(target)
    except OSError as error:
        if not draft.exists():
            raise
        saved = draft.rename(Path(mkdtemp(prefix="unsaved-", dir=target.parent), draft.name))
        raise InputError(
            f"cannot replace {target} ({error.strerror}); the finished output is in {saved}"
        ) from error


@contextmanager
def atomic_output(target: Path) -> Iterator[Path]:
    """A path to write a file or folder at. It becomes `target` if the block succeeds."""
    if target.exists() and not (target.is_file() or target.is_dir()):
        with name_write_errors(target):
            yield target  # A device or a pipe must be written to, not replaced.
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with name_write_errors(target, folder):
            yield draft
        if target.exists():
            status = target.stat()
            with suppress(PermissionError):  # Only root can give a file away.
                os.chown(draft, -1, status.st_gid)
                os.chown(draft, status.st_uid, -1)
            if target.is_dir() == draft.is_dir():
                shutil.copymode(target, draft)
        _publish(draft, target)


def write_text(path: Path, text: str) -> None:
    with atomic_output(path) as draft:
        draft.write_text(text, "utf-8", errors="replace")
