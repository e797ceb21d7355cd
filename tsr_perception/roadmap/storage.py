"""The map's file: an SQLite database with R-trees, which is read lazily."""

import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from tsr_perception.common import geodesy
from tsr_perception.common.errors import InputError
from tsr_perception.common.files import head
from tsr_perception.common.geodesy import Geo
from tsr_perception.roadmap.records import MapLimit, MapSign, Way

FORMAT_VERSION = 2
APPLICATION_ID = b"SGMP"
APPLICATION_ID_AT = 68  # In SQLite's header.
CHECKED_WHOLE_BYTES = 8_000_000  # A larger map would open slowly, so damage shows as it is read.
UNITS_A_DEGREE = 10**7
FORMAT_1_SCHEMA = f"""
PRAGMA application_id = {int.from_bytes(APPLICATION_ID, "big")};
CREATE TABLE sources (id INTEGER PRIMARY KEY, name TEXT, kind TEXT, credit TEXT);
CREATE TABLE ways (
    id INTEGER PRIMARY KEY, nodes BLOB, points BLOB, kind TEXT, is_one_way INTEGER,
    forward TEXT, backward TEXT, version INTEGER, source INTEGER
);
CREATE TABLE signs (
    key INTEGER PRIMARY KEY, label TEXT, longitude REAL, latitude REAL, heading_deg REAL,
    way INTEGER, node INTEGER, source INTEGER
);
CREATE INDEX signs_by_way ON signs (way);
CREATE VIRTUAL TABLE way_boxes USING rtree (id, west, east, south, north);
CREATE VIRTUAL TABLE sign_boxes USING rtree (key, west, east, south, north);
"""
# An extract can cut a way into several parts. `way_parts` lists the rows of `ways` that hold the
# additional ones, and `cut_nodes` keeps the locations that the adjacent extract needs to join them.
FORMAT_2_MIGRATION = """
ALTER TABLE signs ADD COLUMN condition TEXT;
CREATE TABLE way_parts (id INTEGER PRIMARY KEY, way INTEGER);
CREATE INDEX way_parts_by_way ON way_parts (way);
CREATE TABLE cut_nodes (id INTEGER PRIMARY KEY, longitude REAL, latitude REAL);
"""
MIGRATIONS = (FORMAT_1_SCHEMA, FORMAT_2_MIGRATION)  # `MIGRATIONS[n]` upgrades format n to n + 1.
OVERLAPS = "east >= ? AND west <= ? AND north >= ? AND south <= ?"

SourceKind = Literal["osm", "lanelet2", "drive"]


class Source(NamedTuple):
    name: str
    kind: SourceKind
    credit: str


def is_map(path: Path) -> bool:
    return head(path).startswith(APPLICATION_ID, APPLICATION_ID_AT)


def _box(centre: Geo, radius_m: float) -> tuple[float, ...]:
    across, up = (radius_m / metres for metres in geodesy.metres_a_degree(centre.imag))
    return centre.real - across, centre.real + across, centre.imag - up, centre.imag + up


@cache
def _limit_text(limit: MapLimit | None) -> str:
    return msgspec.json.encode(limit).decode()


@cache
def _limit_of(text: str) -> MapLimit | None:
    limit: MapLimit | None = msgspec.json.decode(text, type=MapLimit | None)
    return limit


class RoadMap:
    """Raises `InputError` wherever the file turns out to be damaged."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self.path, self._database = path, database

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, msgspec.DecodeError, TypeError, ValueError) as error:
            raise InputError(
                f"the map {self.path} is damaged ({error}); copy it or build it again"
            ) from error

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._reading():
            return self._database.execute(query, values).fetchall()

    def close(self) -> None:
        self._database.close()

    def check(self) -> None:
        ((version,),) = self._rows("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise InputError(f"the map {self.path} has format {version}; upgrade Sign Guard")
        if self.path.stat().st_size <= CHECKED_WHOLE_BYTES:
            with self._reading():
                if self._rows("PRAGMA quick_check(1)") != [("ok",)]:
                    raise ValueError("it fails SQLite's own check")

    def sources(self) -> dict[int, Source]:
        return {row[0]: Source(*row[1:]) for row in self._rows("SELECT * FROM sources")}

    def credits(self) -> list[str]:
        return list(dict.fromkeys(source.credit for source in self.sources().values()))

    def count(self, table: Literal["ways", "signs"]) -> int:
        return int(self._rows(f"SELECT count(*) FROM {table}")[0][0])

    def has_anything_near(self, centre: Geo, radius_m: float) -> bool:
        box = _box(centre, radius_m)
        return any(
            self._rows(f"SELECT 1 FROM {table} WHERE {OVERLAPS} LIMIT 1", *box)
            for table in ("way_boxes", "sign_boxes")
        )

    def ways_near(self, centre: Geo, radius_m: float) -> list[int]:
        rows = self._rows(f"SELECT id FROM way_boxes WHERE {OVERLAPS}", *_box(centre, radius_m))
        return sorted(row[0] for row in rows)

    def way(self, identity: int) -> tuple[Way, int]:
        """The way, and its source's number."""
        with self._reading():
            (row,) = self._rows("SELECT * FROM ways WHERE id = ?", identity)
            _, nodes, packed, kind, is_one_way, forward, backward, version, source = row
            ids = np.frombuffer(nodes, "<i8").tolist()
            degrees = np.frombuffer(packed, "<i4").reshape(len(ids), 2) / UNITS_A_DEGREE
            points, limits = degrees.view(complex)[:, 0], (_limit_of(forward), _limit_of(backward))
            return Way(identity, ids, points.tolist(), kind, is_one_way, *limits, version), source

    def _select_signs(self, clause: str, *values: object) -> dict[int, MapSign]:
        with self._reading():
            rows = self._rows(f"SELECT signs.* FROM {clause}", *values)
            return {
                key: MapSign(label, complex(longitude, latitude), *rest)
                for key, label, longitude, latitude, *rest in rows
            }

    def signs_near(self, centre: Geo, radius_m: float) -> dict[int, MapSign]:
        """Return the signs in the square around `centre`, by their keys."""
        clause = f"sign_boxes JOIN signs USING (key) WHERE {OVERLAPS}"
        return self._select_signs(clause, *_box(centre, radius_m))


