"""Loads, verifies and writes bundles on disk."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import asdict

from tsr_perception.bundle.manifest import FORMAT_VERSION, MANIFEST_NAME, Manifest, ModelFile
from tsr_perception.common.errors import InputError

DEFAULT_BUNDLE = Path(__file__).parent / "default"
Form = TypeVar("Form", bound=msgspec.Struct)


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    # The checked bytes themselves, so that no file can change between the check and its use.
    models: dict[str, dict[str, bytes]]  # By network, then by precision.

    @property
    def labels(self) -> list[str]:
        return [label.name for label in self.manifest.labels]


class _Version(msgspec.Struct):
    format_version: int


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path.parent} is not a whole bundle ({path.name}: {error.strerror}); "
            "give a folder that `sign-lab train` wrote"
        ) from error


def read_manifest(path: Path, kind: type[Form], newest: int) -> Form:
    text = _read(path)
    try:
        version = msgspec.json.decode(text, type=_Version).format_version
        if not 1 <= version <= newest:
            raise InputError(
                f"{path} has format {version}, but this release reads 1 to {newest}; "
                "upgrade Sign Guard"
            )
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}); copy the bundle again") from error


def _read_model(folder: Path, model: ModelFile) -> bytes:
    content = _read(folder / model.file)
    if hashlib.sha256(content).hexdigest() != model.sha256:
        raise InputError(
            f"{folder / model.file} is damaged (its SHA-256 is not the manifest's); "
            "copy the bundle again"
        )
    return content


def write_model(folder: Path, name: str, content: bytes) -> ModelFile:
    (folder / name).write_bytes(content)
    return ModelFile(name, hashlib.sha256(content).hexdigest())


def write_manifest(folder: Path, manifest: msgspec.Struct) -> None:
    (folder / MANIFEST_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def read_models(folder: Path, networks: msgspec.Struct) -> dict[str, dict[str, bytes]]:
    return {
        network: {kind: _read_model(folder, x) for kind, x in asdict(graphs).items() if x}
        for network, graphs in asdict(networks).items()
        if graphs
    }


def load_bundle(location: str | Path = "") -> Bundle:
    folder = Path(location).expanduser() if location else DEFAULT_BUNDLE
    manifest = read_manifest(folder / MANIFEST_NAME, Manifest, FORMAT_VERSION)
    return Bundle(folder, manifest, read_models(folder, manifest.networks))
