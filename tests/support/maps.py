"""Small maps and receivers, in metres east and north (as complex numbers) of one place."""

from contextlib import closing
from itertools import count, pairwise

from tsr_perception import Fix, Speed
from tsr_perception.common import geodesy
from tsr_perception.roadmap.build import build_map
from tsr_perception.roadmap.storage import open_map

ORIGIN = 8.4 + 49j


def degrees(place):
    point = geodesy.moved(ORIGIN, place)
    return point.imag, point.real


def _tags(tags):
    return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())


def write_osm(path, ways, nodes=None, first_id=1, step=1, version=1):
    """`ways`: each its places and its tags. Ways are joined at equal places."""
    ids, numbers = {}, count(first_id, step)
    for places, _ in ways:
        ids |= {place: next(numbers) for place in places if place not in ids}
    lines = [
        '<node id="{}" lat="{}" lon="{}">'.format(number, *degrees(place))
        + f"{_tags((nodes or {}).get(place, {}))}</node>"
        for place, number in ids.items()
    ]
    for number, (places, tags) in zip(count(first_id, step), ways):
        members = "".join(f'<nd ref="{ids[place]}"/>' for place in places)
        tagged = _tags({"highway": "primary", **tags})
        lines.append(f'<way id="{number}" version="{version}">{members}{tagged}</way>')
    path.write_text("\n".join(['<osm version="0.6">', *lines, "</osm>"]))
    return path


def make_map(folder, ways, nodes=None):
    build_map([write_osm(folder / "roads.osm", ways, nodes)], folder / "map.db")
    return folder / "map.db"


def read_ways(path, centre=ORIGIN):
    with closing(open_map(path)) as roadmap:
        return [roadmap.way(way_id)[0] for way_id in roadmap.ways_near(centre, 50_000)]


def read_signs(path):
    with closing(open_map(path)) as roadmap:
        return list(roadmap.signs_near(ORIGIN, 50_000).values())


def straight(*stretches):
    """A road to the east. Each stretch is where it starts, and its limit or its tags."""
    return [
        ([start, end], tags if isinstance(tags, dict) else {"maxspeed": tags})
        for (start, tags), (end, _) in pairwise([*stretches, (3000, None)])
    ]


def receiver(place=lambda metres: metres - 2j, works=lambda metres: True, has_speed=True):
    """Sensors for `roads.drive`, with a fix each second."""

    def sensors(time, metres, speed):
        if has_speed:
            yield Speed(time, speed)
        if time % 1 == 0 and works(metres):
            yield Fix(time, *degrees(place(metres)))

    return sensors
