"""The tracker's events: a sign is seen, lost, perhaps seen again, and passed or dropped.

Places are shares of the frame, and metres are the odometer's. A sign's `nearness`
is its size over the setting `near_share`, so that it is near from 1 on, through any lens.
"""

from typing import Literal, NamedTuple

from tsr_perception.bundle.labels import Label, Plate
from tsr_perception.results import LimitCondition, Verdict

# How a lost sign was last moving:
Passage = Literal[
    "steady",  # it was followed until it was close, at a driving pace
    "glimpsed",  # it was lost too early to tell whether it is passed, or whose road it is on
    "slow",  # the vehicle was halting or creeping, or the sign is on another vehicle
    "none",  # it kept its distance, or stands far to the side
]


EXCLUDING_PLATES = frozenset(("vehicles", "distance"))  # For other vehicles, or further on.
CONDITIONS: tuple[LimitCondition, ...] = ("wet", "times", "other")


def get_condition(plates: frozenset[Plate]) -> LimitCondition | None:
    return next((condition for condition in CONDITIONS if condition in plates), None)


class Seen(NamedTuple):
    track: int
    verdict: Verdict
    labels: tuple[Label, ...]  # The one reported, and then whatever else it was read as.
    trusted_as: Label | None  # Now or earlier.
    tamper: float
    is_tampered: bool
    is_faint: bool  # The locator doubts that it is a sign at all.
    is_expected: bool  # The map has a sign or a limit like it here.
    is_contradicted: bool  # It passes the guard, but shows more than the map allows.
    nearness: float
    span_s: float  # The time that this frame stands for.


class Lost(NamedTuple):
    track: int
    label: Label
    is_trusted: bool
    is_contradicted: bool
    may_be: frozenset[Label]  # Those of its readings that bear on the limit, if they are not noise.
    plates: frozenset[Plate]  # One that was not trusted is "other".
    centre: tuple[float, float]
    nearness: float  # When it was last seen.
    first_seen_m: float
    last_seen_m: float
    passage: Passage
    passes_at_m: float
    is_odometer_stuck: bool = False  # It came nearer while the odometer did not advance.
    has_unread_plate: bool = False  # Whether one of `plates` is "other" for lack of a reading.

    @property
    def is_close(self) -> bool:
        """Whether it was followed until it was sure to be by our road, and passed."""
        return self.passage == "steady"

    @property
    def is_clear(self) -> bool:
        """Whether it is close, and passed the guard, whatever the map says."""
        return self.is_close and (self.is_trusted or self.is_contradicted)

    @property
    def applies_here(self) -> bool:
        """Whether it holds for this vehicle, from its own position on."""
        return not self.plates & EXCLUDING_PLATES

    @property
    def condition(self) -> LimitCondition | None:
        return get_condition(self.plates)


class Passed(NamedTuple):
    """The vehicle is level with a lost sign, as far as its `Lost` event could tell."""

    track: int
    lost: Lost


class Dropped(NamedTuple):
    """A lost sign is forgotten without having been passed."""

    track: int


Event = Seen | Lost | Passed | Dropped
