"""Dead, late and optional cameras, through the public pipeline."""

import numpy as np
import pytest

from tests.support.pictures import encode, scene
from tests.support.roads import changes, made_up_pipeline
from tsr_perception import InputError, RawFrame, Settings
from tsr_perception.advise.frame_checks import BLANK, FROZEN, HeaderChecker, ImageChecker
from tsr_perception.advise.modes import NOMINAL
from tsr_perception.limit.law import CAMERA_FAULT

FRAME = RawFrame.from_bgr(scene(size=(64, 64)))


def start_pipeline(camera_count=1, **settings):
    pipeline = made_up_pipeline(**settings)
    pipeline.restart(100, camera_count)
    return pipeline


def test_camera_without_usable_frames_times_out():
    pipeline = start_pipeline()
    assert pipeline.get_status(103).advice.mode == "starting"
    pipeline.process(FRAME, 104, now=104)
    assert pipeline.get_status(104.9).advice == NOMINAL
    status = pipeline.get_status(105.1)
    assert status.advice == ("camera_silent", "the camera is silent")
    assert (status.advice.mode, status.limit) == ("minimal_risk", CAMERA_FAULT)
    pipeline.get_health(0).reject_frame("too short", 105.2)
    assert "too short" in pipeline.get_status(105.3).advice.reason
    assert pipeline.get_status(50).advice == NOMINAL  # A clock jump restarts the timeout.


def test_timeout_is_held_for_mode_hold_s_only_once():
    pipeline = start_pipeline(mode_hold_s=1)
    times = [100.5, *np.arange(103, 106, 0.1)]
    modes = [pipeline.process(FRAME, now, now=now).mode for now in times]
    assert changes(modes) == ["nominal", "minimal_risk", "nominal"]
    assert modes.count("minimal_risk") in (10, 11)


def test_start_timeout_and_blank_levels_are_configurable():
    pipeline = start_pipeline(camera_start_s=30, blank_levels=40, dead_picture_s=2)
    modes = [pipeline.get_status(now).advice.mode for now in (129, 131)]
    assert modes == ["starting", "minimal_risk"]
    for now, noise in enumerate(np.random.default_rng(0).integers(0, 40, (4, 64, 64, 3), np.uint8)):
        result = pipeline.process(noise, 140 + now, now=140 + now)
    assert result.mode_cause == "camera_blank"


@pytest.mark.parametrize("is_live", [True, False])
def test_frozen_camera_sets_mode_and_limit(is_live):
    pipeline = made_up_pipeline(dead_picture_s=0.5)
    for stamp in np.arange(1, 2, 0.25):
        result = pipeline.process(FRAME, stamp, now=stamp if is_live else None)
    assert (result.mode, result.mode_cause) == ("minimal_risk", "camera_frozen")
    assert pipeline.get_status(1.75).limit == CAMERA_FAULT


def test_identical_stills_are_no_fault():
    pipeline = made_up_pipeline(dead_picture_s=0.1, stills=True)
    assert {pipeline.process(FRAME).mode for _ in range(9)} == {"nominal"}


@pytest.mark.parametrize(
    ("optional", "expected_mode"), [("", "minimal_risk"), ([1], "nominal"), ("1, 2", "nominal")]
)
def test_optional_camera_is_reported_but_changes_no_mode(optional, expected_mode):
    pipeline = start_pipeline(2, optional_cameras=optional)
    pipeline.process(FRAME, 100, camera=1, now=100)
    for now in (100, 100.8, 101.6):
        pipeline.process(FRAME, now, now=now)
    assert pipeline.get_status(101.6).advice.mode == expected_mode
    assert pipeline.get_health(1).get_advice(101.6).cause == "camera_silent"


@pytest.mark.parametrize("optional", ["0", [1, 0], "left", "-1"])
def test_invalid_optional_cameras_are_rejected(optional):
    with pytest.raises(InputError, match="optional_cameras"):
        made_up_pipeline(optional_cameras=optional)


def collect_causes(pipeline, get_stamp):
    times = np.arange(100, 106, 0.25)
    return changes(pipeline.process(FRAME, get_stamp(now), now=now).mode_cause for now in times)


def test_old_frames_are_never_nominal():
    pipeline = start_pipeline()
    assert collect_causes(pipeline, lambda now: now - 3) == ["late_frame", "camera_stale"]
    assert pipeline.get_status(105.75).limit == CAMERA_FAULT


def test_single_old_frame_only_degrades():
    causes = collect_causes(start_pipeline(), lambda now: now - 3 * (now == 102))
    assert causes == ["", "late_frame", ""]


@pytest.mark.parametrize(
    "get_stamp", [lambda now: now - 0.3, lambda now: now - 99, lambda now: now + 1e9, lambda _: 100]
)
def test_fresh_or_foreign_clock_stamps_are_not_stale(get_stamp):
    assert collect_causes(start_pipeline(), get_stamp) == [""]


@pytest.mark.parametrize(
    ("encoding", "bits"),
    [(name, 8) for name in ("bgr8", "yuyv", "nv12", "bayer_rggb8")]
    + [(name, bits) for name in ("mono16", "bayer_rggb16") for bits in (10, 12, 16)],
)
def test_frozen_and_black_images_are_faults_but_a_dark_road_is_not(encoding, bits):
    rng, road = np.random.default_rng(0), scene(("stop", 300, 80, 50))

    def add_noise(image):
        return (image + rng.integers(0, 4, image.shape)).astype(np.uint8)

    def check_images(images):
        checker = ImageChecker(Settings())
        frames = (encode(image, encoding, bits=bits) for image in images)
        return [checker.check_image(frame, second) for second, frame in enumerate(frames)]

    assert check_images([road] * 4 + [add_noise(road // 2)]) == [None, None, None, FROZEN, None]
    assert check_images(add_noise(0 * road) for _ in range(3)) == [None, None, BLANK]
    assert not any(check_images(add_noise(road // 6) for _ in range(5)))


def test_repeated_stamps_are_replaced_by_arrival_times():
    checker = HeaderChecker()
    results = [(checker.check_header(FRAME, 0, 70 + n / 4), checker.stamp) for n in range(3)]
    assert [stamp for _, stamp in results] == [0, 0.25, 0.5]
    assert "stay at 0" in results[-1][0]["stamps"]


@pytest.mark.parametrize("cap", [(60, "limited"), (None, "unlimited"), (30, "unknown")])
def test_restored_cap_survives_a_restart_until_the_limit_is_reset(cap):
    pipeline = made_up_pipeline()
    pipeline.restore_speed_cap(*cap)
    pipeline.restart(100)
    result = pipeline.process(FRAME, 100)
    assert (result.speed_cap_kph, result.speed_cap_state, result.speed_cap_rise) == (*cap, None)
    assert pipeline.get_status(200).cap[:2] == cap
    pipeline.reset_limit()
    status = pipeline.get_status(200)
    assert (status.cap.kph, status.cap.state, status.cap.rise) == (None, "unknown", "reset")


@pytest.mark.parametrize("cap", [(None, "limited"), (0, "limited"), (60, "unlimited"), (60, "x")])
def test_inconsistent_cap_is_not_restored(cap):
    with pytest.raises(InputError, match="no speed cap"):
        made_up_pipeline().restore_speed_cap(*cap)
