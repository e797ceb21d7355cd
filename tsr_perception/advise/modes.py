"""The driving mode: the worst active cause, held briefly so that it does not flicker.

Other modules only name causes. What each means for the vehicle is decided here.
"""

from collections.abc import Iterable
from typing import NamedTuple

from tsr_perception.results import Mode, ModeCause

BY_GRAVITY: tuple[Mode, ...] = ("nominal", "degraded", "starting", "minimal_risk")
MODES: dict[ModeCause, Mode] = {
    "": "nominal",
    "not_active": "starting",
    "awaiting_frame": "starting",
    "suspect_sign": "degraded",
    "edge_lost": "degraded",
    "late_frame": "degraded",
    "tampered_sign": "minimal_risk",
    "camera_silent": "minimal_risk",
    "camera_unusable": "minimal_risk",
    "camera_stale": "minimal_risk",
    "camera_frozen": "minimal_risk",
    "camera_blank": "minimal_risk",
}


class Advice(NamedTuple):
    cause: ModeCause
    reason: str

    @property
    def mode(self) -> Mode:
        return MODES[self.cause]


NOMINAL = Advice("", "")


def worst(causes: Iterable[Advice]) -> Advice:
    """Of equally grave causes, the first."""
    return max(causes, key=lambda cause: BY_GRAVITY.index(cause.mode), default=NOMINAL)


def edge_causes(trouble: str) -> list[Advice]:
    return [Advice("edge_lost", trouble)] if trouble else []


class ModeLatch:
    def __init__(self, hold_s: float) -> None:
        self._hold_s = hold_s
        self._held: dict[Mode, tuple[Advice, float]] = {}

    def clear(self) -> None:
        self._held = {}

    def update(self, causes: Iterable[Advice], now: float) -> Advice:
        """A clock that goes back ends what was held."""
        self._held |= {cause.mode: (cause, now) for cause in reversed(list(causes))}
        self._held = {
            mode: item for mode, item in self._held.items() if 0 <= now - item[1] < self._hold_s
        }
        return worst(cause for cause, _ in self._held.values())
