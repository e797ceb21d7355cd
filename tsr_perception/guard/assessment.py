"""A sign's prediction and verdict, and their conversion to results."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tsr_perception.common.arrays import Boxes
from tsr_perception.guard.second_opinion import Opinion
from tsr_perception.guard.verdicts import Judgement
from tsr_perception.results import Sign
from tsr_perception.stages.classification import Prediction


class Assessment(NamedTuple):
    prediction: Prediction
    judgement: Judgement
    opinion: Opinion | None
    track: int | None = None

    def fields(self, labels: list[str]) -> dict[str, Any]:
        """Those that a `Sign` and a `CropResult` share."""
        prediction = self.prediction
        named = {
            "class_id": prediction.class_id,
            "label": labels[prediction.class_id],
            "score": round(prediction.score, 4),
            "edge": labels[self.opinion.class_id] if self.opinion else None,
            **self.judgement._asdict(),
        }
        if evidence := prediction.evidence:
            named["svd_agreement"] = round(float(evidence.votes[prediction.class_id]), 4)
            named["tamper_score"] = None if evidence.tamper is None else round(evidence.tamper, 4)
        return named


class FrameAssessment(NamedTuple):
    """Of all of a frame's detections, scenery too."""

    boxes: Boxes
    assessments: Sequence[Assessment]
    plates: dict[int, int]  # By a plate's index, its sign's.

    def signs(self, labels: list[str], is_reported: Callable[[Assessment], bool]) -> list[Sign]:
        """The highest score first."""
        reported = [index for index, item in enumerate(self.assessments) if is_reported(item)]
        reported.sort(key=lambda index: -self.assessments[index].prediction.score)
        places = {index: place for place, index in enumerate(reported)}
        return [
            Sign(
                box=tuple(self.boxes[index].tolist()),
                track=self.assessments[index].track,
                plate_of=places.get(self.plates[index]) if index in self.plates else None,
                **self.assessments[index].fields(labels),
            )
            for index in reported
        ]
