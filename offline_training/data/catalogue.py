"""The catalogue of German sign classes: their labels, groups and shapes."""

import math
from collections.abc import Sequence

from tsr_perception.bundle.labels import OTHER_SIGN

GTSRB_LABELS = (
    "speed_limit_20", "speed_limit_30", "speed_limit_50", "speed_limit_60", "speed_limit_70",
    "speed_limit_80", "end_speed_limit_80", "speed_limit_100", "speed_limit_120", "no_overtaking",
    "no_overtaking_trucks", "priority_next_junction", "priority_road", "give_way", "stop",
    "no_vehicles", "no_trucks", "no_entry", "general_danger", "bend_left", "bend_right",
    "double_bend", "uneven_road", "slippery_road", "road_narrows_right", "road_works",
    "traffic_signals", "pedestrians", "children", "cyclists", "ice_or_snow", "wild_animals",
    "end_all_restrictions", "turn_right", "turn_left", "ahead_only", "ahead_or_right",
    "ahead_or_left", "keep_right", "keep_left", "roundabout", "end_no_overtaking",
    "end_no_overtaking_trucks",
)  # fmt: skip

LIMITS_KPH = (5, *range(10, 131, 10))
LIMIT_LABELS = tuple(f"{end}speed_limit_{kph}" for end in ("", "end_") for kph in LIMITS_KPH)
ADDED_LABELS = tuple(label for label in LIMIT_LABELS if label not in GTSRB_LABELS)

ZONE_LABELS = tuple(f"{end}zone_{kph}" for end in ("", "end_") for kph in (10, 20, 30))
PLATE_LABELS = ("plate_vehicles", "plate_times", "plate_wet", "plate_distance", "plate_other")
_DANGER_LABELS = (
    "crossroads", "level_crossing_ahead", "pedestrian_crossing_ahead", "aircraft", "cattle",
    "riders", "amphibians", "falling_rocks", "loose_chippings", "low_clearance_trees",
    "movable_bridge", "steep_descent", "steep_ascent", "side_wind", "road_narrows",
    "road_narrows_left", "queues", "two_way_traffic",
)  # fmt: skip
# What GTSIGN-220 and the catalogue's drawings add. Ids are public, so only ever append.
ROAD_LABELS = (
    *ZONE_LABELS, "town_entry", "town_exit", "motorway", "end_motorway", "expressway",
    "end_expressway", "living_street", "end_living_street", "cycle_street", "end_cycle_street",
    *PLATE_LABELS, *_DANGER_LABELS,
    "give_way_to_oncoming", "priority_over_oncoming", "end_priority_road", "level_crossing",
    "pedestrian_crossing", "one_way", "no_u_turn",
    "weight_limit", "axle_load_limit", "width_limit", "height_limit", "length_limit",
    "minimum_distance", "no_stopping", "no_parking", "no_cars", "no_cycles", "no_motorcycles",
    "no_pedestrians", "no_motor_vehicles", "no_dangerous_goods", "no_overtaking_cycles",
    "low_emission_zone", "end_low_emission_zone", "no_parking_zone", "end_no_parking_zone",
    "pedestrian_zone", "end_pedestrian_zone",
    "here_right", "here_left", "left_or_right", "cycle_path", "footpath", "shared_path",
    "segregated_path", "bus_lane", "bus_stop", "taxi_rank", "parking", "pavement_parking",
    "dead_end", OTHER_SIGN,
)  # fmt: skip

GERMAN_LABELS = (*GTSRB_LABELS, *ADDED_LABELS, *ROAD_LABELS)

GTSDB_GROUPS = {
    "prohibitory": (*range(6), *range(7, 11), 15, 16),
    "danger": (11, *range(18, 32)),
    "mandatory": tuple(range(33, 41)),
}

TRIANGLE_LABELS = (
    "give_way", *(GTSRB_LABELS[index] for index in GTSDB_GROUPS["danger"]), *_DANGER_LABELS,
)  # fmt: skip

_SYMMETRIC = (
    "priority_next_junction", "priority_road", "give_way", "no_vehicles", "no_entry",
    "general_danger", "uneven_road", "traffic_signals", "ice_or_snow", "ahead_only", "crossroads",
    "road_narrows", "no_stopping", "left_or_right", "level_crossing", "pedestrian_crossing",
    "expressway", "motorway", "dead_end", "bus_stop",
)  # fmt: skip
_MIRROR_PAIRS = {
    "bend_left": "bend_right",
    "turn_left": "turn_right",
    "ahead_or_left": "ahead_or_right",
    "keep_left": "keep_right",
    "here_left": "here_right",
    "road_narrows_left": "road_narrows_right",
}
# What a sign becomes in a mirror, where that is a sign too.
MIRRORED = {
    **{label: label for label in _SYMMETRIC},
    **_MIRROR_PAIRS,
    **{right: left for left, right in _MIRROR_PAIRS.items()},
}


def trustable(labels: Sequence[str]) -> int:
    """How many of a bundle's labels, from the first, an attacker could get trusted."""
    return len(labels) - (labels[-1] == OTHER_SIGN)


def face_share(label: str) -> float:
    """How much of its box a sign fills: half for a triangle or a diamond, else a disc's share."""
    return 0.5 if label in ("priority_road", *TRIANGLE_LABELS) else math.pi / 4
