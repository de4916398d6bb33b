"""Stretches and whole clouds as messages, and back again without loss."""

import math
from datetime import datetime
from typing import Any

import numpy as np

from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.io.cloud_colours import colours_of, pack_colours, unpack_colours
from plant_perception.io.messages import OWN, message, point
from plant_perception.io.pointcloud2 import cloud_message, read_fields, read_frame
from plant_perception.model import Calibration, Cloud, Stretch
from plant_perception.publishing.visits import visit_message
from plant_perception.store.visits import visit_key


def stretch_message(stretch: Stretch, header: Any, site: str, time: datetime, last: bool = False) -> Any:
    points = stretch.cloud.points
    origin = np.round(points[len(points) // 2]) if len(points) else np.zeros(3)
    fields = {}
    if stretch.cloud.colours is not None:
        fields["rgb"] = pack_colours(stretch.cloud.colours)
    if stretch.repeated is not None:
        fields["repeated"] = stretch.repeated.astype(np.uint8)
    return message(
        OWN + "Stretch",
        header=header,
        visit=visit_message(visit_key(site, time, ""), site, time),
        sequence=stretch.sequence,
        last=last,
        core=np.array(stretch.core, float),
        voxel_size=float(stretch.voxel_size),
        blur=math.nan if stretch.blur is None else float(stretch.blur),
        calibrations=list(map(_calibration_message, stretch.calibrations)),
        origin=point(origin),
        cloud=cloud_message(header, (points - origin).astype(np.float32), **fields),
    )


def read_stretch(content: Any) -> Stretch:
    offsets = read_frame("", content.cloud, len(content.cloud.data) + 1).xyz
    points = np.empty((offsets.shape[1], 3))
    np.add(offsets.T, np.array([content.origin.x, content.origin.y, content.origin.z]), out=points)
    fields = {name: values.ravel() for name, values in read_fields(content.cloud).items()}
    return Stretch(
        Cloud(points, colours=unpack_colours(fields["rgb"]) if "rgb" in fields else None),
        tuple(content.core.tolist()),
        content.sequence,
        content.voxel_size,
        None if math.isnan(content.blur) else content.blur,
        tuple(map(_read_calibration, content.calibrations)),
        fields["repeated"].astype(bool) if "repeated" in fields else None,
    )


def read_whole_cloud(content: Any, settings: Settings) -> Cloud:
    """Unpack a registered PointCloud2 from the user's own scanner."""
    frame = read_frame("", content, settings.max_frame_points)
    points = frame.xyz.T.astype(float, order="C")
    real = np.isfinite(points).all(axis=1) & points.any(axis=1)
    if not real.any():
        raise InputError("a cloud has no points; check the scanner")
    colours = None if frame.colours is None else colours_of([frame.colours[real]])
    if not settings.organs:
        return Cloud(points[real], colours=colours)
    if (organs := read_fields(content).get(settings.organs)) is None:
        raise InputError(f"a cloud has no field '{settings.organs}'; change the setting `organs`")
    return Cloud(points[real], organs.ravel()[real].astype(np.int32), colours)


def _calibration_message(calibration: Calibration) -> Any:
    arrays = {name: np.array(getattr(calibration, name), float) for name in ("stated", "found", "deviations")}
    return message(OWN + "Calibration", **vars(calibration) | arrays)


def _read_calibration(content: Any) -> Calibration:
    stated, found, deviations = (tuple(each.tolist()) for each in (content.stated, content.found, content.deviations))
    return Calibration(content.sensor, content.parent, stated, found, content.delay_s, deviations)
