"""`arbitrate_limit` on hand-made and random observations."""

import math
import random

import pytest

from tsr_perception import Settings
from tsr_perception.bundle.labels import meaning
from tsr_perception.ego.estimates import Odometry
from tsr_perception.limit.arbiter import arbitrate_limit
from tsr_perception.limit.law import Limit
from tsr_perception.limit.observations import (
    LimitObservations,
    MapObservation,
    RoadLimit,
    SignObservation,
)
from tsr_perception.limit.state import ArbiterState, restore_state
from tsr_perception.track.events import Lost

UNLIMITED = math.inf
STEP_M = 5.0


def build_sign(name, is_trusted=True, passage="steady", plate=None, also_read=()):
    labels = [meaning(f"speed_limit_{x}" if isinstance(x, int) else x) for x in (name, *also_read)]
    plates = frozenset([plate] if plate else [])
    return Lost(
        0, labels[0], is_trusted, False, frozenset(labels), plates, (0, 0), 2, 0, 0, passage, 0
    )


def build_doubtful(name, **kwargs):
    return build_sign(name, is_trusted=False, **kwargs)


def build_glimpse(name):
    return build_sign(name, passage="glimpsed")


def build_road(kph, also_signed=(), condition=None, is_variable=False, **kwargs):
    limit = RoadLimit(kph, condition, frozenset([kph, *also_signed]), is_variable)
    return MapObservation(limit, **kwargs)


class Vehicle:
    """Drives the arbiter in steps of `STEP_M`. Each method returns the limit and the cap."""

    def __init__(self, map_kph=None, **settings):
        self.state, self.settings = ArbiterState(), Settings(**settings)
        self.distance_m, self.track, self.findings = 0.0, 0, []
        self.set_map(map_kph)

    def step(self, **kwargs):
        self.distance_m += STEP_M
        odometry = kwargs.pop("odometry", Odometry(self.distance_m, 10, "speed"))
        observations = LimitObservations(odometry, **{"step_s": 0.5, "road": self.road, **kwargs})
        self.state = arbitrate_limit(self.state, observations, self.settings)
        self.findings += [finding.kind for finding in self.state.findings]
        limit = self.state.limit
        return limit.max_kph if limit.source else None, self.state.cap_kph

    def drive(self, distance_m=60, **kwargs):
        return [self.step(**kwargs) for _ in range(round(distance_m / STEP_M))][-1]

    def set_map(self, kph, distance_m=60, **kwargs):
        self.road = kph and build_road(kph, **kwargs)
        return self.drive(distance_m)

    def turn_onto(self, kph):
        return self.set_map(kph, turn_m=self.distance_m)

    def pass_signs(self, *signs, distance_m=60):
        self.track += 1
        signs = (x if isinstance(x, Lost) else build_sign(x) for x in signs)
        signs = tuple(sign._replace(track=self.track) for sign in signs)
        output = self.step(signs=(SignObservation(signs, self.distance_m + STEP_M),))
        return self.drive(distance_m) if distance_m else output

    def lose_frames(self):
        self.step(is_blind=True)
        return self.drive()

    def restart(self):
        self.state = restore_state(ArbiterState(), self.state.cap.kph, self.state.cap.state)
        self.distance_m = 0.0
        return self.drive()


def start_road_works(map_kph=100, **settings):
    vehicle = Vehicle(map_kph, **settings)
    assert vehicle.pass_signs(60) == (60, 60)
    return vehicle


DISTURBANCES = {
    "frame gap": Vehicle.lose_frames,
    "restart": Vehicle.restart,
    "time": lambda vehicle: vehicle.step(odometry=Odometry(vehicle.distance_m), step_s=1000),
    "doubtful higher sign": lambda vehicle: vehicle.pass_signs(build_doubtful(100)),
    "doubtful end": lambda vehicle: vehicle.pass_signs(build_doubtful("end_all_restrictions")),
    "glimpsed end": lambda vehicle: vehicle.pass_signs(build_glimpse("end_all_restrictions")),
    "end with a plate": lambda x: x.pass_signs(build_sign("end_all_restrictions", plate="other")),
    "conditional sign": lambda vehicle: vehicle.pass_signs(build_sign(80, plate="wet")),
    "contradicted sign": lambda vehicle: vehicle.pass_signs(130),
    "expressway": lambda vehicle: vehicle.pass_signs("end_expressway"),
    "map falls": lambda vehicle: vehicle.set_map(80),
    "map falls to the sign": lambda vehicle: vehicle.set_map(60),
    "map falls below the sign": lambda vehicle: vehicle.set_map(50),
    "tunnel": lambda vehicle: vehicle.set_map(None),
}


