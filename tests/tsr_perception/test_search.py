"""The search of windows between whole frames."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pictures import scene
from tsr_perception import Pipeline
from tsr_perception.backends.base import CANDIDATES
from tsr_perception.common import geometry
from tsr_perception.stages.search import SearchSchedule, windows_around

WHOLE = (0, 0, 1280, 720)


class Locator:
    def __init__(self, *boxes):
        self.boxes, self.regions = np.reshape(boxes, (-1, 5)), []

    def __call__(self, region):
        self.regions.append(region)
        inside = self.boxes[geometry.intersections(self.boxes[:, :4], np.array([region]))[:, 0] > 0]
        found = inside - (*region[:2], *region[:2], 0)
        return np.pad(found, ((0, CANDIDATES - len(found)), (0, 0)))


@pytest.mark.parametrize(("fps", "every"), [(60, 5), (30, 3), (25, 2), (10, 1)])
def test_no_frame_waits_longer_for_a_search_than_it_may(fps, every):
    locator, schedule = Locator(), SearchSchedule()
    for frame in range(30):
        schedule.locate(locator, WHOLE, frame / fps, 0.07, 0.38)
    assert locator.regions == [WHOLE] * (30 // every)


def test_a_stamp_that_stands_or_goes_back_and_a_new_region_are_searched_whole():
    locator, schedule = Locator(), SearchSchedule()
    for region, stamp in [(WHOLE, 5), (WHOLE, 5), (WHOLE, 1), ((0, 0, 640, 720), 1.01)]:
        schedule.locate(locator, region, stamp, 0.07, 0.38)
    assert len(locator.regions) == 4


def test_a_faint_peak_is_watched_and_given_in_the_regions_pixels():
    region, schedule = (200, 100, 1280, 720), SearchSchedule()
    schedule.locate(Locator((900, 300, 930, 330, 0.35)), region, 0, 0.07, 0.38)
    later = Locator((910, 296, 942, 328, 0.9), (300, 300, 330, 330, 0.9))
    found = schedule.locate(later, region, 0.03, 0.07, 0.38)
    np.testing.assert_allclose(found[:2], [(710, 196, 742, 228, 0.9), [0] * 5])
    assert geometry.areas(np.array(later.regions)).sum() < 200**2


@pytest.mark.parametrize("floor", [0.01, 0.2, 0.35, 0.7])
def test_what_is_watched_follows_the_confidence_that_a_sign_needs(floor):
    locator = Locator((900, 300, 930, 330, floor), (100, 300, 130, 330, floor / 2))
    schedule = SearchSchedule()
    for stamp in (0, 0.03):
        found = schedule.locate(locator, WHOLE, stamp, 0.07, floor)
    assert found[found[:, 4] > 0, 0].tolist() == [900]


@given(
    st.lists(st.tuples(st.integers(0, 1270), st.integers(0, 710), st.integers(8, 400)), min_size=1)
)
def test_each_peak_lies_in_a_window_inside_the_frame(peaks):
    boxes = np.array([(x, y, min(x + side, 1280), min(y + side, 720)) for x, y, side in peaks])
    windows = np.array(windows_around(boxes, 1280, 720))
    assert (geometry.intersections(boxes, windows).max(1) == geometry.areas(boxes)).all()
    assert (
        geometry.intersections(windows, np.array([WHOLE]))[:, 0] == geometry.areas(windows)
    ).all()


def test_near_and_far_signs_are_followed_as_a_search_of_each_frame_follows_them():
    frames = [
        scene(
            ("stop", 900 + 6 * n, 200, 40 + n),
            ("give_way", 200 - 9 * n, 300, 150),
            size=(1920, 1080),
        )
        for n in range(9)
    ]
    whole, windowed = (
        [sorted(pipeline.process(frame).signs, key=lambda sign: sign.box) for frame in frames]
        for pipeline in (Pipeline(device="cpu", search_wait_s=wait_s) for wait_s in (0, 0.07))
    )
    assert {x.label for x in windowed[-1] if x.verdict == "trusted"} >= {"give_way", "stop"}
    for ours, theirs in zip(windowed, whole, strict=True):
        assert [x.verdict for x in ours] == [x.verdict for x in theirs]
        boxes = (np.array([x.box for x in signs]) for signs in (ours, theirs))
        assert geometry.iou(*boxes).diagonal().min() > 0.8
