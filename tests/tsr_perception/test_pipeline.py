import json
import shutil

import numpy as np
import pytest

from tests.support.parity import assert_same_signs
from tests.support.pictures import crop, encode, scene
from tsr_perception import InputError, Pipeline
from tsr_perception.bundle.storage import DEFAULT_BUNDLE
from tsr_perception.common import geometry

LIMITS = [f"{end}speed_limit_{kph}" for end in ("", "end_") for kph in (5, *range(10, 131, 10))]


def trusted(result):
    return [sign.label for sign in result.signs if sign.verdict == "trusted"]


@pytest.mark.parametrize("width", [16, 24, 48, 100, 128, 150, 250, 400])
def test_a_sign_of_any_size_gets_one_tight_box(stills, width):
    result = stills.process(scene(("speed_limit_50", 301, 42, width), size=(801, 503)))
    assert [sign.label for sign in result.signs if sign.verdict != "unknown"] == ["speed_limit_50"]
    assert trusted(result) or width == 16  # So few pixels may leave a doubt.
    truth = np.array([[301, 42, 301 + width, 42 + width]])
    assert geometry.iou(np.array([result.signs[0].box]), truth) > 0.7


def test_every_limit_and_its_end_is_read(stills):
    assert [result.label for result in stills.classify(map(crop, LIMITS))] == LIMITS


@pytest.mark.parametrize("size", [(1, 1), (63, 700), (700, 5), (2160, 3840)])
def test_a_blank_frame_of_any_shape_has_no_signs(stills, size):
    assert stills.process(np.full((*size, 3), 128, np.uint8)).signs == []


@pytest.mark.parametrize("width", [640, 641, 642, 643])
def test_the_byte_locator_finds_what_the_exact_one_does(stills, exact, width):
    image = scene(("stop", 570, 60, 50), ("no_entry", 100, 150, 200), size=(width, 401))
    assert sorted(trusted(stills.process(image))) == ["no_entry", "stop"]
    assert_same_signs(stills.process(image), exact.process(image), in_8_bits=0.1)


def test_a_camera_buffer_reads_like_the_picture(stills):
    assert trusted(stills.process(encode(scene(("stop", 99, 50, 60)), "nv12", 32))) == ["stop"]


def test_the_region_limits_the_search_and_boxes_stay_in_frame_pixels(stills):
    image = scene(("stop", 60, 60, 50), ("give_way", 480, 200, 50))
    whole = {sign.label: sign.box for sign in stills.process(image).signs}
    (sign,) = Pipeline(stills=True, region=(0.5, 0.25, 1, 1)).process(image).signs
    assert sign.label == "give_way"
    assert geometry.iou(np.array([sign.box]), np.array([whole["give_way"]])) > 0.75


@pytest.mark.parametrize("hidden", [24, 30, 36])
def test_a_sign_that_the_edge_cuts_is_not_misread(stills, hidden):
    image = scene(("speed_limit_130", 100, 60, 80))[:, 100 + hidden :]
    assert set(trusted(stills.process(image))) <= {"speed_limit_130"}


def test_reset_forgets_tracks():
    pipeline, image = Pipeline(), scene(("stop", 60, 60, 50))
    for _ in range(2):
        results = [pipeline.process(image) for _ in range(3)]
        assert [(r.frame, r.signs[0].verdict) for r in results] == list(
            enumerate(["pending", "pending", "trusted"])
        )
        pipeline.reset()


def test_min_score_drops_what_scores_less():
    assert Pipeline(min_score=1).process(scene(("stop", 60, 60, 50))).signs == []


@pytest.mark.parametrize(
    "settings",
    [{"threads": 0}, {"device": "tpu"}, {"min_score": 2}, {"region": (1, 0, 0, 1)}, {"thread": 1}],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Pipeline(**settings)


@pytest.mark.parametrize(
    "frame", [None, np.zeros((9, 9)), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8)]
)
def test_a_bad_frame_is_refused(stills, frame):
    with pytest.raises(InputError):
        stills.process(frame)


def edit(change):
    def damage(folder):
        manifest = json.loads((folder / "manifest.json").read_text())
        change(manifest)
        (folder / "manifest.json").write_text(json.dumps(manifest))

    return damage


DAMAGE = {
    "SHA-256": lambda folder: (folder / "classifier.fp32.onnx").write_bytes(b"other"),
    "not a whole bundle": lambda folder: (folder / "locator.fp32.onnx").unlink(),
    "manifest.json is damaged": lambda folder: (folder / "manifest.json").write_bytes(b"\xff{"),
    "upgrade Sign Guard": edit(lambda manifest: manifest.update(format_version=99)),
    "labels do not fit": edit(lambda manifest: manifest["labels"].pop()),
    "crop_px": edit(lambda manifest: manifest["preprocessing"].update(crop_px=40)),
    "window_px": edit(lambda manifest: manifest["guard"].update(window_px=30)),
    "come together": edit(lambda manifest: manifest["networks"].pop("tamper")),
    "locator.fp32.file": edit(lambda m: m["networks"]["locator"]["fp32"].update(file="../x")),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_bundle_is_refused(tmp_path, cause):
    folder = shutil.copytree(DEFAULT_BUNDLE, tmp_path / "bundle")
    DAMAGE[cause](folder)
    with pytest.raises(InputError, match=cause):
        Pipeline(bundle=folder)