@pytest.mark.parametrize("name", DISTURBANCES)
def test_road_works_hold_until_their_end_sign(name):
    vehicle = start_road_works()
    assert DISTURBANCES[name](vehicle)[1] <= 60
    assert vehicle.set_map(100)[1] == vehicle.set_map(120)[1] == 60
    assert vehicle.pass_signs("end_speed_limit_60") == (120, 120)
    assert vehicle.state.cap.rise == "sign"


def test_glimpse_lowers_the_cap_unless_the_map_gives_the_limit():
    assert start_road_works(None).pass_signs(build_glimpse(40)) == (None, 40)
    assert start_road_works(100).pass_signs(build_glimpse(40)) == (None, 40)
    assert Vehicle(100).pass_signs(build_glimpse(40)) == (100, 100)


@pytest.mark.parametrize(
    ("signs", "expected_cap"),
    [
        ([build_doubtful(80, also_read=[30])], 30),
        ([build_doubtful("town_entry")], 50),
        ([build_doubtful("end_motorway")], 50),
        ([70, 80], 70),
        ([120, build_doubtful(130)], 100),
    ],
)
def test_doubt_gives_the_lowest_reading(signs, expected_cap):
    vehicle = Vehicle()
    vehicle.pass_signs(100)
    assert vehicle.pass_signs(*signs) == (None, expected_cap)


@pytest.mark.parametrize(
    ("names", "country", "expected_cap"),
    [
        ([30, "end_speed_limit_30"], "DE", 50),
        ([80, "end_speed_limit_80"], "DE", 80),
        (["motorway", "end_motorway"], "DE", 50),
        (["motorway", "expressway"], "DE", 50),
        ([130, "end_motorway"], "DE", 50),
        ([90, "town_entry"], "FR", 50),
        ([50, "living_street"], "FR", 7),
    ],
)
def test_cap_after_an_end_without_a_map(names, country, expected_cap):
    vehicle = Vehicle(country=country)
    assert [vehicle.pass_signs(name) for name in names][-1] == (None, expected_cap)


def test_map_cannot_prolong_a_motorway():
    assert Vehicle(UNLIMITED).pass_signs("end_motorway") == (None, 50)
    assert Vehicle(100).pass_signs("end_motorway") == (100, 100)


def test_condition_raises_the_limit_but_not_the_cap():
    assert start_road_works(None).pass_signs(build_sign(80, plate="wet")) == (80, 60)
    assert start_road_works(None).pass_signs(build_sign(40, plate="wet")) == (40, 40)
    assert start_road_works(None).pass_signs(100, build_sign(80, plate="wet")) == (80, 80)


@pytest.mark.parametrize(
    ("sign", "expected_kph"),
    [(build_glimpse(30), 30), (build_glimpse(100), None), (build_sign(80, plate="wet"), 80)],
)
def test_cap_before_any_limit_is_only_an_upper_bound(sign, expected_kph):
    vehicle = Vehicle()
    vehicle.pass_signs(sign)
    for _ in range(2):
        assert vehicle.state.cap[:2] == (expected_kph, "unknown")
        vehicle.restart()


def test_map_raises_only_a_limit_that_agrees_with_it():
    vehicle = Vehicle(50)
    assert vehicle.state.cap.rise == "first_map"
    assert vehicle.pass_signs("town_entry") == (50, 50)
    assert (vehicle.set_map(100), vehicle.state.cap.rise) == ((100, 100), "map")
    assert vehicle.set_map(None) == (None, 100)
    assert vehicle.set_map(120) == (None, 100)
    assert vehicle.set_map(70) == (70, 70)


def test_map_rise_waits_for_a_branch_and_for_a_sign_in_view():
    assert Vehicle(50).set_map(100, is_tentative=True) == (50, 50)
    vehicle = Vehicle(50)
    vehicle.road = build_road(100)
    assert vehicle.drive(30, is_sign_ahead=True) == (50, 50)
    assert vehicle.pass_signs(70, distance_m=0) == (70, 70)


