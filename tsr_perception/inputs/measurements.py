"""`Fix` and `Speed`, the vehicle's own measurements, and their ROS messages."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tsr_perception.common.errors import InputError
from tsr_perception.common.geodesy import Geo
from tsr_perception.inputs.messages import stamp_of

FIX_TYPES = ("sensor_msgs/msg/NavSatFix",)
SPEED_TYPES = (  # In order of preference.
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/TwistWithCovarianceStamped",
    "geometry_msgs/msg/TwistStamped",
)
STATUS_NO_FIX = -1  # Of NavSatStatus. Jazzy's default, -2, only means that the driver set none.
USUAL_ACCURACY_M = 5.0  # Of a receiver that does not say.
FASTEST_M_S = 100.0


@dataclass(frozen=True)
class Fix:
    """A position in WGS 84 degrees. `stamp` is in seconds, on the camera's clock.

    `accuracy_m` is one standard deviation. It is infinite while the receiver has no fix.
    """

    stamp: float
    latitude: float
    longitude: float
    accuracy_m: float = USUAL_ACCURACY_M

    def __post_init__(self) -> None:
        if not (abs(self.latitude) <= 90 and abs(self.longitude) <= 180):
            raise InputError(
                f"latitude {self.latitude} and longitude {self.longitude} are no place; "
                "give decimal degrees"
            )
        if not (math.isfinite(self.stamp) and self.accuracy_m >= 0):
            raise InputError("a fix needs a stamp in seconds, and an accuracy of 0 m or more")

    @property
    def point(self) -> Geo:
        return complex(self.longitude, self.latitude)


@dataclass(frozen=True)
class Speed:
    """The ground speed in metres a second, negative in reverse.

    Each `source` is checked against the fixes separately.
    """

    stamp: float
    m_s: float
    source: str = ""

    def __post_init__(self) -> None:
        if not (math.isfinite(self.stamp) and abs(self.m_s) <= FASTEST_M_S):
            raise InputError(f"{self.m_s} at {self.stamp} s is no speed; give metres a second")


Measurement = Fix | Speed


def _convert_twist(message: Any, stamp: float) -> Speed:
    has_covariance = hasattr(message.twist, "twist")
    type_index = 0 if hasattr(message, "pose") else 1 if has_covariance else 2
    linear = (message.twist.twist if has_covariance else message.twist).linear
    # Some drivers give east and north. A vehicle's own axes have almost no lateral speed.
    sign = -1 if linear.x < -4 * abs(linear.y) else 1
    return Speed(stamp, sign * math.hypot(linear.x, linear.y), SPEED_TYPES[type_index])


def measurement_of(message: Any) -> Measurement:
    """From a message of `FIX_TYPES` or `SPEED_TYPES`, whether rclpy's or a bag's."""
    stamp = stamp_of(message)
    if hasattr(message, "twist"):
        return _convert_twist(message, stamp)
    is_unset = message.status.status < 0 and not (message.latitude or message.longitude)
    is_missing = is_unset or math.isnan(message.latitude + message.longitude)
    if is_missing or message.status.status == STATUS_NO_FIX:
        return Fix(stamp, 0, 0, math.inf)
    variance = float(max(message.position_covariance[0], message.position_covariance[4]))
    is_known = message.position_covariance_type and variance > 0
    accuracy_m = math.sqrt(variance) if is_known else USUAL_ACCURACY_M
    return Fix(stamp, message.latitude, message.longitude, accuracy_m)


def choose_topic(types: Mapping[str, str], kinds: Sequence[str], setting: str) -> str:
    """The only topic of the first of `kinds` that has any; empty if there is none."""
    for kind in kinds:
        # A speed that is commanded is not one that is measured.
        found = sorted(x for x in types if types[x] == kind and not re.search("cmd|command", x))
        if len(found) > 1:
            raise InputError(f"set {setting} to one of {', '.join(found)}")
        if found:
            return found[0]
    return ""


def choose_topics(types: Mapping[str, str], kinds: Sequence[str], setting: str) -> list[str]:
    """Return `choose_topic`'s topic, then as fallbacks the only topic of each other type."""
    topics = [choose_topic(types, kinds, setting)]
    for message_type in kinds:
        with suppress(InputError):  # An ambiguous fallback is left out.
            topics.append(choose_topic(types, [message_type], setting))
    return list(dict.fromkeys(filter(None, topics)))
