"""Georeferences a Lanelet2 map's nodes, by their own coordinates or by Autoware's projector."""

import logging
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import utm
import yaml

from tsr_perception.common import tables
from tsr_perception.common.errors import InputError
from tsr_perception.common.geodesy import Geo
from tsr_perception.roadmap.sources.maxspeed import Tags

log = logging.getLogger(__name__)

PROJECTOR_FILE = "map_projector_info.yaml"
UTM_SCALE, UTM_FALSE_EASTING_M = 0.9996, 500_000
REFERENCE_ZONE, REFERENCE_MERIDIAN_DEG = 31, 3.0  # The UTM zone that contains 0°N 0°E.
# Maps with no georeference are saved around 0°N 0°E, where there is no land for 5 degrees.
NULL_ISLAND_DEG = 2.0
MGRS_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ"
MGRS_SQUARE_M, MGRS_ROW_COUNT = 100_000, 20

Projection = Callable[[complex], Geo]  # From local east + north * 1j, in metres.


class _MapOrigin(msgspec.Struct):
    latitude: Annotated[float, msgspec.Meta(ge=-80, le=84)]
    longitude: Annotated[float, msgspec.Meta(ge=-180, le=180)]


class _ProjectorInfo(msgspec.Struct):
    projector_type: Literal[
        "Local", "local", "MGRS", "LocalCartesianUTM", "LocalCartesian", "TransverseMercator"
    ]
    mgrs_grid: str = ""
    map_origin: _MapOrigin | None = None
    scale_factor: Annotated[float, msgspec.Meta(gt=0.9, lt=1.1)] = UTM_SCALE


def _make_grid_projection(origin_m: complex, zone: int, is_northern: bool) -> Projection:
    def project(local: complex) -> Geo:
        grid = origin_m + local
        latitude, longitude = utm.to_latlon(
            grid.real, grid.imag, zone, northern=is_northern, strict=False
        )
        return complex(longitude, latitude)

    return project


def _make_utm_projection(point: Geo, local: complex = 0j) -> Projection:
    """Return the UTM grid in which `point` has the coordinates `local`."""
    east, north, zone, _ = utm.from_latlon(point.imag, point.real)
    return _make_grid_projection(complex(east, north) - local, zone, point.imag >= 0)


def _make_transverse_mercator(origin: Geo, scale: float) -> Projection:
    """Return a UTM zone, rescaled and with its central meridian moved to `origin`."""
    _, north, *_ = utm.from_latlon(origin.imag, REFERENCE_MERIDIAN_DEG, REFERENCE_ZONE)
    origin_m = complex(UTM_FALSE_EASTING_M, north)
    project = _make_grid_projection(origin_m, REFERENCE_ZONE, origin.imag >= 0)
    return lambda local: project(local * UTM_SCALE / scale) + origin.real - REFERENCE_MERIDIAN_DEG


def make_mgrs_projection(code: str) -> Projection | None:
    """Return the grid from the corner of a 100 km square such as `54SUE`, or None if invalid."""
    if not (match := re.match(r"([0-9]{1,2})([C-HJ-NP-X])([A-HJ-NP-Z])([A-HJ-NP-V])", code)):
        return None
    zone, (band, column, row) = int(match[1]), map(MGRS_LETTERS.index, match.groups()[1:])
    column -= 8 * ((zone - 1) % 3)
    if not (1 <= zone <= 60 and 0 <= column < 8):
        return None
    # Row letters repeat every 2,000 km, so the 8° latitude band selects the repetition.
    band_latitude = 8 * band - 92
    band_north_m = utm.from_latlon(band_latitude, REFERENCE_MERIDIAN_DEG)[1]
    row -= 0 if zone % 2 else 5
    row += MGRS_ROW_COUNT * round((band_north_m / MGRS_SQUARE_M - row) / MGRS_ROW_COUNT)
    return _make_grid_projection(MGRS_SQUARE_M * complex(column + 1, row), zone, band_latitude > 0)


def _read_projector_info(path: Path) -> _ProjectorInfo | None:
    if not path.is_file():
        return None
    try:
        return msgspec.convert(yaml.safe_load(tables.read_text(path)), _ProjectorInfo, strict=False)
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path.name} is not valid ({cause})") from error