def open_map(path: Path) -> RoadMap:
    if not path.is_file() or not is_map(path):
        raise InputError(f"{path} is not a map; make one with `sign-guard map build`")
    address = f"{path.resolve().as_uri()}?immutable=1"  # So that it needs no locks.
    roadmap = RoadMap(path, sqlite3.connect(address, uri=True, check_same_thread=False))
    try:
        roadmap.check()
    except InputError:
        roadmap.close()
        raise
    return roadmap


class MapWriter(RoadMap):
    """Writes a draft, and adds to it if it is a map already. Call `commit` at the end."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, sqlite3.connect(path))
        ((version,),) = self._rows("PRAGMA user_version")
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -128000;"
            + "".join(MIGRATIONS[version:])
            + f"PRAGMA user_version = {FORMAT_VERSION};"
        )
        self.source = 0

    def commit(self) -> None:
        self._database.commit()

    def begin_source(self, source: Source) -> None:
        added = self._database.execute("INSERT INTO sources VALUES (NULL, ?, ?, ?)", source)
        self.source = added.lastrowid or 0

    def get_way_parts(self, way_id: int) -> list[Way]:
        """Return the stored stretches of a way, or an empty list if the map lacks it."""
        execute = self._database.execute
        if not execute("SELECT 1 FROM ways WHERE id = ?", (way_id,)).fetchone():
            return []
        rows = execute("SELECT id FROM way_parts WHERE way = ?", (way_id,)).fetchall()
        return [self.way(part_id)[0] for (part_id,) in [(way_id,), *rows]]

    def remove_way_parts(self, parts: Sequence[Way]) -> list[MapSign]:
        """Remove `parts` and the signs that came from their nodes. Return those signs."""
        execute = self._database.execute
        signs: dict[int, MapSign] = {}
        for part in parts:
            signs |= self._select_signs("signs WHERE way = ? AND node NOT NULL", part.id)
            for table in ("ways", "way_boxes", "way_parts"):
                execute(f"DELETE FROM {table} WHERE id = ?", (part.id,))
        self.remove_signs(signs)
        return list(signs.values())

    def allocate_part_id(self, way_id: int) -> int:
        """Return the id for an additional stretch of a way."""
        execute = self._database.execute
        (lowest_id,) = execute("SELECT min(id) FROM way_parts").fetchone()
        # Source 0 does not exist, so no `private_id` is in this range.
        part_id = int(lowest_id or 0) - 1
        execute("INSERT INTO way_parts VALUES (?, ?)", (part_id, way_id))
        return part_id

    def add_cut_nodes(self, points: Mapping[int, Geo]) -> None:
        rows = ((node, point.real, point.imag) for node, point in points.items())
        self._database.executemany("INSERT OR REPLACE INTO cut_nodes VALUES (?, ?, ?)", rows)

    def get_cut_nodes(self, nodes: Iterable[int]) -> dict[int, Geo]:
        query = "SELECT * FROM cut_nodes WHERE id = ?"
        rows = (row for node in nodes for row in self._database.execute(query, (node,)))
        return {node: complex(longitude, latitude) for node, longitude, latitude in rows}

    def add_way(self, way: Way) -> None:
        xs, ys = [point.real for point in way.points], [point.imag for point in way.points]
        units = (round(x * UNITS_A_DEGREE) for pair in zip(xs, ys, strict=True) for x in pair)
        shape = array("q", way.nodes), array("i", units), way.kind, way.is_one_way
        limits = _limit_text(way.forward), _limit_text(way.backward)
        row = way.id, *shape, *limits, way.version, self.source
        self._database.execute("INSERT INTO ways VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        box = way.id, min(xs), max(xs), min(ys), max(ys)
        self._database.execute("INSERT INTO way_boxes VALUES (?, ?, ?, ?, ?)", box)

    def add_signs(self, signs: Iterable[MapSign]) -> None:
        execute = self._database.execute
        for sign in signs:
            pose = sign.point.real, sign.point.imag, sign.heading_deg
            row = sign.label, *pose, sign.way, sign.id, self.source, sign.condition
            key = execute("INSERT INTO signs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
            execute("INSERT INTO sign_boxes VALUES (?, ?, ?, ?, ?)", (key, *_box(sign.point, 0)))

    def remove_signs(self, keys: Iterable[int]) -> None:
        for key in keys:
            for table in ("signs", "sign_boxes"):
                self._database.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
