"""The demo's drive with its map, from a bag, through the real node."""

import pytest

pytest.importorskip("tsr_msgs", reason="needs the built workspace sourced, as `make test` does")

from diagnostic_msgs.msg import DiagnosticArray
from tsr_msgs.msg import MapDisagreement, SpeedLimit

from tests.support.roads import changes
from tsr_perception import RawFrame
from tsr_perception.inputs.bag_writer import write_bag
from tsr_perception.inputs.frames import Frame
from tsr_perception.inputs.gnss_tracks import read_track
from tsr_perception.roadmap import demo
from tsr_perception.synthetic.demo_drive import FORGED, render_drive


def test_the_node_finds_the_fixes_and_keeps_the_maps_limit_against_a_forged_sign(ros, tmp_path):
    demo.write_map(tmp_path / "map.db")
    demo.write_track(tmp_path / "drive.csv")
    pictures = list(enumerate(render_drive()))[::3]
    frames = [Frame(RawFrame.from_bgr(image), n / 30, "", n) for n, image in pictures]
    items = sorted([*read_track(tmp_path / "drive.csv"), *frames], key=lambda item: item.stamp)
    write_bag(items, tmp_path / "bag", "/camera/image_raw", True)
    limits = ros.listen(SpeedLimit, "/sign_guard/speed_limit")
    found = ros.listen(MapDisagreement, "/sign_guard/disagreements")
    reports = ros.listen(DiagnosticArray, "/diagnostics")
    guard = ros.start_guard(use_sim_time=True, map=tmp_path / "map.db")

    def said():
        return [x for report in reports for x in report.status if x.name.endswith("map")]

    ros.wait_until(lambda: limits and said() and said()[-1].message == "there is no fix")
    player = ros.start("sign-guard", "play", tmp_path / "bag", "--node", "/sign_guard", "--clock")
    ros.wait_until(lambda: found)
    ros.wait_until(lambda: player.poll() is not None)
    assert ros.interrupt(guard) == 0
    assert changes(x.speed_limit_kph for x in limits if x.speed_limit_kph > 0)[-2:] == [50, 30]
    assert {x.source for x in limits} == {"", "map", "sign+map"}
    assert (found[0].kind, found[0].camera, found[0].map) == ("higher", FORGED, "speed_limit_30")
    assert bytes(found[0].crop_jpeg).startswith(b"\xff\xd8")
    assert {x.ahead_speed_limit_kph for x in limits if x.speed_limit_kph == 50} <= {30, -1}
    assert any(0 < x.ahead_distance_m < 45 for x in limits)
    assert ("fix_topic", "/fix") in [(x.key, x.value) for x in said()[-1].values]
