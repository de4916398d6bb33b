"""ROS messages without ROS. Bags and nodes both build, write and read them here."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from plant_perception.errors import InputError

SECOND = 10**9  # stamps are whole nanoseconds
CLOUD, TF, ODOMETRY = "sensor_msgs/msg/PointCloud2", "tf2_msgs/msg/TFMessage", "nav_msgs/msg/Odometry"
IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, SCAN = "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/LaserScan"
OWN = "plant_perception/msg/"


@cache
def standard_types() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


@cache
def all_types() -> Typestore:
    """The standard types and those in msg/, which take a while to parse."""
    for path in Path(__file__).with_name("msg").glob("*.msg"):
        standard_types().register(get_types_from_msg(path.read_text(), OWN + path.stem))
    return standard_types()


@cache
def ros1_types() -> Typestore:
    types = get_typestore(Stores.ROS1_NOETIC)
    types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return types


def types_for(kind: str) -> Typestore:
    return all_types() if kind.startswith(OWN) else standard_types()


def message(kind: str, /, **fields: Any) -> Any:
    """Build a message such as "std_msgs/Header". Fields that are left out are zero or empty."""
    kind = kind if "/msg/" in kind else kind.replace("/", "/msg/")
    types = types_for(kind)
    blanks = {name: _blank(*form) for name, form in types.fielddefs[kind][1] if name not in fields}
    return types.types[kind](**fields, **blanks)


def _blank(node: Nodetype, detail: Any) -> Any:
    if node == Nodetype.NAME:
        return message(detail)
    if node == Nodetype.BASE:
        return "" if detail[0] == "string" else 0
    (inner, element), length = detail
    if inner == Nodetype.BASE and element[0] != "string":
        return np.zeros(length if node == Nodetype.ARRAY else 0, element[0])
    return []


def serialise(content: Any) -> bytes:
    return bytes(types_for(content.__msgtype__).serialize_cdr(content, content.__msgtype__))


def deserialise(raw: bytes | memoryview, kind: str) -> Any:
    try:
        return types_for(kind).deserialize_cdr(memoryview(raw), kind)  # a view spares a copy
    except SerdeError as error:
        raise InputError("a message is garbled") from error


def time_message(stamp: int) -> Any:
    return message("builtin_interfaces/Time", sec=stamp // SECOND, nanosec=stamp % SECOND)


def stamp_of(time: Any) -> int:
    return time.sec * SECOND + time.nanosec


def frame_of(content: Any) -> str:
    return content.header.frame_id.lstrip("/")


def header(stamp: int, frame_id: str) -> Any:
    return message("std_msgs/Header", stamp=time_message(stamp), frame_id=frame_id)


def point(xyz: Any, kind: str = "geometry_msgs/Point") -> Any:
    return message(kind, x=xyz[0], y=xyz[1], z=xyz[2])


def points(xyz: np.ndarray) -> list[Any]:
    build = standard_types().types["geometry_msgs/msg/Point"]
    return [build(*row) for row in xyz.tolist()]
