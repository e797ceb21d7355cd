"""The immutable outputs of `EgoMotion`."""

from typing import Literal, NamedTuple

from tsr_perception.common.geodesy import Geo
from tsr_perception.inputs.measurements import Fix

ASSUMED_SPEED_M_S = 14.0  # 50 km/h, while neither a speed source nor the fixes give the speed.


class Odometry(NamedTuple):
    """The odometer at one frame. In reverse, `speed_m_s` is negative and `distance_m` falls."""

    distance_m: float = 0.0
    speed_m_s: float = ASSUMED_SPEED_M_S
    basis: Literal["speed", "fixes", "assumed"] = "assumed"

    @property
    def is_measured(self) -> bool:
        """Whether it is precise enough to measure a sign's approach against."""
        return self.basis == "speed"


class FixStep(NamedTuple):
    """The motion from one accepted fix to the next."""

    fix: Fix
    duration_s: float  # Infinite for the first fix.
    distance_m: float  # Negative in reverse.
    is_measured: bool  # Whether `distance_m` comes from a speed source, and not from the fixes.
    heading: complex | None


class Pose(NamedTuple):
    point: Geo
    heading: complex | None  # The unit vector that the vehicle faces, once it has moved.
    since_fix_m: float  # Negative in reverse.
