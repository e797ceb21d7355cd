"""Builds a map from its sources. Each can correct those before it."""

import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tsr_perception.common.errors import InputError
from tsr_perception.common.files import as_text, atomic_output, check_outputs
from tsr_perception.common.geodesy import Geo
from tsr_perception.roadmap.sources.drives import add_drive
from tsr_perception.roadmap.sources.lanelet2 import add_lanelet2, is_lanelet2
from tsr_perception.roadmap.sources.osm import add_osm
from tsr_perception.roadmap.sources.osm_files import OsmFile, detect_format
from tsr_perception.roadmap.storage import MapWriter, is_map, open_map


def _add_source(writer: MapWriter, path: Path, origin: Geo | None, country: str) -> None:
    name = as_text(path.name)
    if is_map(path):
        raise InputError(f"{path} is a map already; only the first source may be one")
    if name.lower().endswith((".jsonl", ".json")):
        add_drive(writer, path, name)
    elif not (file_format := detect_format(path)):
        raise InputError(f"{path} is of no known kind; give .osm, .osm.pbf or .jsonl files")
    elif file_format == "osm" and is_lanelet2(path):
        add_lanelet2(writer, path, name, origin, country)
    else:
        add_osm(writer, OsmFile(path, file_format), name, country)


def build_map(
    sources: Sequence[Path], out: Path, origin: Geo | None = None, country: str = "DE"
) -> None:
    """The first source may be a map, to which the others are added."""
    if absent := [path for path in sources if not path.is_file()]:
        raise InputError(f"{absent[0]} is not a file; give OpenStreetMap, Lanelet2 or JSON lines")
    base, rest = (sources[0], sources[1:]) if is_map(sources[0]) else (None, sources)
    check_outputs([(out, is_map)], rest)
    try:
        with atomic_output(out) as draft:
            if base:
                open_map(base).close()
                shutil.copyfile(base, draft)
            with closing(MapWriter(draft)) as writer:
                for path in rest:
                    _add_source(writer, path, origin, country)
                if not writer.count("ways") + writer.count("signs"):
                    raise InputError("the sources hold no road for cars, and no trusted sign")
                writer.commit()
    except sqlite3.Error as error:
        raise InputError(f"cannot write {out} ({error})") from error
