"""Stretches and whole clouds as messages, and back again without loss."""

from datetime import datetime
from typing import Any

import numpy as np

from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.io.messages import OWN, message, point
from plant_perception.io.pointcloud2 import cloud_message, read_fields, read_frame
from plant_perception.model import Cloud, Stretch
from plant_perception.publishing.visits import visit_message
from plant_perception.study.visits import visit_key


def stretch_message(stretch: Stretch, header: Any, site: str, time: datetime, last: bool = False) -> Any:
    points = stretch.cloud.points
    origin = np.round(points[len(points) // 2]) if len(points) else np.zeros(3)
    return message(
        OWN + "Stretch",
        header=header,
        visit=visit_message(visit_key(site, time, ""), site, time),
        sequence=stretch.sequence,
        last=last,
        core=np.array(stretch.core, float),
        voxel_size=float(stretch.voxel_size),
        origin=point(origin),
        cloud=cloud_message(header, (points - origin).astype(np.float32)),
    )


def read_stretch(content: Any) -> Stretch:
    offsets = read_frame("", content.cloud, len(content.cloud.data) + 1).xyz
    points = np.empty((offsets.shape[1], 3))
    np.add(offsets.T, np.array([content.origin.x, content.origin.y, content.origin.z]), out=points)
    return Stretch(Cloud(points), tuple(content.core.tolist()), content.sequence, content.voxel_size)


def read_whole_cloud(content: Any, settings: Settings) -> Cloud:
    """Unpack a registered PointCloud2 from the user's own scanner."""
    points = read_frame("", content, settings.max_frame_points).xyz.T.astype(float, order="C")
    real = np.isfinite(points).all(axis=1) & points.any(axis=1)
    if not real.any():
        raise InputError("a cloud has no points; check the scanner")
    if not settings.organs:
        return Cloud(points[real])
    if (organs := read_fields(content).get(settings.organs)) is None:
        raise InputError(f"a cloud has no field '{settings.organs}'; change the setting `organs`")
    return Cloud(points[real], organs.ravel()[real].astype(np.int32))
