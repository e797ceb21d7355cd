"""Reads the drawings of the German sign catalogue (VzKat): SVG files, named by number."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import resvg_py

from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.common.errors import InputError
from tsr_perception.synthetic.canvas import Canvas

# The first pattern that fits a number gives its label. One that fits `283` also fits `283-10`.
LABELS = {
    r"274-(\d+)": r"speed_limit_\1", r"278-(\d+)": r"end_speed_limit_\1",
    r"274\.1-20": "zone_20", r"274\.1": "zone_30", r"274\.2-20": "end_zone_20",
    r"274\.2": "end_zone_30",
    "101-[12]0": "aircraft", "101-[12]1": "pedestrian_crossing_ahead", "101-[12]2": "cattle",
    "101-[12]3": "riders", "101-[12]4": "amphibians", "101-[12]5": "falling_rocks",
    "101-51": "ice_or_snow", "101-52": "loose_chippings", "101-53": OTHER_SIGN,
    "101-54": "low_clearance_trees", "101-55": "movable_bridge", "101": "general_danger",
    "102": "crossroads", "103-10": "bend_left", "103-20": "bend_right", "105": "double_bend",
    "108": "steep_descent", "110": "steep_ascent", "112": "uneven_road", "114": "slippery_road",
    "117": "side_wind", "120": "road_narrows", "121-10": "road_narrows_right",
    "121-20": "road_narrows_left", "123": "road_works", "124": "queues", "125": "two_way_traffic",
    "131": "traffic_signals", "133": "pedestrians", "136": "children", "138": "cyclists",
    "142": "wild_animals", "151": "level_crossing_ahead", "201": "level_crossing",
    "205": "give_way", "206": "stop", "208": "give_way_to_oncoming", "209-10": "turn_left",
    "209-30": "ahead_only", "209": "turn_right", "211-10": "here_left", "211": "here_right",
    "214-10": "ahead_or_left", "214-30": "left_or_right", "214": "ahead_or_right",
    "215": "roundabout", "220": "one_way", "222-10": "keep_left", "222": "keep_right",
    "224-51": "", "224": "bus_stop", "229": "taxi_rank", "237": "cycle_path", "239": "footpath",
    "240": "shared_path", "241": "segregated_path", r"242\.1": "pedestrian_zone",
    r"242\.2": "end_pedestrian_zone", r"244\.1": "cycle_street", r"244\.2": "end_cycle_street",
    "245": "bus_lane", "250": "no_vehicles", "251": "no_cars", "253": "no_trucks",
    "254": "no_cycles", "255": "no_motorcycles", "259": "no_pedestrians",
    "260": "no_motor_vehicles", "261": "no_dangerous_goods", "262": "weight_limit",
    "263": "axle_load_limit", "264": "width_limit", "265": "height_limit", "266": "length_limit",
    "267": "no_entry", r"270\.1": "low_emission_zone", r"270\.2": "end_low_emission_zone",
    "272": "no_u_turn", "273": "minimum_distance", "276": "no_overtaking",
    "277": "no_overtaking_trucks", "280": "end_no_overtaking", "281": "end_no_overtaking_trucks",
    "282": "end_all_restrictions", "283": "no_stopping", "286": "no_parking",
    r"290\.1": "no_parking_zone", r"290\.2": "end_no_parking_zone",
    "301": "priority_next_junction", "306": "priority_road", "307": "end_priority_road",
    "308": "priority_over_oncoming", "310": "town_entry", "311": "town_exit", "314": "parking",
    "315": "pavement_parking", r"325\.1": "living_street", r"325\.2": "end_living_street",
    r"330\.1": "motorway", r"330\.2": "end_motorway", r"331\.1": "expressway",
    r"331\.2": "end_expressway", "350": "pedestrian_crossing", "357": "dead_end",
    "1004": "plate_distance", "1053-35": "plate_wet", "1040-3[23]": "plate_other",
    "1040-3[0-6]|1042": "plate_times", "1048-1[45]|1049-13|1053-3[37]": "plate_vehicles",
    r"10\d\d": "plate_other",
    r"156|29[3-9]\S*|34[01]|394|61\d": "",  # Road markings, and drawings that hold a known sign.
    r"\d\S*": OTHER_SIGN,
}  # fmt: skip


def label_of(number: str) -> str:
    """Empty for a drawing that is not one sign."""
    for pattern, label in LABELS.items():
        if found := re.fullmatch(rf"(?:{pattern})(?:-\S+)?", number):
            return found.expand(label)
    return ""


def _render(path: Path, size: int) -> Canvas:
    try:
        png = resvg_py.svg_to_bytes(
            svg_path=str(path), width=2 * size, height=2 * size, skip_system_fonts=True
        )
    except ValueError as error:
        raise InputError(f"{path} is no SVG drawing ({error}); replace or remove it") from error
    pixels = np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED))
    left, top, width, height = cv2.boundingRect(pixels[..., 3] // 128)
    if not width:
        raise InputError(f"{path} is blank; replace or remove it")
    face = Canvas(size)
    face.inlay(pixels[top : top + height, left : left + width])
    return face


def list_drawings(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.glob("*.[sS][vV][gG]") if label_of(path.stem))
    if not paths:
        raise InputError(f"{folder} holds no SVG drawing that is named by its number, as 206.svg")
    return paths


def read_drawings(paths: Sequence[Path], size: int) -> dict[str, list[Canvas]]:
    drawings = defaultdict(list)
    for path in paths:
        drawings[label_of(path.stem)].append(_render(path, size))
    return dict(drawings)