def test_sign_before_its_node_waits_for_the_map():
    vehicle = start_road_works(70)
    assert vehicle.pass_signs(100, distance_m=20)[1] == 60
    assert (vehicle.set_map(100), vehicle.findings) == ((100, 100), ["lower"])


def test_contradicted_sign_does_not_return_in_a_tunnel():
    vehicle = Vehicle(30)
    vehicle.pass_signs(80, distance_m=10)
    assert vehicle.set_map(None) == (None, 30)


def test_doubtful_sign_has_no_source_once_the_map_is_lost():
    vehicle = Vehicle(30)
    vehicle.pass_signs(build_doubtful(30))
    assert vehicle.state.limit.source == "sign+map"
    assert vehicle.set_map(None) == (None, 30)


def test_turn_ends_a_sign_but_not_an_unmapped_zone():
    vehicle = start_road_works()
    assert (vehicle.turn_onto(100), vehicle.state.cap.rise) == ((100, 100), "turn")
    vehicle.pass_signs("zone_30")
    assert vehicle.turn_onto(50) == (30, 30)


def test_turn_keeps_a_sign_on_the_new_road():
    vehicle = Vehicle(50)
    turn_m = vehicle.distance_m
    vehicle.pass_signs(30, distance_m=10)
    assert vehicle.set_map(70, turn_m=turn_m) == (30, 30)


def test_reversing_past_a_sign_undoes_its_rise():
    vehicle = start_road_works(None)
    vehicle.pass_signs(100, distance_m=10)
    assert vehicle.step(odometry=Odometry(vehicle.distance_m - 5, -2, "speed")) == (100, 100)
    assert vehicle.step(odometry=Odometry(vehicle.distance_m - 20, -2, "speed")) == (None, 60)


def test_expiry_needs_the_whole_distance_and_the_map():
    vehicle = start_road_works(limit_expiry_m=500)
    vehicle.drive(300)
    vehicle.lose_frames()
    assert vehicle.drive(400) == (None, 60)
    assert (vehicle.drive(100), vehicle.state.cap.rise) == ((100, 100), "expiry")
    assert start_road_works(None, limit_expiry_m=500).drive(1000) == (None, 60)


@pytest.mark.parametrize(
    ("map_kph", "expected_cap"), [(100, (100, "limited")), (None, (None, "unknown"))]
)
def test_reset_starts_a_new_drive(map_kph, expected_cap):
    vehicle = start_road_works(map_kph)
    vehicle.step(is_reset=True)
    assert (vehicle.state.cap[:2], vehicle.state.cap.rise) == (expected_cap, "reset")


def test_restored_cap_bounds_the_map_until_a_sign():
    vehicle = Vehicle(100)
    assert vehicle.restart() == (100, 100)
    assert vehicle.set_map(120) == (None, 100)
    assert vehicle.pass_signs(120) == (120, 120)


def test_road_works_on_a_way_that_is_mapped_too_low_bound_the_next_way():
    vehicle = Vehicle(50)
    assert vehicle.pass_signs(80) == (50, 50)
    vehicle.pass_signs(build_doubtful(100))
    assert vehicle.set_map(100) == (None, 80)


@pytest.mark.parametrize("wrong_kph", [50, 60])
@pytest.mark.parametrize("distance_m", [5, 200])
def test_road_works_hold_beyond_a_wrong_way_that_starts_before_them(wrong_kph, distance_m):
    vehicle = Vehicle(100)
    vehicle.set_map(wrong_kph, distance_m)
    assert vehicle.pass_signs(60) == vehicle.pass_signs(60) == (wrong_kph, wrong_kph)
    assert vehicle.set_map(100)[1] == 60
    assert vehicle.pass_signs("end_speed_limit_60") == (100, 100)


@pytest.mark.parametrize(
    "sign",
    [build_doubtful(100), build_doubtful("end_speed_limit_60"), build_sign(100, plate="wet")],
)
def test_rise_of_the_map_does_not_make_a_sign_evidence_against_road_works(sign):
    vehicle = start_road_works(60)
    vehicle.pass_signs(sign, distance_m=10)
    assert vehicle.set_map(100)[1] == 60


