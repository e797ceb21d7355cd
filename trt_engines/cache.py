"""The on-disk engine cache. A stale or damaged engine is never handed out."""

import hashlib
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from trt_engines import builder, library
from trt_engines.builder import EngineSpec, Progress


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sign-guard", "engines")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _seal(path: Path, content: bytes) -> bytes:
    """As `sha256sum` writes it. The name holds the key, so a renamed engine does not pass."""
    return f"{_digest(content)}  {path.name}\n".encode()


def _seal_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")


def _read(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
        return content if _seal_path(path).read_bytes() == _seal(path, content) else None
    except FileNotFoundError:
        return None


def _write(path: Path, content: bytes) -> None:
    with TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        for target, data in ((path, content), (_seal_path(path), _seal(path, content))):
            draft = Path(folder, target.name)
            draft.write_bytes(data)
            draft.replace(target)


class EngineCache:
    def __init__(self, folder: Path, gpu: str) -> None:
        self._folder = folder
        self._target = (gpu, library.version())

    def path(self, spec: EngineSpec) -> Path:
        key = (_digest(spec.model), spec.precision, spec.profile, self._target)
        name = f"{spec.name}-{spec.precision}-{_digest(repr(key).encode())[:16]}"
        return self._folder / f"{name}.engine"

    def read(self, spec: EngineSpec) -> bytes | None:
        return _read(self.path(spec))

    def build(self, spec: EngineSpec, progress: Progress) -> bytes:
        self._folder.mkdir(parents=True, exist_ok=True)
        timing_path = self._folder / f"{_digest(repr(self._target).encode())[:16]}.timings"
        engine, timings = builder.build(spec, _read(timing_path) or b"", progress)
        _write(self.path(spec), engine)
        if timings:
            _write(timing_path, timings)
        return engine
