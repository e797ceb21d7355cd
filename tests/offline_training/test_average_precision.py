"""Our average precision against that of pycocotools."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from offline_training.evaluation.detection import MATCH_IOU, Outcome, average_precision
from tsr_perception import Sign

GROUP = ("a", "b")


def random_frame(rng):
    """Crowded, with finds that are missing, doubled, misplaced and misnamed."""
    corners = rng.uniform(0, 60, (rng.integers(0, 6), 2))
    boxes = np.hstack([corners, corners + rng.uniform(20, 50, corners.shape)])
    found = np.vstack([boxes.repeat(rng.integers(0, 4, len(boxes)), 0), [[30, 30, 60, 60]]])
    signs = [
        Sign(
            box=tuple(box + rng.normal(0, 3, 4).clip(-9, 9)),
            class_id=0,
            label=rng.choice(list("abc")),
            score=rng.random(),
            verdict="trusted",
            track=None,
            reason="",
        )
        for box in found
    ]
    return Outcome(boxes, list(rng.choice(list("abc"), len(boxes))), signs)


def as_coco(frames):
    """`frames`: for each, (box, label, score). The group is COCO's category 1."""
    rows = [(image, *item) for image, frame in enumerate(frames) for item in frame]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(frames))],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [
            {
                "id": number,
                "image_id": image,
                "category_id": int(label in GROUP),
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top),
                "iscrowd": 0,
                "score": score,
            }
            for number, (image, (left, top, right, bottom), label, score) in enumerate(rows, 1)
        ],
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(10))
def test_average_precision_is_that_of_pycocotools(seed):
    rng = np.random.default_rng(seed)
    frames = [random_frame(rng) for _ in range(30)]
    ours = average_precision(frames, GROUP)
    truth = as_coco([[(*x, 1) for x in zip(f.boxes, f.labels, strict=True)] for f in frames])
    found = as_coco([[(x.box, x.label, x.score) for x in frame.signs] for frame in frames])

    def theirs(recalls):
        evaluation = COCOeval(truth, found, "bbox")
        evaluation.params.catIds, evaluation.params.iouThrs = [1], np.array([MATCH_IOU])
        evaluation.params.recThrs = recalls
        evaluation.evaluate()
        evaluation.accumulate()
        return evaluation.eval["precision"][0, :, 0, 0, -1].mean()

    assert 0.1 < ours["ap"] < 0.9
    # With a point at each step of recall, their mean is the whole area, which is what we report.
    steps = (np.arange(ours["signs"]) + 0.5) / ours["signs"]
    assert ours["ap"] == pytest.approx(theirs(steps), abs=1e-4)
    assert ours["ap"] == pytest.approx(theirs(np.linspace(0, 1, 101)), abs=0.01)
