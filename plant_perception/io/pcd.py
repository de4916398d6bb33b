"""The points of a PCD file."""

import io
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from plant_perception.io.point_fields import HEADER_REACH, Fields, check_count, count_records, fields_of
from plant_perception.io.unpacking import most_unpacked

LZF_RATIO = 88  # the most that PCD's compression can achieve


def read_pcd(path: Path) -> Fields:
    """pypcd4 believes the header's count, so it is given the one that the data bears out."""
    with path.open("rb") as stream:
        match = re.match(rb"(?ms).*?^DATA\s+\w+[ \t]*\r?\n", stream.read(HEADER_REACH))
        if not match:
            raise ValueError("it has no whole PCD header")
        header = match[0].decode("utf-8-sig", errors="replace")
        lines = [line for line in map(str.strip, header.splitlines()) if line and not line.startswith("#")]
        metadata = MetaData.parse_header(lines)
        layout, announced = metadata.build_dtype(), metadata.points
        stream.seek(match.end())
        if metadata.data == Encoding.BINARY:
            held = count_records(path, stream, announced, layout.itemsize, path.stat().st_size)
            return fields_of(np.fromfile(stream, layout, held))
        if metadata.data == Encoding.ASCII:
            # Text keeps all its digits, as UTM needs, even where the header says float.
            wide = [(name, float if name in ("x", "y", "z") else layout[name]) for name in layout.names or ()]
            rows = np.loadtxt(stream, wide, ndmin=1) if stream.peek(1) else np.empty(0, wide)
            check_count(path, announced, len(rows))
            return fields_of(rows)
        body = stream.read()
    (size,) = struct.unpack_from("<I", body, 4)
    if size % layout.itemsize or size > most_unpacked(len(body), LZF_RATIO):
        raise ValueError(f"its {len(body):,} packed bytes declare {size:,}")
    held = size // layout.itemsize
    check_count(path, max(announced, held), held)
    mended: Any = io.BytesIO(re.sub(r"POINTS\s+\d+", f"POINTS {held}", "\n".join([*lines, ""])).encode() + body)
    return fields_of(PointCloud.from_fileobj(mended).pc_data)
