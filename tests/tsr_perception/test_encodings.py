from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pictures import encode, scene
from tsr_perception import InputError, RawFrame
from tsr_perception.inputs.encodings import LAYOUTS
from tsr_perception.inputs.messages import frame_of

IMAGE = scene(("stop", 40, 30, 60), ("keep_right", 120, 30, 60), size=(200, 120))


@pytest.mark.parametrize("padding", [0, 7])
@pytest.mark.parametrize("encoding", LAYOUTS)
def test_every_encoding_gives_the_picture(encoding, padding):
    expected = IMAGE
    if LAYOUTS[encoding].order == "y":
        expected = cv2.cvtColor(IMAGE, cv2.COLOR_BGR2GRAY)[..., None]
    assert np.abs(encode(IMAGE, encoding, padding).bgr.astype(int) - expected).mean() < 3


@pytest.mark.parametrize(
    ("encoding", "red"),
    [
        ("rgb8", [255, 0, 0] * 16),
        ("BGRA8", [0, 0, 255, 255] * 16),
        ("yuv422", [90, 81, 240, 81] * 8),
        ("yuv422_yuy2", [81, 90, 81, 240] * 8),
        ("nv12", [81] * 16 + [90, 240] * 4),
        ("bayer_rggb8", [255, 0, 255, 0, 0, 0, 0, 0] * 2),
        ("bayer_gbrg8", [0, 0, 0, 0, 255, 0, 255, 0] * 2),
    ],
)
def test_bytes_written_out_from_the_standards_are_red(encoding, red):
    frame = RawFrame(bytes(red), encoding, 4, 4, 4 if encoding == "nv12" else len(red) // 4)
    assert np.abs(frame.bgr.astype(int) - (0, 0, 255)).max() <= 2


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("big_endian", [False, True])
def test_deep_sensors_are_not_black(bits, big_endian):
    deep = encode(IMAGE, "mono16", big_endian=big_endian, bits=bits)
    np.testing.assert_array_equal(deep.bgr, encode(IMAGE, "mono8").bgr)


side = st.integers(0, 12)


@given(
    st.sampled_from([*LAYOUTS, "32FC1", ""]), side, side, st.integers(0, 100), st.integers(0, 1300)
)
def test_any_buffer_converts_or_is_refused(encoding, width, height, step, size):
    try:
        frame = RawFrame(bytes(size), encoding, width, height, step)
    except InputError:
        return
    assert (frame.bgr.shape, frame.bgr.dtype) == ((height, width, 3), np.uint8)


def test_a_compressed_bayer_image_is_demosaiced():
    png = cv2.imencode(".png", encode(IMAGE, "bayer_grbg8").samples)[1]
    frame = frame_of(SimpleNamespace(format="bayer_grbg8; png compressed ", data=png))
    assert np.abs(frame.bgr.astype(int) - IMAGE).mean() < 3


@pytest.mark.parametrize(
    ("form", "stored"),
    [
        ("jpeg", "bgr"),
        ("rgb8; jpeg compressed bgr8", "bgr"),
        ("rgb8; jpeg compressed rgb8", "rgb"),
        ("bgr8; jpeg compressed rgb8", "rgb"),
        ("rgb8; jpeg compressed ", "rgb"),
        ("bayer_rggb8; jpeg compressed bgr8", "bgr"),
        ("bayer_rggb8; jpeg compressed mono8", "mono"),
        ("yuv422; jpeg compressed mono8", "mono"),
    ],
)
def test_a_compressed_image_is_read_as_image_transport_reads_it(form, stored):
    picture = encode(IMAGE, f"{stored}8")
    png = cv2.imencode(".png", picture.samples)[1]
    np.testing.assert_array_equal(frame_of(SimpleNamespace(format=form, data=png)).bgr, picture.bgr)


def test_a_compressed_depth_image_is_named():
    with pytest.raises(InputError, match="depth image"):
        frame_of(SimpleNamespace(format="16UC1; compressedDepth png", data=bytes(40)))


@pytest.mark.parametrize("encoding", ["mono16", "bayer_rggb16", "rgb16"])
@pytest.mark.parametrize(("level", "noise"), [(0, 30), (64, 8), (256, 40), (4096, 250)])
def test_a_covered_deep_camera_stays_black(encoding, level, noise):
    shape = (400, 640 * LAYOUTS[encoding].samples)
    deep = np.random.default_rng(0).normal(level, noise, shape).clip(0).astype("<u2")
    frame = RawFrame(deep, encoding, 640, 400, 2 * shape[1])
    assert (frame.bgr.max() <= 24, np.ptp(frame.samples) <= 16) == (True, True)


@pytest.mark.parametrize(("glow", "noise"), [(300, 8), (800, 8), (3000, 40)])
@pytest.mark.parametrize("centre", [(0, 0), (200, 320)])
def test_light_that_leaks_past_the_cover_is_not_brightened(glow, noise, centre):
    down, across = np.ogrid[:400, :640]
    leak = glow * np.exp(-((down - centre[0]) ** 2 + (across - centre[1]) ** 2) / 2 / 120**2)
    deep = np.random.default_rng(0).normal(256 + leak, noise).astype("<u2")
    assert RawFrame(deep, "mono16", 640, 400, 1280).bgr.max() <= 16


def test_one_small_sign_in_noisy_fog_is_not_taken_for_a_covered_camera():
    deep = np.random.default_rng(0).normal(2500, 100, (400, 640)).astype("<u2")
    deep[105:125, 105:125] -= 800
    assert RawFrame(deep, "mono16", 640, 400, 1280).bgr.mean() == pytest.approx(2500 / 16, abs=2)
