"""Cameras that are mounted turned, signs in space, and settings that change on the way."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pictures import save, scene
from tsr_perception import InputError, Pipeline, RawFrame
from tsr_perception.advise.frame_timing import FrameTiming
from tsr_perception.inputs.camera_model import Pinhole
from tsr_perception.inputs.messages import split_rotations
from tsr_perception.report.overlay import annotate
from tsr_perception.settings import ROTATIONS
from tsr_perception.stages import placement

UPRIGHT = scene(("stop", 450, 80, 60), size=(640, 360))


@given(st.sampled_from(ROTATIONS), st.integers(0, 20), st.integers(0, 10), st.integers(1, 9))
def test_a_box_turns_with_its_picture(rotation, left, top, side):
    picture = np.zeros((20, 40))
    picture[top : top + side, left : left + 2 * side] = 1
    turned = np.rot90(picture, -rotation // 90)
    box = placement.turned_box((left, top, left + 2 * side, top + side), 40, 20, rotation)
    assert turned[box[1] : box[3], box[0] : box[2]].sum() == 2 * side**2 == turned.sum()


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_a_turned_camera_gives_the_same_sign_in_its_own_pixels(stills, rotation):
    def seen(rotation):
        frame = RawFrame.from_bgr(np.rot90(UPRIGHT, rotation // 90))
        lens = Pinhole(600 / frame.width, 600 / frame.height, 0.5, 0.5)
        frame = replace(frame, rotation=rotation, pinhole=lens)
        return frame, stills.process(frame)

    (frame, result), (_, plain) = seen(rotation), seen(0)
    (sign,), (wanted,) = result.signs, plain.signs
    assert (sign.label, sign.verdict) == ("stop", "trusted")
    assert placement.turned_box(sign.box, frame.width, frame.height, rotation) == wanted.box
    bearing, range_m = placement.bearing_and_range(sign, rotation)
    assert (bearing, range_m) == pytest.approx(placement.bearing_and_range(wanted, 0), rel=0.01)
    assert bearing < 0
    assert sign.position_m[2] == pytest.approx(600 * 0.9 / 60, rel=0.1)
    assert annotate(frame, result).shape == UPRIGHT.shape


def test_the_command_takes_a_rotation(cli, tmp_path):
    image = save(tmp_path / "a.png", np.rot90(UPRIGHT, 2).copy())
    (sign,) = json.loads(cli("run", image, "--rotation", 180, "--report", tmp_path / "a.html")[1])[
        "signs"
    ]
    assert (sign["label"], sign["verdict"], sign["position_m"]) == ("stop", "trusted", None)


def test_rotations_are_one_for_all_cameras_or_one_each():
    assert [split_rotations(text, 2) for text in ("90", "[0, 180]")] == [[90, 90], [0, 180]]
    for text in ("45", "0,0,0", ""):
        with pytest.raises(InputError, match="one for each camera"):
            split_rotations(text, 2)


def test_a_region_changes_at_once_and_a_bad_one_changes_nothing():
    pipeline = Pipeline(device="cpu")
    track = pipeline.process(UPRIGHT).signs[0].track
    for bad in ({"region": (0.5, 0, 0.4, 1), "confirm_frames": 9}, {"threads": 1}):
        with pytest.raises(InputError):
            pipeline.change(**bad)
    pipeline.change(region=[0.5, 0, 1, 1], confirm_frames=2)
    assert [(x.track, x.verdict) for x in pipeline.process(UPRIGHT).signs] == [(track, "trusted")]
    pipeline.change(region=[0, 0, 0.5, 1])
    assert pipeline.process(UPRIGHT).signs == []


@given(st.sets(st.integers(10, 90), max_size=30), st.integers(0, 99))
def test_dropped_frames_are_counted_from_the_stamps(lost, seed):
    timing, rng = FrameTiming(), np.random.default_rng(seed)
    for frame in sorted(set(range(100)) - lost):
        timing.add(frame / 30 + rng.uniform(0, 0.001), 0.02, 5)
    assert (timing.dropped, timing.median_age_ms) == (len(lost), 25)


def test_stamps_of_another_clock_have_no_age():
    timing = FrameTiming()
    timing.add(1, 1e9, 5)
    assert timing.median_age_ms is None
