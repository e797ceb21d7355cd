"""Finds and loads the edge model: a wider guard, kept in its bundle's `edge` folder."""

from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tsr_perception.bundle.manifest import MANIFEST_NAME, Graphs, Guard
from tsr_perception.bundle.storage import Bundle, read_manifest, read_models
from tsr_perception.common.errors import InputError

FORMAT_VERSION = 1
FOLDER_NAME = "edge"
DEFAULT_MODEL = Path(__file__).parent / "default"


class EdgeNetworks(Struct, frozen=True):
    hardened: Graphs
    tamper: Graphs


class EdgeManifest(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    classifier_sha256: str  # Of the bundle that it was made for.
    guard: Guard
    networks: EdgeNetworks
    may_promote: bool = False  # Set where validation data has shown its promotions to be right.
    training: dict[str, Any] = {}


def read_edge_manifest(folder: Path) -> EdgeManifest:
    return read_manifest(folder / MANIFEST_NAME, EdgeManifest, FORMAT_VERSION)


def _fits(folder: Path, bundle: Bundle) -> bool:
    return (
        read_edge_manifest(folder).classifier_sha256
        == bundle.manifest.networks.classifier.fp32.sha256
    )


def find_edge_model(bundle: Bundle) -> Path | None:
    own = bundle.folder / FOLDER_NAME
    if not own.exists():
        return DEFAULT_MODEL if _fits(DEFAULT_MODEL, bundle) else None
    if not _fits(own, bundle):
        raise InputError(f"{own} was made for another bundle; copy the two together")
    return own


def with_edge_model(bundle: Bundle) -> Bundle:
    """`bundle` with the edge's guard in place of its own, so that any back end can run it."""
    if (folder := find_edge_model(bundle)) is None:
        raise InputError(f"{bundle.folder} has no edge model; train the bundle again to get one")
    edge = read_edge_manifest(folder)
    graphs = {"hardened": edge.networks.hardened, "tamper": edge.networks.tamper}
    networks = replace(bundle.manifest.networks, **graphs)
    manifest = replace(bundle.manifest, guard=edge.guard, networks=networks)
    return Bundle(folder, manifest, bundle.models | read_models(folder, edge.networks))
