"""The node's parameters, made from the same declarations as the command line's options."""

from array import array
from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct, inspect
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import InvalidParameterValueException
from rclpy.node import Node
from rclpy.parameter import Parameter

from tsr_perception.common.errors import InputError
from tsr_perception.relay.settings import RelaySettings
from tsr_perception.settings import DEFAULT_TOPIC, Option, Settings, options

UNSET = ""  # ROS has no null: `ros2 param dump` would write one that does not load.


class NodeSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    image_topic: Annotated[
        str,
        Meta(
            min_length=1,
            description="each camera's Image or CompressedImage topic",
            extra={"is_list": True},
        ),
    ] = DEFAULT_TOPIC
    rotation: Annotated[
        str,
        Meta(
            description="degrees clockwise that turn the pictures upright; or one for each camera",
            extra={"is_list": True},
        ),
    ] = "0"
    camera_info_topic: Annotated[
        str, Meta(description="the first camera's; camera_info beside its images if empty")
    ] = ""
    fix_topic: Annotated[
        str, Meta(description="NavSatFix; with a map, the only such topic if empty")
    ] = ""
    odometry_topic: Annotated[
        str, Meta(description="Odometry or a stamped Twist; with a map, found by type if empty")
    ] = ""
    cap_file: Annotated[
        str, Meta(description="a file that keeps the speed cap for the node's next process")
    ] = ""
    autostart: Annotated[
        bool, Meta(description="configure and activate at once, without a lifecycle manager")
    ] = False


DECLARATIONS = (Settings, NodeSettings)
OPTIONS = {x.name: x for declared in (*DECLARATIONS, RelaySettings) for x in options(declared)}


def _descriptor(option: Option) -> ParameterDescriptor:
    # Types are checked by the declarations, which take `1` for 1.0 as YAML's writers expect.
    descriptor = ParameterDescriptor(description=option.description, dynamic_typing=True)
    kind = option.kind
    if isinstance(kind, inspect.IntType):
        descriptor.integer_range = [IntegerRange(from_value=kind.ge, to_value=kind.le)]
    elif isinstance(kind, inspect.FloatType) and kind.le:
        low, high = float(kind.ge or 0), float(kind.le)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    elif isinstance(kind, inspect.LiteralType):
        descriptor.additional_constraints = f"one of {', '.join(map(str, kind.values))}"
    return descriptor


def declare(node: Node, declared: type[Struct]) -> None:
    for option in options(declared):
        default = UNSET if option.default is None else option.default
        default = list(default) if isinstance(default, tuple) else default
        try:
            node.declare_parameter(option.name, default, _descriptor(option))
        except InvalidParameterValueException as error:
            raise InputError(f"bad parameter: {error.args[0]}") from error


def warn_of_unknown(node: Node) -> None:
    for name in node._parameter_overrides:
        if not node.has_parameter(name):
            node.get_logger().warning(f"there is no parameter {name}; check its spelling")


def _value(parameter: Parameter) -> Any:
    value, option = parameter.value, OPTIONS[parameter.name]
    if option.default is None and value == UNSET:
        return None
    if option.hints.get("is_list"):
        return ",".join(map(str, value)) if isinstance(value, list | array) else str(value)
    if value is False:  # `ros2 param load` reads `off` so even if it is quoted.
        return option.hints.get("false_means", value)
    return list(value) if isinstance(value, array) else value


def values(parameters: Iterable[Parameter]) -> dict[str, Any]:
    return {parameter.name: _value(parameter) for parameter in parameters}


def read(node: Node, names: Iterable[str]) -> dict[str, Any]:
    return values(node.get_parameters(list(names)))
