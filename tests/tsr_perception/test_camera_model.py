import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsr_perception.inputs.camera_model import pinhole_of

K = np.array([[1000, 0, 940], [0, 1010, 560], [0, 0, 1.0]])
P = np.array([[800, 0, 975, 0], [0, 820, 530, 0], [0, 0, 1.0, 0]])
LENSES = {
    "": [],
    "plumb_bob": [-0.35, 0.12, 0, 0, 0],
    "rational_polynomial": [0.1, 0, 0, 0, 0, 0.4, 0, 0],
    "equidistant": [0.05, 0, 0, 0],
}
SHRINKING = {
    "": lambda r: 1,
    "plumb_bob": lambda r: 1 - 0.35 * r**2 + 0.12 * r**4,
    "rational_polynomial": lambda r: (1 + 0.1 * r**2) / (1 + 0.4 * r**2),
    "equidistant": lambda r: math.atan(r) * (1 + 0.05 * math.atan(r) ** 2) / r,
}


def info(model="", roi=(0, 0, 0, 0), **changes):
    region = SimpleNamespace(x_offset=roi[0], y_offset=roi[1], width=roi[2], height=roi[3])
    fields = {"k": K.ravel(), "p": P.ravel(), "d": LENSES.get(model), "distortion_model": model}
    return SimpleNamespace(width=1920, height=1080, roi=region, **(fields | changes))


@given(
    st.floats(-0.7, 0.7),
    st.floats(8, 60),
    st.sampled_from(list(LENSES)),
    st.sampled_from(["/direct/image_raw", "/cam/image_rect_color/compressed"]),
    st.sampled_from([(0, 0, 0, 0), (320, 100, 1600, 600)]),
    st.sampled_from([1, 2]),
)
def test_a_sign_is_placed_where_it_stands(bearing, range_m, model, topic, roi, binning):
    def pixel(height_m):
        ray = np.array([-math.tan(bearing), -height_m / (range_m * math.cos(bearing))])
        if "image_rect" in topic:
            return (P @ (*ray, 1, 0))[:2]
        return (K @ (*ray * SHRINKING[model](np.hypot(*ray)), 1))[:2]

    top, bottom = ((pixel(h) - roi[:2]) / binning for h in (1.6, 1))
    middle = (top[0] + bottom[0]) / 2
    size = np.divide((roi[2] or 1920, roi[3] or 1080), binning)
    camera = pinhole_of(info(model, roi), topic)
    x, y, z = camera.position((middle - 9, top[1], middle + 9, bottom[1]), size, 0.6)
    assert math.atan2(-x, z) == pytest.approx(bearing, abs=0.002)
    assert (math.hypot(x, z), y) == pytest.approx((range_m, -1.3), rel=0.02)


def test_no_place_is_given_where_the_calibration_has_none():
    assert pinhole_of(info(k=np.zeros(9), p=np.zeros(12)), "/image") is None
    assert pinhole_of(info("double_sphere", d=[0.5, 0.1]), "/image") is None
    folded = pinhole_of(info("plumb_bob", d=[-0.6, 0, 0, 0, 0]), "/image")
    assert folded.position((1880, 0, 1920, 40), (1920, 1080), 0.6) is None
