"""Makes rclpy's messages from their types' names and their fields."""

from array import array
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@cache
def message_class(kind: str) -> Any:
    """By `package/msg/Name` or `package/Name`."""
    package, *_, name = kind.split("/")
    return getattr(import_module(f"{package}.msg"), name)


def _filled(message: Any, fields: Mapping[str, Any]) -> Any:
    for name, value in fields.items():
        if isinstance(value, dict):
            _filled(getattr(message, name), value)
        elif isinstance(value, bytes):  # rclpy would check any other sequence byte by byte.
            setattr(message, name, array("B", value))
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            kind = message.get_fields_and_field_types()[name].removeprefix("sequence<")[:-1]
            setattr(message, name, [make(kind, item) for item in value])
        else:
            setattr(message, name, value)
    return message


def make(kind: str, fields: Mapping[str, Any]) -> Any:
    return _filled(message_class(kind)(), fields)
