"""A class's label, and the one place that gives its name a meaning."""

import re
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import force_setattr

# A stretch of road with rules of its own, from the sign that begins it to the one that ends it.
Area = Literal["zone", "town", "motorway", "expressway", "living_street", "cycle_street"]
# What a supplementary plate says of the sign above it. `vehicles` means others than cars.
Plate = Literal["vehicles", "times", "wet", "distance", "other"]

# Any real sign with no label of its own. With it, the networks' "none of these" means no sign.
OTHER_SIGN = "other_sign"
RIGHT_OF_WAY = ("stop", "give_way", "no_entry")
_AREAS: dict[str, Area] = {area: area for area in get_args(Area)}
_PLATES: dict[str, Plate] = {f"plate_{plate}": plate for plate in get_args(Plate)}
_LIMIT = re.compile(
    r"(?P<end>end_)?(?:(?P<numbered>speed_limit|zone)_(?P<kph>[1-9][0-9]*)"
    r"|(?P<named>motorway|expressway|living_street|cycle_street))"
)


class Label(Struct, frozen=True):
    name: str
    limit_kph: int | None  # The number that the sign shows, unless it is struck through.
    ends_limit: bool  # With an `area`, the sign ends that; without, a posted limit.
    safety_critical: bool
    area: Area | None = None
    plate: Plate | None = None

    def __post_init__(self) -> None:
        if self.bears_on_the_limit:  # Formats 1 and 2 did not count the ends of limits.
            force_setattr(self, "safety_critical", True)

    @property
    def bears_on_the_limit(self) -> bool:
        return bool(self.limit_kph or self.ends_limit or self.area)

    @property
    def demands_caution(self) -> bool:
        """Whether it can demand less speed or giving way, and does not just lift a limit."""
        if self.area in ("motorway", "expressway"):
            return self.ends_limit  # A slower road follows.
        return self.safety_critical and not self.ends_limit


def meaning(name: str) -> Label:
    """The manifest's entry for a label. Users' own classes get a meaning by using these names."""
    if name in ("town_entry", "town_exit"):
        return Label(name, None, name == "town_exit", True, "town")
    if found := _LIMIT.fullmatch(name):
        kph = int(found["kph"]) if found["kph"] and not found["end"] else None
        area = _AREAS.get(found["numbered"] or found["named"])
        return Label(name, kph, bool(found["end"]), True, area)
    ends_limit = name == "end_all_restrictions"
    return Label(name, None, ends_limit, name in RIGHT_OF_WAY, plate=_PLATES.get(name))
