"""The relay's parameters."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tsr_perception.common.errors import InputError

AUTOWARE_TOP_SPEED_KPH = 130.0


class RelaySettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    stack: Annotated[Literal["autoware", "nav2"], Meta(description="whose message to send")] = (
        "autoware"
    )
    topic: Annotated[str, Meta(description="the output topic; the stack's default if empty")] = ""
    node: Annotated[str, Meta(min_length=1, description="the node to subscribe to")] = "sign_guard"
    top_speed_kph: Annotated[
        float | None,
        Meta(description="the vehicle's maximum; for Nav2 required, and equal to the controller's"),
    ] = None
    unknown_kph: Annotated[
        float, Meta(ge=0, le=300, description="the speed until the first limit is known")
    ] = 50.0
    degraded_kph: Annotated[
        float, Meta(ge=0, le=300, description="the speed while the mode is degraded")
    ] = 30.0
    minimal_risk_kph: Annotated[
        float,
        Meta(ge=0, le=300, description="the speed in minimal_risk and starting, and on a timeout"),
    ] = 0.0
    max_deceleration_m_s2: Annotated[
        float, Meta(ge=0.1, le=100, description="bounds how fast a limit or degraded slows down")
    ] = 2.0
    timeout_s: Annotated[
        float, Meta(ge=1.5, le=60, description="seconds after which the node counts as silent")
    ] = 3.0

    def __post_init__(self) -> None:
        if self.top_speed_kph is None and self.stack == "nav2":
            raise InputError(
                "stack is nav2, so give top_speed_kph: Nav2's controllers take a limit as the "
                "target speed, even above their own maximum"
            )
        if self.top_speed_kph is not None and not 0 < self.top_speed_kph <= 300:
            raise InputError(f"top_speed_kph is {self.top_speed_kph}; give more than 0, up to 300")
        if self.minimal_risk_kph > self.degraded_kph:
            raise InputError(
                f"minimal_risk_kph={self.minimal_risk_kph} is above "
                f"degraded_kph={self.degraded_kph}; a fault must not raise the speed"
            )

    @property
    def max_speed_kph(self) -> float:
        return self.top_speed_kph or AUTOWARE_TOP_SPEED_KPH
