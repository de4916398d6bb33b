"""PointCloud2 as drivers really send it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pointcloud2 import PointCloud2, PointField, read_points

from plant_perception.errors import InputError
from plant_perception.io.coordinates import FLOAT32_REACH
from plant_perception.io.messages import CLOUD, SECOND, frame_of, message, stamp_of

FORMATS = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), 1))  # by PointField.datatype
TIME_FIELDS = ("t", "time", "timestamp", "offset_time", "time_stamp")
COLOUR_FIELDS = ("rgb", "rgba")
OPAQUE = np.uint32(0xFF000000)
PROBES = 64  # points that show how far from zero a frame lies
BEYOND_EARTH = 2e7  # m; some drivers give such values for no return
LONGEST_SWEEP = 0.5  # s; per-point times further from the stamp are in units that we don't know


@dataclass(frozen=True)
class Frame:
    """One sensor message. Pixels with no return keep their place, so that neighbours stay neighbours."""

    topic: str
    frame_id: str
    stamp: int  # ns
    xyz: np.ndarray  # (3, N) float32, or float64 if it was sent so
    width: int  # points in a row; N where the cloud is not organised
    times: np.ndarray | None = None  # (N,) float32 seconds after the stamp
    colours: np.ndarray | None = None  # (N,) uint32 0xFFRRGGBB, or 0 for a point whose colour is unknown


def read_frame(topic: str, cloud: Any, max_points: int) -> Frame:
    """Unpack a PointCloud2, or raise InputError if it contradicts itself or is too large."""
    stamp, frame_id = stamp_of(cloud.header.stamp), frame_of(cloud)
    if not cloud.width * cloud.height:
        return Frame(topic, frame_id, stamp, np.empty((3, 0), np.float32), 0)
    if cloud.width * cloud.height > max_points:
        raise InputError(f"a frame claims more than max_frame_points ({max_points:,}) points")
    columns = read_fields(cloud)
    if not {"x", "y", "z"} <= columns.keys():
        raise InputError(f"a frame has no x, y and z among its fields ({', '.join(columns)})")
    xyz = np.empty((3, cloud.height, cloud.width), np.result_type(np.float32, *(columns[axis] for axis in "xyz")))
    for row, axis in zip(xyz, "xyz", strict=True):
        row[:] = columns[axis]
    _check_steps(xyz.reshape(3, -1))
    times = next((_seconds_after(stamp, columns[name].ravel()) for name in TIME_FIELDS if name in columns), None)
    return Frame(topic, frame_id, stamp, xyz.reshape(3, -1), cloud.width, times, _colours(columns))


def read_fields(cloud: Any) -> dict[str, np.ndarray]:
    """Return a (height, width) view of each field that lies inside the point."""
    packed_row, size = cloud.width * cloud.point_step, len(cloud.data)
    if cloud.height * packed_row > size:
        raise InputError("a frame's header claims more data than it has")
    # Drivers leave row_step at 0, or at its value before they filtered, so trust it only where the data bears it out.
    padded = cloud.row_step > packed_row and 0 <= cloud.height * cloud.row_step - size <= cloud.row_step - packed_row
    row_step = cloud.row_step if padded else packed_row
    data: Any = np.frombuffer(cloud.data, np.uint8)[: cloud.height * row_step]
    if len(data) < cloud.height * row_step:  # the last row's padding is left out
        data = np.pad(data, (0, cloud.height * row_step - len(data)))
    order, types, fields = ">" if cloud.is_bigendian else "<", {}, {}
    for field in cloud.fields:
        if field.name and field.datatype in FORMATS:
            types[field.name] = np.dtype(order + FORMATS[field.datatype])
            if field.offset + types[field.name].itemsize <= cloud.point_step:
                # The library lacks the 64-bit integers, so those pass through it as doubles.
                fields[field.name] = PointField(field.name, field.offset, min(field.datatype, PointField.FLOAT64))
    shape = (cloud.height, cloud.width)
    mended = PointCloud2(cloud.header, *shape, [*fields.values()], False, cloud.point_step, row_step, data, False)
    points = read_points(mended).reshape(shape)
    return {name: points[name].view(types[name]) for name in fields}


def _check_steps(xyz: np.ndarray) -> None:
    """Refuse a registered cloud that lies so far from zero, as in UTM, that float32 can't hold its leaves."""
    sample = np.abs(xyz[:, :: xyz.shape[1] // PROBES + 1]).max(axis=0)
    returns = sample[(sample > 0) & (sample < BEYOND_EARTH)]
    if xyz.dtype == np.float32 and len(returns) > PROBES // 8 and returns.min() >= FLOAT32_REACH:
        raise InputError(
            f"its points are float32 over {FLOAT32_REACH / 1000:.0f} km from zero, which is too coarse for leaves; "
            "send them as float64, or in a frame near the field"
        )


def _colours(columns: dict[str, np.ndarray]) -> np.ndarray | None:
    """Drivers pack the three bytes into one field, which most declare as a float, and leave its alpha to chance."""
    for name in COLOUR_FIELDS:
        if name in columns and columns[name].itemsize == 4:
            packed = columns[name].view(columns[name].dtype.str[0] + "u4").astype(np.uint32).ravel()
            return np.where(packed & ~OPAQUE, packed | OPAQUE, np.uint32(0))  # black: the colour camera didn't see it
    return None


def _seconds_after(stamp: int, values: np.ndarray) -> np.ndarray | None:
    """Read per-point times: whole nanoseconds or seconds from the stamp, or either since the epoch."""
    relative = (1 / SECOND if values.dtype.kind in "iu" else 1.0, 0.0)
    for unit, start in (relative, (1.0, stamp / SECOND), (1 / SECOND, stamp / SECOND)):
        first, last = float(values.min()) * unit - start, float(values.max()) * unit - start
        if -LONGEST_SWEEP <= first < last <= LONGEST_SWEEP:
            return (values.astype(float) * unit - start).astype(np.float32)
    return None


def cloud_message(header: Any, points: np.ndarray, **extra: np.ndarray) -> Any:
    """Pack (N, 3) or (height, width, 3) points, in their own dtype, with further fields of the same shape."""
    columns = dict(zip("xyz", np.moveaxis(points, -1, 0), strict=True)) | extra
    layout = np.dtype([(name, column.dtype.newbyteorder("<")) for name, column in columns.items()])
    records = np.atleast_2d(np.empty(points.shape[:-1], layout))
    datatypes, fields, offset = {form: number for number, form in FORMATS.items()}, [], 0
    for name, column in columns.items():
        records[name] = column
        datatype = datatypes[column.dtype.str[1:]]
        fields.append(message("sensor_msgs/PointField", name=name, offset=offset, datatype=datatype, count=1))
        offset += column.itemsize
    height, width = records.shape
    shape = {"height": height, "width": width, "point_step": offset, "row_step": offset * width}
    return message(CLOUD, header=header, fields=fields, data=records.ravel().view(np.uint8), **shape)
