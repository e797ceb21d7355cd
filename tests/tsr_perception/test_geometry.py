import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tsr_perception.common import geometry

corner, extent = st.floats(-500, 2000), st.floats(0.1, 600)
box = st.builds(lambda x, y, w, h: (x, y, x + w, y + h), corner, corner, extent, extent)
boxes = st.lists(box, min_size=1, max_size=12).map(np.array)


@given(boxes)
def test_iou_is_symmetric_and_no_more_than_coverage(some):
    overlaps = geometry.iou(some, some)
    np.testing.assert_allclose(overlaps, overlaps.T)
    np.testing.assert_allclose(overlaps.diagonal(), 1)
    assert (overlaps >= 0).all()
    assert (overlaps <= geometry.coverage(some, some) + 1e-9).all()


@given(boxes, st.integers(1, 1500), st.integers(1, 1500))
def test_pixel_boxes_are_inside_the_frame_and_never_empty(some, width, height):
    whole = geometry.to_pixels(some, width, height)
    assert (whole[:, :2] >= 0).all()
    assert (whole[:, 2:] <= (width, height)).all()
    assert (geometry.sizes(whole) >= 1).all()


@given(boxes, st.randoms())
def test_suppression_keeps_boxes_apart_and_drops_only_beaten_ones(some, random):
    scores = np.array([random.random() for _ in some])
    overlaps = geometry.iou(some, some)
    kept = geometry.nms(overlaps, scores, 0.3)
    for index in range(len(some)):
        rivals = [other for other in kept if other != index and overlaps[index, other] > 0.3]
        assert not rivals if index in kept else max(scores[rivals]) >= scores[index]
