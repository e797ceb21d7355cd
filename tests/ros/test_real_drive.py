"""A real German drive, from a bag, through the real node."""

import json
from itertools import islice

import pytest

pytest.importorskip("tsr_msgs", reason="needs the built workspace sourced, as `make test` does")

from tsr_msgs.msg import GuardState, SpeedLimit, TrafficSignArray

from tsr_perception import open_footage
from tsr_perception.inputs.bag_writer import write_bag

CLIP, FRAMES = "de_country_road.mp4", 100  # Its last 10 s, in which a 60 is passed.


def test_a_real_drive_ends_with_the_right_limit_and_no_false_alarm(ros, data, tmp_path):
    if not (clip := data / "drives" / CLIP).exists():
        pytest.skip(f"needs {clip}")
    truths = json.loads(clip.with_name("truth.json").read_text())
    (truth,) = (item for item in truths if item["clip"] == CLIP)
    frames = islice(open_footage(clip), truth["frames"] - FRAMES, None)
    assert write_bag(frames, tmp_path / "bag", "/camera/image_raw", False) == FRAMES
    answers = ros.listen(TrafficSignArray, "/sign_guard/signs")
    states = ros.listen(GuardState, "/sign_guard/state")
    limits = ros.listen(SpeedLimit, "/sign_guard/speed_limit")
    # On the bag's clock, which waits for each answer, a busy machine changes nothing.
    guard = ros.start_guard(use_sim_time=True)
    ros.wait_until(lambda: states and limits)  # The node has discovered us.
    options = ("--node", "/sign_guard", "--clock", "--rate", 5, "--delay", 1)
    player = ros.start("sign-guard", "play", tmp_path / "bag", *options)
    for frame in range(FRAMES):
        ros.wait_until(lambda frame=frame: len(answers) > frame)
    ros.wait_until(lambda: player.poll() is not None and states[-1].frames_received >= FRAMES)
    assert (player.returncode, ros.interrupt(guard), states[-1].frames_rejected) == (0, 0, 0)

    assert truth["limits"][-1]["kph"] == 60
    assert [heard[-1].speed_limit_kph for heard in (answers, states, limits)] == [60] * 3
    assert (limits[-1].state, limits[-1].source, limits[-1].condition) == ("limited", "sign", "")
    # The truth lists only signed limits, but the car leaves a town just before the 60.
    assert {(x.speed_limit_kph, x.source) for x in limits} <= {
        (-1, ""),
        (100, "rule"),
        (60, "sign"),
    }
    assert [(x.frame, x.mode, x.mode_reason) for x in answers if x.mode != "nominal"] == []
    assert {state.mode for state in states} <= {"starting", "nominal"}
