"""Open-set recognition: tells known signs from unknown ones, and both from scenery."""

from tsr_perception.bundle.labels import OTHER_SIGN
from tsr_perception.bundle.manifest import Manifest
from tsr_perception.stages.classification import Prediction


class OpenSet:
    def __init__(self, manifest: Manifest) -> None:
        self._thresholds = manifest.thresholds
        names = [label.name for label in manifest.labels]
        self._other = names.index(OTHER_SIGN) if OTHER_SIGN in names else None

    def has_label(self, prediction: Prediction) -> bool:
        """Whether the known signs together are likelier than not."""
        other = 0.0 if self._other is None else float(prediction.probabilities[self._other])
        return prediction.known - other >= 0.5 and prediction.class_id != self._other

    def is_known(self, prediction: Prediction) -> bool:
        return prediction.presence >= self._thresholds.presence and self.has_label(prediction)

    def is_faint(self, prediction: Prediction) -> bool:
        return prediction.located < self._thresholds.stranger

    def is_scenery(self, plain: Prediction) -> bool:
        """The locator and the classifier both doubt it. It can only be `unknown`."""
        return self.is_faint(plain) and not self.has_label(plain)

    def is_a_sign(self, prediction: Prediction) -> bool:
        """Whether an `unknown` find is worth reporting."""
        is_ruled_out = self._other is not None and prediction.known <= 0.5
        return not (self.is_faint(prediction) or is_ruled_out)
