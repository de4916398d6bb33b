"""Writes frames, poses and any other message as a ROS 2 bag in MCAP. Stamps are whole nanoseconds."""

from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
from scipy.spatial.transform import Rotation

from plant_perception.errors import InputError
from plant_perception.io.messages import TF, header, message, point, serialise, types_for
from plant_perception.io.pointcloud2 import cloud_message

_Writer = TypeVar("_Writer", bound="BagWriter")
_NEVER = QosTime(0, 0)
LATCHED = Qos(
    QosHistory.KEEP_LAST,
    10,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)


class BagWriter:
    """A context manager that creates the folder `path`. Write messages in the order of their stamps."""

    def __init__(self, path: Path) -> None:
        try:
            self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)  # Humble reads no later one
        except WriterError as error:
            raise InputError(f"{path} exists already; name a new folder for the bag") from error
        self._connections: dict[str, Connection] = {}
        self._mounts: list[Any] = []

    def __enter__(self: _Writer) -> _Writer:
        self._writer.open()
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()

    def write(self, topic: str, stamp: int, content: Any, latched: bool = False) -> None:
        if topic not in self._connections:
            kind = content.__msgtype__
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=types_for(kind), offered_qos_profiles=[LATCHED] if latched else []
            )
        self._writer.write(self._connections[topic], stamp, serialise(content))

    def write_frame(
        self, topic: str, stamp: int, frame_id: str, points: np.ndarray, times: np.ndarray | None = None
    ) -> None:
        """Write (N, 3) or (height, width, 3) points, NaN for no return, each `times` seconds after the stamp."""
        extra = {} if times is None else {"time": times.astype(np.float32)}
        self.write(topic, stamp, cloud_message(header(stamp, frame_id), points.astype(np.float32), **extra))

    def write_pose(self, stamp: int, parent: str, child: str, pose: np.ndarray) -> None:
        """Write to /tf the (4, 4) pose of a child frame in its parent."""
        self.write("/tf", stamp, message(TF, transforms=[transform_message(stamp, parent, child, pose)]))

    def write_mount(self, stamp: int, parent: str, child: str, pose: np.ndarray) -> None:
        """Write to /tf_static, repeating the earlier mounts, since a late listener may get only the last message."""
        self._mounts.append(transform_message(stamp, parent, child, pose))
        self.write("/tf_static", stamp, message(TF, transforms=self._mounts), latched=True)


def transform_message(stamp: int, parent: str, child: str, pose: np.ndarray) -> Any:
    x, y, z, w = Rotation.from_matrix(pose[:3, :3]).as_quat()
    transform = message(
        "geometry_msgs/Transform",
        translation=point(pose[:3, 3], "geometry_msgs/Vector3"),
        rotation=message("geometry_msgs/Quaternion", x=x, y=y, z=z, w=w),
    )
    return message(
        "geometry_msgs/TransformStamped", header=header(stamp, parent), child_frame_id=child, transform=transform
    )
