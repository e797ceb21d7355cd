"""Opens OpenStreetMap files with osmium, and reads the editors' marks that osmium ignores."""

import bz2
import gzip
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from xml.parsers import expat

import osmium

from tsr_perception.common.errors import InputError
from tsr_perception.common.files import head
from tsr_perception.common.geodesy import Geo

FORMATS = ("osm", "pbf", "osm.gz", "osm.bz2")  # osmium's names, which are also the suffixes.
XML_OPENERS: dict[str, Any] = {"osm": open, "osm.gz": gzip.open, "osm.bz2": bz2.open}
CHUNK_BYTES = 1 << 20
EDIT_MARKERS = (b"action=", b"action =", b'visible="false"', b"visible='false'")
# osmium raises RuntimeError for everything, with the operating system's text for a failed write.
WRITE_ERROR = re.compile("No space left|quota exceeded|File too large|resiz|mmap|mremap")


class Edits(NamedTuple):
    """What an editor such as JOSM has changed without giving it a new version."""

    deleted_nodes: set[int]
    deleted_ways: dict[int, int]  # The version, by id.
    modified_ways: set[int]


def detect_format(path: Path) -> str:
    """Return one of `FORMATS`, or an empty string. Downloads are often named `map` or `*.xml`."""
    for file_format in FORMATS:
        if path.name.lower().endswith(f".{file_format}"):
            return file_format
    return "osm" if re.search(rb"<osm[\s>]", head(path)[:4096]) else ""


class OsmFile:
    def __init__(self, path: Path, file_format: str) -> None:
        self.path, self._format = path, file_format

    def _open(self) -> osmium.io.File:
        return osmium.io.File(self.path.absolute(), self._format)

    def read_nodes(self) -> Any:
        return osmium.FileProcessor(self._open(), osmium.osm.NODE)

    @contextmanager
    def read_ways(self, key: str) -> Iterator[Any]:
        """Yield an iterable of the ways that have the tag `key`, with their nodes' locations."""
        # The index is a file, since the nodes of a whole country would not fit in memory.
        with ExitStack() as stack:
            try:
                directory = stack.enter_context(TemporaryDirectory())
                index = osmium.index.create_map(f"sparse_file_array,{Path(directory, 'nodes')}")
                locations = osmium.NodeLocationsForWays(index)
                locations.ignore_errors()
                # Nodes are read first, since some exports put them last.
                osmium.apply(osmium.io.Reader(self._open(), osmium.osm.NODE), locations)
            except (OSError, RuntimeError) as error:
                if isinstance(error, RuntimeError) and not WRITE_ERROR.search(str(error)):
                    raise
                raise InputError(
                    f"cannot write the node index to the temporary directory ({error}); "
                    "free some space there, or set TMPDIR to another directory"
                ) from error
            ways = osmium.FileProcessor(self._open(), osmium.osm.WAY)
            yield ways.with_filter(osmium.filter.KeyFilter(key)).with_filter(locations)

    @cached_property
    def new_nodes(self) -> dict[int, Geo]:
        """The locations of an editor's new nodes, whose negative ids osmium's index rejects."""
        return {x.id: complex(x.lon, x.lat) for x in self.read_nodes() if x.id < 0 and x.visible}

    def _has_edit_markers(self) -> bool:
        with XML_OPENERS[self._format](self.path, "rb") as file:
            window = b""
            while chunk := file.read(CHUNK_BYTES):
                window = window[-32:] + chunk
                if any(marker in window for marker in EDIT_MARKERS):
                    return True
        return False

    @cached_property
    def edits(self) -> Edits:
        edits = Edits(set(), {}, set())

        def add_element(name: str, attributes: dict[str, str]) -> None:
            is_deleted = (
                attributes.get("action") == "delete" or attributes.get("visible") == "false"
            )
            if name == "node" and is_deleted:
                edits.deleted_nodes.add(int(attributes.get("id", 0)))
            elif name == "way" and is_deleted:
                edits.deleted_ways[int(attributes.get("id", 0))] = int(attributes.get("version", 0))
            elif name == "way" and attributes.get("action") == "modify":
                edits.modified_ways.add(int(attributes.get("id", 0)))

        if self._format in XML_OPENERS and self._has_edit_markers():
            parser = expat.ParserCreate()
            parser.StartElementHandler = add_element
            with XML_OPENERS[self._format](self.path, "rb") as file:
                parser.ParseFile(file)
        return edits
