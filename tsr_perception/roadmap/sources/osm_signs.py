"""Places the signs of an OpenStreetMap file on its roads, facing the traffic that they apply to."""

import logging
import math
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import osmium

from tsr_perception.common import geodesy
from tsr_perception.common.geodesy import Geo
from tsr_perception.roadmap.records import MapSign, Way, private_id
from tsr_perception.roadmap.sources.osm_files import OsmFile
from tsr_perception.roadmap.sources.sign_tags import (
    RIGHT_OF_WAY_LABELS,
    SIGN_KEYS,
    TaggedSign,
    parse_signs,
)
from tsr_perception.roadmap.storage import MapWriter

log = logging.getLogger(__name__)

MAX_ROADSIDE_M = 12.0  # From a road's centre line to a sign beside it.
MAX_FACING_ERROR_RAD = math.radians(60)
STEPS = {"forward": 1, "backward": -1}


class _Approach(NamedTuple):
    """One way in which a vehicle can pass a sign."""

    way: Way
    point: Geo
    direction: complex
    step: int  # 1 along the stored way, -1 against it.
    rank: float  # The lowest is the most likely.


def _find_node_approaches(way: Way, node_id: int) -> Iterator[_Approach]:
    """Yield the approaches through a node. A way that arrives ranks before one that starts."""
    for index in (index for index, node in enumerate(way.nodes) if node == node_id):
        for step in (1,) if way.is_one_way else (1, -1):
            is_arriving = 0 <= index - step < len(way.nodes)
            start = index - step if is_arriving else index
            direction = geodesy.offset(way.points[start], way.points[start + step])
            rank = 0 if 0 < index < len(way.nodes) - 1 else 1 if is_arriving else 2
            yield _Approach(way, way.points[index], direction, step, rank)


def _find_roadside_approaches(way: Way, point: Geo) -> Iterator[_Approach]:
    """Yield the approaches past a point beside the road, ranked by their distance from it."""
    for start, end in pairwise(geodesy.offset(point, x) for x in way.points):
        if direction := end - start:
            nearest = start + min(max((-start / direction).real, 0), 1) * direction
            if abs(nearest) <= MAX_ROADSIDE_M:
                for step in (1,) if way.is_one_way else (1, -1):
                    level_point = geodesy.moved(point, nearest)
                    yield _Approach(way, level_point, step * direction, step, abs(nearest))


def _choose_unambiguous(approaches: Sequence[_Approach]) -> list[_Approach]:
    """Return the best approach, or nothing if another has a different direction."""
    best = min(approaches, key=lambda approach: approach.rank, default=None)
    if best is None:
        return []
    angles = (geodesy.angle_between(best.direction, x.direction) for x in approaches)
    return [best] if max(angles) <= MAX_FACING_ERROR_RAD else []


def _choose_approaches(
    sign: TaggedSign, node_id: int, point: Geo, ways: Sequence[Way], reversed_ids: Collection[int]
) -> list[_Approach]:
    """Return the approaches that `sign` faces; none if the tags and the roads leave that open."""
    approaches = [x for way in ways for x in _find_node_approaches(way, node_id)]
    is_on_road = any(node_id in way.nodes for way in ways)
    is_right_of_way = sign.label in RIGHT_OF_WAY_LABELS
    if not is_on_road and not is_right_of_way:  # Those are often on a cycle path beside the road.
        approaches = [x for way in ways for x in _find_roadside_approaches(way, point)]
    if sign.heading_deg is not None:
        heading = geodesy.direction_of(sign.heading_deg)
        errors = ((x, geodesy.angle_between(heading, x.direction)) for x in approaches)
        approaches = [x for x, error in errors if error <= MAX_FACING_ERROR_RAD]
    if not is_on_road:
        return _choose_unambiguous(approaches)
    if step := STEPS.get(sign.direction):
        approaches = [x for x in approaches if x.step == (-1) ** (x.way.id in reversed_ids) * step]
    elif sign.direction == "both":
        return [x for x in approaches if x.rank < 2]
    elif is_right_of_way and sign.heading_deg is None:
        approaches = [x for x in approaches if x.way.is_one_way]
    if is_right_of_way:
        return [x for x in approaches if x.rank < 2]
    best_rank = min((x.rank for x in approaches), default=0)
    # Without a direction, a road that starts here is as likely as one that passes.
    is_directed = step or sign.heading_deg is not None
    return _choose_unambiguous([x for x in approaches if x.rank == best_rank or not is_directed])


def _read_sign_nodes(file: OsmFile) -> Iterator[tuple[int, Geo, list[TaggedSign]]]:
    nodes: Any = file.read_nodes().with_filter(osmium.filter.KeyFilter("highway", *SIGN_KEYS))
    for node in nodes:
        tags = node.tags
        is_sign = tags.get("highway") in RIGHT_OF_WAY_LABELS or any(map(tags.get, SIGN_KEYS))
        is_present = is_sign and node.location.valid() and node.id not in file.edits.deleted_nodes
        if is_present and (signs := parse_signs(dict(tags))):
            yield node.id, complex(node.lon, node.lat), signs


def add_signs(writer: MapWriter, file: OsmFile, reversed_ids: Collection[int]) -> None:
    """Call it after adding the file's ways. Those in `reversed_ids` are stored reversed."""
    skipped_ids = []
    for file_id, point, signs in _read_sign_nodes(file):
        node_id = file_id if file_id > 0 else private_id(writer.source, file_id)
        stored = [writer.way(way_id) for way_id in writer.ways_near(point, MAX_ROADSIDE_M)]
        ways = [way for way, source in stored if source == writer.source]
        if any(node_id in way.nodes for way, source in stored if source != writer.source):
            ways = [way for way in ways if node_id in way.nodes]
            if not ways:
                continue  # The map has a later version of its road.
        nearby = writer.signs_near(point, 2 * MAX_ROADSIDE_M)
        writer.remove_signs(key for key, sign in nearby.items() if sign.id == node_id)
        for sign in signs:
            approaches = _choose_approaches(sign, node_id, point, ways, reversed_ids)
            skipped_ids += [file_id] * (not approaches)
            for way, level_point, direction, *_ in approaches:
                pose = level_point, geodesy.heading_deg(direction)
                writer.add_signs([MapSign(sign.label, *pose, way.id, node_id, 0, sign.condition)])
    if skipped_ids:
        message = "%s: skipped %d signs with no clear road or direction, such as node %d"
        log.warning(message, file.path, len(skipped_ids), skipped_ids[0])
