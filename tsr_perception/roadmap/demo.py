"""The map and the GNSS track that go with the demo's drive."""

from contextlib import closing
from pathlib import Path

from tsr_perception.common import geodesy
from tsr_perception.common.files import atomic_output, head, write_text
from tsr_perception.roadmap.records import MapLimit, Way
from tsr_perception.roadmap.storage import MapWriter, Source, is_map, open_map
from tsr_perception.settings import DEFAULT_FPS
from tsr_perception.synthetic.demo_drive import FRAMES, METRES_A_FRAME

START = 10 + 50j  # The road is made up, and runs east from here.
SOURCE = Source("the demo's road", "osm", "made up for the demo")
STRETCHES = ((-100, 26, 70), (26, 70, 50), (70, 1000, 30))  # From, to, km/h.
HEADER = "time,latitude,longitude,speed,The track of Sign Guard's demo\n"


def is_demo_map(path: Path) -> bool:
    if not is_map(path):
        return False
    with closing(open_map(path)) as roadmap:
        return list(roadmap.sources().values()) == [SOURCE]


def is_demo_track(path: Path) -> bool:
    return head(path).startswith(HEADER.encode())


def write_map(path: Path) -> None:
    with atomic_output(path) as draft, closing(MapWriter(draft)) as writer:
        writer.begin_source(SOURCE)
        for number, (*ends, kph) in enumerate(STRETCHES, 1):
            points, limit = [geodesy.moved(START, metres) for metres in ends], MapLimit(kph)
            writer.add_way(
                Way(number, (number, number + 1), points, "primary", False, limit, limit)
            )
        writer.commit()


def write_track(path: Path) -> None:
    rows = [
        f"{frame / DEFAULT_FPS},{point.imag:.7f},{point.real:.7f},{METRES_A_FRAME * DEFAULT_FPS}\n"
        for frame in range(0, FRAMES + 1, 15)
        for point in [geodesy.moved(START, frame * METRES_A_FRAME - 2j)]
    ]
    write_text(path, HEADER + "".join(rows))
