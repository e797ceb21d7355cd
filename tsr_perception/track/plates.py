"""Assigns each supplementary plate to its sign."""

from collections.abc import Sequence

from tsr_perception.bundle.labels import Label
from tsr_perception.results import Verdict

PLATE_ASPECT = 1.2  # Width over height. The tallest common plate has 1.33.
# These are in widths of what a plate hangs under.
WIDTHS = (0.5, 1.6)  # Plates and signs each come in three sizes, which are mixed.
GAPS = (-0.25, 0.5)  # Loose boxes overlap.
OFF_CENTRE = 0.35  # Further aside, it is on another post.

Box = Sequence[float]


def _may_be_a_plate(box: Box, label: Label, verdict: Verdict) -> bool:
    if verdict != "unknown" and (label.plate or label.safety_critical or verdict == "trusted"):
        return label.plate is not None
    return box[2] - box[0] >= PLATE_ASPECT * (box[3] - box[1])


def _hangs_under(plate: Box, upper: Box) -> bool:
    width = upper[2] - upper[0]
    return (
        GAPS[0] * width <= plate[1] - upper[3] <= GAPS[1] * width
        and plate[1] > upper[1]
        and WIDTHS[0] * width <= plate[2] - plate[0] <= WIDTHS[1] * width
        and abs(plate[0] + plate[2] - upper[0] - upper[2]) <= 2 * OFF_CENTRE * width
    )


def assign_plates(
    boxes: Sequence[Box], labels: Sequence[Label], verdicts: Sequence[Verdict]
) -> dict[int, int]:
    """For each find that is a sign's plate, read or not, that sign's index."""
    plates = [i for i, box in enumerate(boxes) if _may_be_a_plate(box, labels[i], verdicts[i])]
    signs: dict[int, int] = {}
    for plate in sorted(plates, key=lambda index: boxes[index][1]):
        above = [index for index, box in enumerate(boxes) if _hangs_under(boxes[plate], box)]
        # Scenery that happens to lie there must not take a plate from its sign.
        known = [index for index in above if index in signs or verdicts[index] != "unknown"]
        upper = max(known or above, key=lambda index: boxes[index][3], default=None)
        if upper is not None and (upper in signs or upper not in plates):
            signs[plate] = signs.get(upper, upper)
    return signs
