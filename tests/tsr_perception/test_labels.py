import msgspec
import pytest

from tsr_perception.bundle.labels import Label, meaning


@pytest.mark.parametrize(
    "wanted",
    [
        ("speed_limit_130", 130, False, True, None, None),
        ("end_speed_limit_80", None, True, True, None, None),
        ("end_all_restrictions", None, True, True, None, None),
        ("zone_30", 30, False, True, "zone", None),
        ("end_zone_20", None, True, True, "zone", None),
        ("town_entry", None, False, True, "town", None),
        ("town_exit", None, True, True, "town", None),
        ("motorway", None, False, True, "motorway", None),
        ("end_expressway", None, True, True, "expressway", None),
        ("living_street", None, False, True, "living_street", None),
        ("end_cycle_street", None, True, True, "cycle_street", None),
        ("plate_wet", None, False, False, None, "wet"),
        ("stop", None, False, True, None, None),
        *((name, None, False, False, None, None) for name in ("zone", "speed_limit_0", "parking")),
        ("end_no_overtaking", None, False, False, None, None),
    ],
    ids=lambda wanted: wanted[0],
)
def test_a_name_gives_a_label_its_meaning(wanted):
    assert msgspec.structs.astuple(meaning(wanted[0])) == wanted


def test_the_end_of_a_limit_is_critical_in_older_bundles_too():
    stored = {"name": "x", "limit_kph": None, "ends_limit": True, "safety_critical": False}
    assert msgspec.convert(stored, Label).safety_critical
