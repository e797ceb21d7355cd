"""Selects the map's roads that the report draws under the route."""

import logging
from collections.abc import Sequence

from tsr_perception.common import geodesy
from tsr_perception.common.errors import InputError
from tsr_perception.common.geodesy import Geo
from tsr_perception.roadmap.storage import RoadMap

log = logging.getLogger(__name__)

MAX_ROAD_COUNT = 20_000
MIN_RADIUS_M, MAX_RADIUS_M = 30.0, 2000.0


def _find_ways(roadmap: RoadMap, route: Sequence[Geo], radius_m: float) -> set[int]:
    """Return the ids of the ways near `route`. Stops once there are over `MAX_ROAD_COUNT`."""
    way_ids, last_centre = set[int](), None
    for point in route:
        if last_centre is None or abs(geodesy.offset(last_centre, point)) >= radius_m / 2:
            last_centre = point
            way_ids.update(roadmap.ways_near(point, radius_m))
            if len(way_ids) > MAX_ROAD_COUNT:
                break
    return way_ids


def read_roads(roadmap: RoadMap, route: Sequence[Geo], radius_m: float) -> list[Sequence[Geo]]:
    """Return the polylines near `route`. `radius_m` is halved until they fit `MAX_ROAD_COUNT`."""
    radius_m = min(radius_m, MAX_RADIUS_M)
    try:
        way_ids = _find_ways(roadmap, route, radius_m)
        while len(way_ids) > MAX_ROAD_COUNT and (radius_m := radius_m / 2) >= MIN_RADIUS_M:
            way_ids = _find_ways(roadmap, route, radius_m)
        return [roadmap.way(way_id)[0].points for way_id in sorted(way_ids)[:MAX_ROAD_COUNT]]
    except InputError as error:  # A damaged part of the map must not cost the finished report.
        log.warning("the report has no roads: %s", error)
        return []