def test_forged_sign_does_not_slip_through_a_short_gap_in_the_map():
    vehicle = Vehicle(50)
    vehicle.road = MapObservation(None)
    assert vehicle.pass_signs(120, distance_m=10) == (None, 50)
    assert vehicle.turn_onto(70) == (70, 70)


def test_map_confirms_a_sign_only_near_it():
    vehicle = start_road_works(None)
    vehicle.drive(100)
    vehicle.set_map(60)
    assert vehicle.set_map(100) == (60, 60)


@pytest.mark.parametrize("sign_kph", [80, 120])
def test_trusted_sign_overrides_a_variable_limit(sign_kph):
    vehicle = Vehicle()
    vehicle.set_map(100, is_variable=True)
    assert (vehicle.pass_signs(sign_kph), vehicle.findings) == ((sign_kph, sign_kph), [])


def test_another_lanes_sign_gives_the_lowest_lanes_limit():
    vehicle = Vehicle()
    vehicle.set_map(80, also_signed=[100])
    assert (vehicle.pass_signs(100), vehicle.findings) == ((80, 80), [])


NUMBERS = (30, 50, 60, 80, 100, 120)
LABELS = (
    *NUMBERS * 2,
    *("end_all_restrictions", "town_entry", "town_exit", "motorway", "end_motorway", "zone_30"),
    *("end_zone_30", "expressway", "end_expressway", "living_street", "end_living_street"),
)


def draw_sign(rng):
    passage = rng.choice(["steady"] * 4 + ["glimpsed", "slow"])
    return build_sign(
        rng.choice(LABELS), rng.random() < 0.6, passage, rng.choice([None] * 4 + ["wet"])
    )


def draw_road(rng, distance_m):
    if rng.random() < 0.3:
        return rng.choice([None, MapObservation(None)])
    return build_road(
        rng.choice([*NUMBERS, UNLIMITED]),
        next_limit=build_road(rng.choice(NUMBERS)).limit,
        next_distance_m=rng.choice([20, 200, 900]),
        is_single_way=rng.random() < 0.5,
        is_tentative=rng.random() < 0.1,
        turn_m=distance_m if rng.random() < 0.1 else None,
    )


@pytest.mark.parametrize("seed", range(20))
def test_cap_rises_only_on_evidence_and_never_exceeds_the_map(seed):
    rng = random.Random(seed)
    vehicle = Vehicle(limit_expiry_m=300, country=rng.choice(["DE", "DE", "FR"]))
    signs, clear_m = [], vehicle.distance_m
    for _ in range(1500):
        before = vehicle.state
        if rng.random() < 0.06:
            vehicle.road = draw_road(rng, vehicle.distance_m)
        is_blind, clear_m = rng.random() < 0.01, clear_m + STEP_M
        if not is_blind and rng.random() < 0.04:
            signs, clear_m = [draw_sign(rng) for _ in range(rng.choice([1, 1, 2]))], 0.0
            limit_kph, cap_kph = vehicle.pass_signs(*signs, distance_m=0)
        else:
            remembered = Limit(rng.choice(NUMBERS), "", "map") if rng.random() < 0.005 else None
            limit_kph, cap_kph = vehicle.step(is_blind=is_blind, remembered=remembered)
        if is_blind:
            signs, clear_m = [], 0.0
        state, road = vehicle.state, vehicle.road
        map_kph = road.limit.kph if road and road.limit else None
        assert cap_kph <= (map_kph or UNLIMITED) or state.cap.state == "unknown"
        assert limit_kph in (None, cap_kph) or state.limit.condition or state.cap.state == "unknown"
        assert bool(state.limit.kph) != bool(state.limit.reason)
        if cap_kph > before.cap_kph:
            assert not is_blind
            assert {
                "sign": any(x.is_trusted and x.is_close and not x.plates for x in signs),
                "map": map_kph
                and before.limit.source
                and before.road_limit
                and before.limit.max_kph == before.road_limit.kph < map_kph,
                "first_map": before.cap.state == "unknown",
                "turn": map_kph and road.turn_m is not None,
                "expiry": map_kph and clear_m >= 300,
            }[state.cap.rise]
