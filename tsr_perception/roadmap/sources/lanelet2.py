"""Reads a Lanelet2 map: each lanelet for cars becomes a way along its centre line."""

import logging
import mmap
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from tsr_perception.common import geodesy, tables
from tsr_perception.common.arrays import Array
from tsr_perception.common.errors import InputError
from tsr_perception.common.geodesy import Geo
from tsr_perception.roadmap.records import Way, private_id
from tsr_perception.roadmap.sources import lanelet2_rules as rules
from tsr_perception.roadmap.sources.lanelet2_projection import locate_nodes
from tsr_perception.roadmap.storage import MapWriter, Source

log = logging.getLogger(__name__)

CREDIT = "a Lanelet2 map, under its maker's terms"
STEP_M = 5.0  # Between a centre line's points.


class _Element(NamedTuple):
    tags: dict[str, str]  # With the XML attributes.
    members: list[tuple[str, str]]  # (role, id). A way's nodes have no role.

    def get_members(self, role: str = "") -> list[str]:
        return [member_id for member_role, member_id in self.members if member_role == role]


_Elements = dict[str, dict[str, _Element]]  # By `node`, `way` or `relation`, and by id.


def is_lanelet2(path: Path) -> bool:
    """Return whether a file in OpenStreetMap's XML syntax holds lanelets."""
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        return any(text.find(mark) >= 0 for mark in (b'v="lanelet"', b"v='lanelet'"))


def _read_elements(path: Path) -> _Elements:
    tables.check_size(path)
    elements: _Elements = {"node": {}, "way": {}, "relation": {}}
    for _, element in ElementTree.iterparse(path):
        if element.tag in elements and element.get("action") != "delete":
            tags = {tag.attrib["k"]: tag.attrib["v"] for tag in element.iter("tag")}
            members = [(x.get("role", ""), x.attrib["ref"]) for x in element if x.tag != "tag"]
            elements[element.tag][element.attrib["id"]] = _Element(element.attrib | tags, members)
            element.clear()
    return elements


def _resample_line(line: Array, point_count: int) -> Array:
    along = np.concatenate([[0], np.cumsum(np.abs(np.diff(line)))])
    return np.asarray(np.interp(np.linspace(0, along[-1], point_count), along, line))


def _compute_centre_line(left: list[Geo], right: list[Geo]) -> tuple[list[Geo], bool, bool]:
    """Return the line in the direction of travel, and whether each bound is stored against it."""
    bounds = [np.array([geodesy.offset(left[0], x) for x in side]) for side in (left, right)]
    point_count = 2 + min(int(np.abs(np.diff(bounds[0])).sum() / STEP_M), 2000)
    first, second = (_resample_line(bound, point_count) for bound in bounds)
    is_opposed = bool(np.abs(first - second[::-1]).sum() < np.abs(first - second).sum())
    second = second[::-1] if is_opposed else second
    centre = (first + second) / 2
    is_reversed = bool(((first - second)[1:] * np.diff(centre).conj()).imag.sum() < 0)
    line = [geodesy.moved(left[0], x) for x in centre.tolist()]
    return line[::-1] if is_reversed else line, is_reversed, is_reversed != is_opposed


def _get_regulatory_elements(
    lanelet: _Element, elements: _Elements
) -> Iterator[rules.RegulatoryElement]:
    for relation_id in lanelet.get_members("regulatory_element"):
        relation = elements["relation"][relation_id]
        signs = filter(None, map(elements["way"].get, relation.get_members("refers")))
        yield rules.RegulatoryElement(relation.tags, [x.tags.get("subtype", "") for x in signs])


def _build_ways(path: Path, source: int, origin: Geo | None, country: str) -> Iterator[Way]:
    elements, ids = _read_elements(path), (private_id(source, number) for number in count(1))
    lanelets = [
        (relation, [elements["way"][dict(relation.members)[x]] for x in ("left", "right")])
        for relation in elements["relation"].values()
        if relation.tags.get("type") == "lanelet" and rules.is_for_cars(relation.tags)
    ]
    node_ids = (x for _, bounds in lanelets for bound in bounds for x in bound.get_members())
    points = locate_nodes({x: elements["node"][x].tags for x in node_ids}, path, origin)
    joints: dict[frozenset[str], int] = {}  # Lanelets follow each other where both bounds do.
    unreadable_limits: Counter[str] = Counter()
    for lanelet, bounds in lanelets:
        sides = [bound.get_members() for bound in bounds]
        line, *are_reversed = _compute_centre_line(*([points[x] for x in side] for side in sides))
        left, right = (x[:: -1 if y else 1] for x, y in zip(sides, are_reversed, strict=True))
        first, last = (
            joints.setdefault(frozenset((left[x], right[x])), next(ids)) for x in (0, -1)
        )
        nodes = [first, *(next(ids) for _ in line[2:]), last]
        try:
            regulations = list(_get_regulatory_elements(lanelet, elements))
            limit = rules.find_limit(lanelet.tags, regulations, country)
        except rules.UnreadableLimitError as error:
            unreadable_limits[str(error)] += 1
            limit = None
        yield Way(next(ids), nodes, line, "lanelet", rules.is_one_way(lanelet.tags), limit, limit)
    if unreadable_limits:
        message = "%s: %d lanelets have an unreadable speed limit, such as %r, so theirs is unknown"
        log.warning(message, path, unreadable_limits.total(), next(iter(unreadable_limits)))


def add_lanelet2(
    writer: MapWriter, path: Path, name: str, origin: Geo | None, country: str
) -> None:
    writer.begin_source(Source(name, "lanelet2", CREDIT))
    try:
        for way in _build_ways(path, writer.source, origin, country):
            writer.add_way(way)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not readable as a Lanelet2 map ({cause})") from error