def _make_declared_projection(info: _ProjectorInfo) -> Projection:
    if info.projector_type == "MGRS":
        if not (projection := make_mgrs_projection(info.mgrs_grid.replace(" ", "").upper())):
            raise InputError(f"{PROJECTOR_FILE}: mgrs_grid {info.mgrs_grid!r} is not like 54SUE")
        return projection
    if not info.map_origin:
        raise InputError(f"{PROJECTOR_FILE}: {info.projector_type} needs a map_origin")
    origin = complex(info.map_origin.longitude, info.map_origin.latitude)
    if info.projector_type == "LocalCartesianUTM":
        return _make_utm_projection(origin)
    # A tangent plane differs from the unscaled projection by 4 mm at 10 km.
    is_tangent_plane = info.projector_type == "LocalCartesian"
    return _make_transverse_mercator(origin, 1.0 if is_tangent_plane else info.scale_factor)


def _is_georeferenced(point: Geo | None) -> bool:
    return point is not None and abs(point) > NULL_ISLAND_DEG


def _validate_point(point: Geo, tags: Tags) -> Geo:
    if not (abs(point.real) <= 180 and abs(point.imag) <= 90):
        raise ValueError(
            f"node {tags['id']}: lat={point.imag}, lon={point.real} is outside ±90, ±180"
        )
    return point


def _parse_point(tags: Tags) -> Geo | None:
    if not (tags.get("lat") and tags.get("lon")):
        return None
    return _validate_point(complex(float(tags["lon"]), float(tags["lat"])), tags)


def _parse_local_coordinates(tags: Tags) -> complex | None:
    if tags.get("local_x") and tags.get("local_y"):
        return complex(float(tags["local_x"]), float(tags["local_y"]))
    return None


def _convert_from_null_island(point: Geo) -> complex:
    """Return the local coordinates that Lanelet2's UTM projector saved with the origin 0, 0."""
    grid, origin = (utm.from_latlon(x.imag, x.real, REFERENCE_ZONE, "N") for x in (point, 0j))
    return complex(grid[0] - origin[0], grid[1] - origin[1])


def _infer_projection(nodes: Mapping[str, Tags], info: _ProjectorInfo | None) -> Projection | None:
    """Return the projection that the files give, or None if they are not georeferenced."""
    if info and (info.projector_type == "MGRS" or _has_origin(info)):
        return _make_declared_projection(info)
    for tags in nodes.values():
        point, local = _parse_point(tags), _parse_local_coordinates(tags)
        if point and _is_georeferenced(point) and local is not None:
            return _make_utm_projection(point, local)
    codes = dict.fromkeys(tags.get("mgrs_code", "")[:5] for tags in nodes.values())
    return next(filter(None, map(make_mgrs_projection, codes)), None)


def _has_origin(info: _ProjectorInfo) -> bool:
    """Simulators declare 0°N 0°E. A missing origin counts, so that it is reported."""
    origin = info.map_origin
    return not origin or _is_georeferenced(complex(origin.longitude, origin.latitude))


def locate_nodes(nodes: Mapping[str, Tags], path: Path, origin: Geo | None) -> dict[str, Geo]:
    """Return each node's position. `origin` is used only if the map has no georeference."""
    points = {node_id: _parse_point(tags) for node_id, tags in nodes.items()}
    info = _read_projector_info(path.with_name(PROJECTOR_FILE))
    # With the Local projector, Autoware ignores lat and lon, and editors fill in placeholders.
    is_local = info is not None and info.projector_type.lower() == "local"
    located = {
        node_id: point
        for node_id, point in points.items()
        if point and _is_georeferenced(point)
        if not (is_local and "local_x" in nodes[node_id])
    }
    remaining = [node_id for node_id in nodes if node_id not in located]
    projection = _infer_projection(nodes, info) if remaining and not is_local else None
    if origin is not None and (projection or not remaining):
        log.warning("%s is georeferenced, so --origin is not used for it", path)
    elif origin is not None:
        projection = _make_utm_projection(origin)
    for node_id in remaining:
        local, point = _parse_local_coordinates(nodes[node_id]), points[node_id]
        if local is None and (point is None or len(remaining) < len(nodes)):
            raise InputError(f"node {node_id} has no valid lat and lon, and no local_x and local_y")
        if not projection:
            cause = f"{PROJECTOR_FILE} says Local" if is_local else "it has no valid lat and lon"
            raise InputError(f"{cause}, so its coordinates are local; give --origin LAT LON")
        local = _convert_from_null_island(point or 0j) if local is None else local
        located[node_id] = _validate_point(projection(local), nodes[node_id])
    if len(located) > 1 and len(set(located.values())) == 1:
        raise InputError("all its nodes have the same coordinates")
    return located
