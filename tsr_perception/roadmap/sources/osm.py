"""Adds the roads, limits and signs of an OpenStreetMap file to a map."""

import logging
import zlib
from collections.abc import Sequence
from functools import lru_cache
from gzip import BadGzipFile
from itertools import groupby, islice, pairwise
from typing import Any, NamedTuple
from xml.parsers.expat import ExpatError

import osmium

from tsr_perception.common.errors import InputError
from tsr_perception.common.geodesy import Geo
from tsr_perception.common.progress import progress_bar
from tsr_perception.roadmap.records import MapLimit, Way, private_id
from tsr_perception.roadmap.sources import maxspeed
from tsr_perception.roadmap.sources.osm_files import OsmFile
from tsr_perception.roadmap.sources.osm_signs import add_signs
from tsr_perception.roadmap.storage import MapWriter, Source

log = logging.getLogger(__name__)

CREDIT = "© OpenStreetMap contributors, under the Open Database License (ODbL)"
MAIN_ROADS = ("motorway", "trunk", "primary", "secondary", "tertiary")
ROADS = frozenset(
    (
        *MAIN_ROADS,
        *(f"{name}_link" for name in MAIN_ROADS),
        *("unclassified", "residential", "living_street", "service", "road", "track"),
    )
)
READ_ERRORS = (RuntimeError, ValueError, EOFError, BadGzipFile, zlib.error, ExpatError)


class _Rules(NamedTuple):
    """A way's attributes, in the order of `Way`, for the way as it is stored."""

    kind: str
    is_one_way: bool
    forward: MapLimit | None
    backward: MapLimit | None


@lru_cache(maxsize=4096)
def _is_relevant_key(key: str) -> bool:
    return bool(maxspeed.KEY_PATTERN.fullmatch(key))


@lru_cache(maxsize=4096)
def _parse_rules(items: tuple[tuple[str, str], ...], country: str) -> tuple[_Rules, bool]:
    """Return the rules, and whether the way is stored reversed, so that it runs with traffic."""
    tags = dict(items)
    direction = maxspeed.get_one_way_direction(tags)
    limits = [maxspeed.find_limit(tags, name, country) for name in maxspeed.DIRECTIONS]
    forward, backward = limits[:: direction or 1]
    return _Rules(tags["highway"], bool(direction), forward, backward), direction < 0


def _is_road(tags: Any) -> bool:
    """Roads under construction count, since they often reopen long before the map says so."""
    if (highway := tags.get("highway")) != "construction":
        return highway in ROADS
    return (planned := tags.get("construction", "yes")) in ROADS or planned in ("yes", "minor")


def _is_same_road(stored: Sequence[Way], nodes: list[int], rules: _Rules, version: int) -> bool:
    """Return whether `nodes` are another extract's share of `stored`, and not a correction."""
    first = stored[0]
    if (version, rules) != (first.version, _Rules(*(getattr(first, x) for x in _Rules._fields))):
        return False
    # Without versions, a shared end means that the way was split or reshaped.
    return version > 0 or not (nodes[0] == first.nodes[0] or nodes[-1] == first.nodes[-1])


def _join_stretches(stretches: list[list[int]], stored: Sequence[Way]) -> list[list[int]]:
    """Return `stretches`, extended by the segments of `stored` that lead beyond their nodes."""
    covered = {node for stretch in stretches for node in stretch}
    segments = (pair for part in stored for pair in pairwise(part.nodes))
    for start, end in (pair for pair in segments if not covered.issuperset(pair)):
        before = next((x for x in stretches if x[-1] == start), None)
        after = next((x for x in stretches if x[0] == end and x is not before), None)
        stretches = [x for x in stretches if x is not before and x is not after]
        stretches.append((before or [start]) + (after or [end]))
    return stretches


