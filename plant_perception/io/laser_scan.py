"""LaserScan, as line scanners and planar lidars send it."""

from typing import Any

import numpy as np

from plant_perception.errors import InputError
from plant_perception.io.messages import frame_of, stamp_of
from plant_perception.io.pointcloud2 import LONGEST_SWEEP, Frame


def read_scan(topic: str, scan: Any) -> Frame:
    """Unpack a LaserScan. Ranges outside its own limits are no returns."""
    ranges, beams = np.asarray(scan.ranges, np.float32), np.arange(len(scan.ranges))
    if not np.isfinite([scan.angle_min, scan.angle_increment]).all() or (len(beams) > 1 and not scan.angle_increment):
        raise InputError("a scan has no usable angle_min and angle_increment; mend its driver")
    angles = scan.angle_min + scan.angle_increment * beams
    ranges = np.where((ranges >= scan.range_min) & (ranges <= (scan.range_max or np.finfo("f4").max)), ranges, np.nan)
    with np.errstate(invalid="ignore"):  # an infinite range_max lets infinity through
        xyz = (np.stack([np.cos(angles), np.sin(angles), np.zeros(len(beams))]) * ranges).astype(np.float32)
    sweeps = len(beams) > 1 and 0 < abs(scan.time_increment) * len(beams) <= LONGEST_SWEEP
    times = (scan.time_increment * beams).astype(np.float32) if sweeps else None
    return Frame(topic, frame_of(scan), stamp_of(scan.header.stamp), xyz, len(beams), times)
