"""A real drive past a 60, on a road that is mapped at 130, with 2 s of frames cut out after it."""

from contextlib import closing
from itertools import groupby, islice

from tests.support.nav2_controllers import apply_dwb_limit, compute_speeds_kph
from tsr_perception import Fix, Speed, open_footage
from tsr_perception.common import geodesy
from tsr_perception.inputs.bag_writer import write_bag
from tsr_perception.roadmap.records import MapLimit, Way
from tsr_perception.roadmap.storage import MapWriter, Source

FIRST_FRAME, END_FRAME, GAP_FRAMES = 226, 303, range(268, 288)  # At 10 Hz. The 60 ends at 257.
FRAME_COUNT = END_FRAME - FIRST_FRAME - len(GAP_FRAMES)
ORIGIN, SPEED_M_S = 10 + 50j, 15.0  # The clip has no GNSS track, so the road is made up.


def write_gap_drive(data_directory, output_directory):
    """Return the paths of the bag and the map."""
    bag_path, map_path = output_directory / "bag", output_directory / "map.db"
    with closing(MapWriter(map_path)) as writer:
        writer.begin_source(Source("a straight road", "osm", "made up for tests"))
        points = [geodesy.moved(ORIGIN, metres) for metres in (0, 3000)]
        writer.add_way(Way(1, (1, 2), points, "primary", False, MapLimit(130), MapLimit(130)))
        writer.commit()
    measurements = []
    for index in range(FIRST_FRAME - 20, END_FRAME):
        point = geodesy.moved(ORIGIN, SPEED_M_S * index / 10 - 2j)
        measurements += [Fix(index / 10, point.imag, point.real), Speed(index / 10, SPEED_M_S)]
    footage = enumerate(open_footage(data_directory / "drives/de_country_road.mp4"))
    frames = [x for index, x in islice(footage, FIRST_FRAME, None) if index not in GAP_FRAMES]
    items = sorted([*measurements, *frames], key=lambda item: item.stamp)
    assert write_bag(items, bag_path, "/camera/image_raw", False) == FRAME_COUNT
    return bag_path, map_path


def list_dwb_speeds(messages, top_speed_kph):
    """Return the distinct consecutive speeds of a DWB controller that receives `messages`."""
    limits_m_s = [message.speed_limit for message in messages]
    return [x for x, _ in groupby(compute_speeds_kph(apply_dwb_limit, limits_m_s, top_speed_kph))]
