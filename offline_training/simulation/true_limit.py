"""The true limit along a route, in German law. It shares no code with the pipeline's rules."""

import math
import re

import numpy as np

from offline_training.simulation.road import Route
from offline_training.simulation.scenario import Sign
from tsr_perception.common.arrays import Array

IMPLICIT_KPH = {
    "town_entry": 50,
    "town_exit": 100,
    "motorway": math.inf,
    "living_street": 7,
    "cycle_street": 30,
}
END_LABEL = re.compile(
    r"end_((speed_limit|zone)_\d+|all_restrictions|motorway|expressway|(living|cycle)_street)"
)
IRRELEVANT_PLATES = ("vehicles", "distance")  # The sign above does not apply to a car here.
CONDITIONAL_PLATES = ("wet", "times", "other")
SIGN_TOLERANCE_M = 20  # A sign this close to the start of a stretch marks that stretch's limit.


def get_label_kph(label: str) -> float | None:
    """Return the limit that `label` sets, or None for an end of a limit or an unrelated sign."""
    match = re.fullmatch(r"(?:speed_limit|zone)_(\d+)", label)
    return int(match[1]) if match else IMPLICIT_KPH.get(label)


def affects_limit(label: str) -> bool:
    return get_label_kph(label) is not None or bool(END_LABEL.fullmatch(label))


class TrueLimit:
    """A step function of the position. Each sign counts by its true label, visible or not.

    A sign's limit holds until the next sign, a turn, or a stretch with another limit. The end of
    a limit restores the stretch's limit. A plate's condition is taken to hold.
    """

    def __init__(self, route: Route, signs: list[Sign]) -> None:
        steps = []
        for sign in signs:
            if affects_limit(sign.label) and sign.plate not in IRRELEVANT_PLATES:
                road_kph = route.get_stretch(sign.at_m + SIGN_TOLERANCE_M).kph
                is_numbered = sign.label.startswith("speed_limit")
                steps.append((sign.at_m, is_numbered, get_label_kph(sign.label) or road_kph))
        sign_positions_m = np.array([math.inf, *(step[0] for step in steps)])
        previous_kph = math.nan
        for stretch in route.stretches:
            is_signed = np.abs(sign_positions_m - stretch.start_m).min() <= SIGN_TOLERANCE_M
            if not stretch.start_m or (
                (stretch.kph != previous_kph or stretch.is_turn) and not is_signed
            ):
                steps.append((stretch.start_m or -1, False, stretch.kph))
            previous_kph = stretch.kph
        self._starts_m, _, self._kph = np.array(sorted(steps)).T

    def evaluate(self, positions_m: Array) -> Array:
        return np.asarray(self._kph[np.searchsorted(self._starts_m, positions_m, "right") - 1])
