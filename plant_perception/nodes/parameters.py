"""A node's parameters, made from the one settings model."""

import sys
from collections.abc import Iterable
from typing import Any, get_args

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from plant_perception.config import Settings
from plant_perception.config.files import load_settings


def declare_settings(node: Node, names: Iterable[str]) -> None:
    """Raises InputError if the node was given a wrong value, or a name that is no setting of any node."""
    given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
    ours = {name: value for name, value in given.items() if "." not in name and not node.has_parameter(name)}
    values = load_settings(**ours).model_dump(mode="json")
    for name in names:
        node.declare_parameter(name, values[name], _describe(Settings.model_fields[name]), ignore_override=True)


def read_settings(node: Node, **changes: Any) -> Settings:
    values = {name: node.get_parameter(name).value for name in Settings.model_fields if node.has_parameter(name)}
    return load_settings(**(values | changes))


def _describe(field: FieldInfo) -> ParameterDescriptor:
    # The model checks types, and unlike rclpy it takes `4` for `4.0` and knows what an empty list holds.
    descriptor = ParameterDescriptor(description=field.description or "", dynamic_typing=True)
    limits = {
        name: getattr(rule, name) for rule in field.metadata for name in ("gt", "ge", "le") if hasattr(rule, name)
    }
    least = limits.get("ge", limits.get("gt"))
    if least is not None and field.annotation is float:
        span = FloatingPointRange(from_value=float(least), to_value=float(limits.get("le", sys.float_info.max)))
        descriptor.floating_point_range = [span]
    elif least is not None and field.annotation is int:
        descriptor.integer_range = [IntegerRange(from_value=least, to_value=limits.get("le", sys.maxsize))]
    elif choices := [choice for choice in get_args(field.annotation) if isinstance(choice, str)]:
        descriptor.additional_constraints = "One of: " + ", ".join(choices)
    return descriptor
