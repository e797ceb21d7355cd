"""OpenStreetMap's speed and sign tags."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsr_perception.bundle.labels import meaning
from tsr_perception.roadmap.records import MapLimit
from tsr_perception.roadmap.sources import maxspeed
from tsr_perception.roadmap.sources.sign_tags import SIGN_KEYS, TaggedSign, parse_signs


def parse_tags(text):
    return dict(item.split("=") for item in text.split(" & "))


@pytest.mark.parametrize(
    ("tags", "forward", "backward"),
    [
        ({"maxspeed": "50"}, (50,), (50,)),
        ({"maxspeed": "50", "maxspeed:backward": "70 km/h"}, (50,), (70,)),
        ({"maxspeed:forward": "30 mph"}, (48, None, (30,)), None),
        ({"maxspeed": "none"}, (None,), (None,)),
        ({"maxspeed": "DE:motorway"}, (None,), (None,)),
        ({"maxspeed": "DE:urban", "maxspeed:forward": "DE:walk"}, (7,), (50,)),
        ({"source:maxspeed": "DE:zone:30"}, (30,), (30,)),
        ({"zone:maxspeed": "DE:20"}, (20,), (20,)),
        ({"maxspeed:type": "DE:rural", "source:maxspeed": "sign"}, (100,), (100,)),
        ({"highway": "living_street"}, (7,), (7,)),
        ({"maxspeed": "signals", "source:maxspeed": "DE:motorway"}, None, None),
        ({"maxspeed": "FR:rural"}, None, None),
        ({"maxspeed": "50;30"}, None, None),
        ({"maxspeed": "500"}, None, None),
        ({"highway": "motorway"}, None, None),
        ({"maxspeed:conditional": "30 @ wet"}, None, None),
        (
            {
                "maxspeed": "50",
                "maxspeed:forward:conditional": "30 @ (Mo-Fr 07:00-18:00; Sa 08:00-12:00)",
            },
            (30, "times", (50,)),
            (50,),
        ),
        (
            {"maxspeed": "none", "maxspeed:conditional": "60 @ (weight>7.5); 100 @ wet"},
            *[(100, "wet", (None,))] * 2,
        ),
        (
            {"maxspeed": "100", "maxspeed:conditional": "130 @ 19:00-06:00"},
            *[(100, None, (130,))] * 2,
        ),
        ({"maxspeed": "100", "maxspeed:motorcar:backward": "80"}, (100,), (80,)),
        ({"source:maxspeed:forward": "DE:rural", "zone:traffic": "none"}, (100,), None),
        ({"maxspeed": "70", "maxspeed:lanes:forward": "|50"}, (50, None, (70,)), (70,)),
    ],
)
def test_speed_tags_give_each_directions_limit(tags, forward, backward):
    tags = {"highway": "primary", **tags}
    limits = [maxspeed.find_limit(tags, direction, "DE") for direction in maxspeed.DIRECTIONS]
    assert limits == [limit and MapLimit(*limit) for limit in (forward, backward)]


LIMIT_CASES = {
    "highway=living_street & source:maxspeed=DE:urban": MapLimit(7),
    "highway=living_street & maxspeed=DE:urban": MapLimit(7),
    "highway=living_street & maxspeed=20": MapLimit(20),
    "zone:maxspeed=DE:30 & source:maxspeed=DE:urban": MapLimit(30),
    "maxspeed:type=DE:urban & source:maxspeed=DE:zone20": MapLimit(20),
    "cyclestreet=yes & zone:traffic=DE:urban": MapLimit(30),
    "source:maxspeed=DE:zone & zone:traffic=DE:urban": None,
    "source:maxspeed=survey 10:30": None,
    "source:maxspeed=10:30": None,
    "source:maxspeed=mapillary:80 & zone:traffic=DE:urban": MapLimit(50),
    "source:maxspeed=survey;DE:urban": MapLimit(50),
    "maxspeed=none & highway=residential": None,
    "maxspeed=DE:motorway & highway=service": None,
    "maxspeed=none & highway=trunk": MapLimit(None),
    "maxspeed=1": None,
    "maxspeed=60 & maxspeed:motorcar=100 & maxspeed:hgv=40": MapLimit(100),
    "maxspeed=60 & maxspeed:motorcar:conditional=40 @ wet": MapLimit(40, "wet", (60,)),
    "maxspeed:lanes=none|120|100": MapLimit(100, None, (None, 120)),
    "maxspeed:lanes=|80": None,
    "maxspeed=120 & maxspeed:variable=peak_traffic": MapLimit(120, is_variable=True),
    "maxspeed=120 & source:maxspeed=signals": MapLimit(120, is_variable=True),
    "maxspeed=120 & maxspeed:variable=no": MapLimit(120),
    "maxspeed=80 & highway=construction": MapLimit(80, is_variable=True),
    "maxspeed=none & highway=construction": None,
    "zone:traffic=DE:rural": MapLimit(100),
    "zone:traffic=DE:rural & source:maxspeed=sign": None,
    "zone:traffic=DE:urban & highway=motorway": None,
    "zone:traffic=DE:motorway & highway=motorway": None,
    "maxspeed=DE:rural & oneway=yes": None,
    "source:maxspeed=DE:rural & dual_carriageway=yes": None,
    "source:maxspeed=DE:rural & lanes=4": None,
    "source:maxspeed=DE:rural & lanes=4 & lanes:forward=3 & lanes:backward=1": MapLimit(100),
    "source:maxspeed=DE:rural & lanes=3": MapLimit(100),
    "source:maxspeed=DE:rural & junction=roundabout": MapLimit(100),
    "source:maxspeed=DE:rural & oneway=yes & maxspeed=100": MapLimit(100),
}


@pytest.mark.parametrize(("text", "expected"), LIMIT_CASES.items(), ids=LIMIT_CASES)
def test_combined_tags_give_the_limit_for_a_car(text, expected):
    tags = {"highway": "primary", **parse_tags(text)}
    tags = {key: value for key, value in tags.items() if maxspeed.KEY_PATTERN.fullmatch(key)}
    assert maxspeed.find_limit(tags, "forward", "DE") == expected


KEYS = sorted({key for text in LIMIT_CASES for key in parse_tags(text)} | {*SIGN_KEYS, "direction"})
WORDS = [*"0159.:;,|@()[] -", "DE:", "zone", "mph", "none", "wet", "rural", "274", "\u0663"]
TAGS = st.dictionaries(st.sampled_from(KEYS), st.lists(st.sampled_from(WORDS)).map("".join))


@given(TAGS | st.dictionaries(st.sampled_from(KEYS), st.text()))
def test_any_tags_give_a_valid_limit_and_valid_signs(tags):
    limit = maxspeed.find_limit(tags, "forward", "DE")
    assert limit is None or limit.kph is None or 5 <= limit.kph <= min(200, limit.highest_kph)
    assert all(meaning(sign.label).safety_critical for sign in parse_signs(tags))


@given(st.permutations(["DE:urban", "DE:zone30", "DE:rural"]))
def test_the_narrowest_rule_wins_under_any_key(values):
    tags = dict(zip(maxspeed.SOURCE_KEYS, values, strict=True))
    assert maxspeed.find_limit(tags, "forward", "DE") == MapLimit(30)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("traffic_sign:forward=DE:274-70", [("speed_limit_70", "forward")]),
        ("traffic_sign:backward=DE:274[30]", [("speed_limit_30", "backward")]),
        ("traffic_sign=DE:274 & maxspeed=80 & direction=270", [("speed_limit_80", "270")]),
        ("traffic_sign=DE:274-55 & traffic_sign:direction=both", [("speed_limit_50", "both")]),
        ("traffic_sign=maxspeed & maxspeed:forward=60", [("speed_limit_60", "forward")]),
        ('traffic_sign=DE:101,1006-31,"a;274-10",274-50', [("speed_limit_50", "")]),
        (
            "traffic_sign=DE:274-120;DE:274-100,1053-35;274-60,1010-51",
            [("speed_limit_120", ""), ("speed_limit_100", "", "wet")],
        ),
        ("traffic_sign=DE:274[30],1040-30[7-17]", [("speed_limit_30", "", "times")]),
        (
            "traffic_sign:forward=DE:274.1-20 & traffic_sign:backward=DE:274.2",
            [("zone_20", "forward"), ("end_zone_30", "backward")],
        ),
        (
            "highway=give_way & traffic_sign:forward=DE:205;278[70]",
            [("give_way", "forward"), ("end_speed_limit_70", "forward")],
        ),
        ("highway=stop & traffic_sign:backward=FR:AB4", [("stop", "backward")]),
        ("traffic_sign=DE:274-80,1004-31", []),
        ("traffic_sign=DE:274", []),
        ("traffic_sign=FI:274-50", []),
    ],
)
def test_sign_tags_give_labels_directions_and_conditions(text, expected):
    assert parse_signs(parse_tags(text)) == [TaggedSign(*sign) for sign in expected]