class _WayImporter:
    def __init__(self, writer: MapWriter, file: OsmFile, country: str) -> None:
        self._writer, self._file, self._country = writer, file, country
        self.reversed_ids: set[int] = set()
        self.unlocated_count = 0

    def _locate_nodes(self, way: Any) -> tuple[list[int], dict[int, Geo]]:
        """Return the way's node ids, and the locations that this file has for them."""
        nodes, points = [], {}
        for node in way.nodes:
            node_id, location = node.ref, node.location
            if node_id < 0 and (point := self._file.new_nodes.get(node_id)) is not None:
                node_id = private_id(self._writer.source, node_id)
                points[node_id] = point
            elif location.valid():
                points[node_id] = complex(location.lon, location.lat)
            nodes.append(node_id)
        if deleted := self._file.edits.deleted_nodes:
            nodes = [node for node in nodes if node not in deleted]
        return nodes, points

    def delete_way(self, way_id: int, version: int) -> None:
        stored = self._writer.get_way_parts(way_id)
        if stored and not 0 < version < stored[0].version:
            self._writer.remove_way_parts(stored)

    def add_way(self, way: Any) -> None:
        writer, edits, version, tags = self._writer, self._file.edits, way.version, way.tags
        if way.id in edits.deleted_ways:
            return
        way_id = way.id if way.id > 0 else private_id(writer.source, way.id)
        if not (_is_road(tags) and way.visible):
            return self.delete_way(way_id, version)
        stored = writer.get_way_parts(way_id)
        if stored and 0 < version < stored[0].version:
            return
        # `islice` avoids the C++ exception that ends osmium's iterator, which is slow.
        items = tuple(tag for tag in islice(tags, len(tags)) if _is_relevant_key(tag.k))
        rules, is_reversed = _parse_rules(items, self._country)
        nodes, own_points = self._locate_nodes(way)
        nodes, points = nodes[:: -1 if is_reversed else 1], own_points
        stretches = [nodes]
        if stored or len(points) < len(nodes):
            points = self._complete_points(nodes, own_points, stored)
            stretches = [list(x) for known, x in groupby(nodes, points.__contains__) if known]
        if not (stretches := [stretch for stretch in stretches if len(stretch) > 1]):
            self.unlocated_count += not stored
            return
        is_unedited = bool(stored) and way.id not in edits.modified_ways
        if is_same_road := is_unedited and _is_same_road(stored, nodes, rules, version):
            stretches = _join_stretches(stretches, stored)
        signs = writer.remove_way_parts(stored) if stored else []
        part_ids: dict[int | None, int] = {}  # By node.
        for index, stretch in enumerate(sorted(stretches, key=len, reverse=True)):
            part_id = writer.allocate_part_id(way_id) if index else way_id
            writer.add_way(Way(part_id, stretch, [points[x] for x in stretch], *rules, version))
            if is_reversed:
                self.reversed_ids.add(part_id)
            if signs:
                part_ids.update(dict.fromkeys(stretch, part_id))
        # Signs beyond this extract stay, as do those beside the road. The others are read again.
        for sign in signs:
            is_obsolete = sign.id in own_points or sign.id in edits.deleted_nodes
            if not is_obsolete and (sign.id in part_ids or is_same_road):
                writer.add_signs([sign._replace(way=part_ids.get(sign.id, way_id))])

    def _complete_points(
        self, nodes: list[int], points: dict[int, Geo], stored: Sequence[Way]
    ) -> dict[int, Geo]:
        """Return `points`, with the locations that earlier extracts had for the way."""
        if missing := [node for node in nodes if node not in points]:
            self._writer.add_cut_nodes(points)
        stored_points = {
            n: x for part in stored for n, x in zip(part.nodes, part.points, strict=True)
        }
        return self._writer.get_cut_nodes(missing) | stored_points | points


def add_osm(writer: MapWriter, file: OsmFile, name: str, country: str) -> None:
    """A way replaces the map's way of the same id, unless that has a later version."""
    writer.begin_source(Source(name, "osm", CREDIT))
    importer = _WayImporter(writer, file, country)
    try:
        with file.read_ways("highway") as ways:
            for way_id, version in file.edits.deleted_ways.items():
                if way_id > 0:
                    importer.delete_way(way_id, version)
            for way in progress_bar(ways, name, unit="way", delay=2):
                importer.add_way(way)
        add_signs(writer, file, importer.reversed_ids)
    except (*READ_ERRORS, osmium.InvalidLocationError) as error:
        raise InputError(f"{file.path} is not readable as OpenStreetMap data ({error})") from error
    if importer.unlocated_count:
        message = "%s: skipped %d roads, for which it has no two adjacent nodes"
        log.warning(message, file.path, importer.unlocated_count)
