"""How each kind of limit is told, in the released messages and in `SpeedLimit`."""

import math

import pytest

pytest.importorskip("tsr_msgs", reason="needs the built workspace sourced, as `make test` does")

from std_msgs.msg import Header

from tsr_perception import FrameResult
from tsr_perception.advise.modes import NOMINAL
from tsr_perception.limit.law import CAMERA_FAULT, Limit
from tsr_perception.ros.messages import make
from tsr_perception.topics import contents


@pytest.mark.parametrize(
    ("limit", "in_state", "in_full"),
    [
        (Limit(60, "", "sign"), 60, ("limited", 60, "sign", "")),
        (Limit(50, "", "rule"), 50, ("limited", 50, "rule", "")),
        (Limit(80, "", "sign", "wet"), 80, ("limited", 80, "sign", "wet")),
        (Limit(30, "", "sign", "other"), 30, ("limited", 30, "sign", "other")),
        (Limit(None, "a motorway", "rule"), -1, ("unlimited", -1, "rule", "")),
        (Limit(None, "no sign yet"), -1, ("unknown", -1, "", "")),
        (CAMERA_FAULT, -2, ("unknown", -1, "", "")),
    ],
)
def test_every_message_gives_a_limits_number_whatever_its_condition(limit, in_state, in_full):
    state = make(
        contents.TYPES["state"], contents.guard_state(Header(), NOMINAL, limit, True, 0, 0)
    )
    assert state.speed_limit_kph == in_state
    assert (state.LIMIT_UNKNOWN, state.LIMIT_FAULT) == (contents.NO_NUMBER, contents.LIMIT_FAULT)
    told = make(contents.TYPES["speed_limit"], contents.speed_limit(Header(), limit))
    assert (told.state, told.speed_limit_kph, told.source, told.condition) == in_full
    assert told.reason == limit.reason
    assert (told.ahead_state, told.ahead_speed_limit_kph) == (told.UNKNOWN, told.NO_NUMBER)
    assert math.isnan(told.ahead_distance_m)
    result = FrameResult(
        frame=0,
        source="",
        stamp=0.0,
        latency_ms=0.0,
        signs=[],
        mode="nominal",
        mode_reason="",
        speed_limit_kph=limit.kph,
        limit_state=limit.state,
        limit_condition=limit.condition,
    )
    answer = make(contents.TYPES["signs"], contents.sign_array(Header(), result))
    assert answer.speed_limit_kph == max(in_state, -1)
