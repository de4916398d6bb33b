"""The vertices of a PLY file."""

import io
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
from plyfile import PlyData, PlyElement, PlyListProperty

from plant_perception.io.point_fields import (
    HEADER_REACH,
    PADDING,
    Fields,
    check_count,
    count_records,
    fields_of,
    miscounted,
)
from plant_perception.io.units import METRES, unit_in_comments

ELEMENT = re.compile(rb"(element\s+\S+\s+)(\d+)")
OWN_COMMENT = re.compile(rb"(?m)^comment revision \d+\.\d+ ")  # of the labelled clouds that a study exports


def read_ply(path: Path) -> Fields:
    with path.open("rb") as stream:
        match = re.search(rb"ply\s.*?end_header[ \t]*\r?\n", stream.read(HEADER_REACH), re.DOTALL)
        if not match:
            raise ValueError("it has no whole PLY header")
        stream.seek(match.end())
        fields = fields_of(
            _vertices(path, stream, re.sub(rb"(?m)^(comment|obj_info)\b.*\n|[ \t]+(?=\r?$)", b"", match[0]))
        )
    if OWN_COMMENT.search(match[0]) and {"semantic", "plant_id", "leaf_id"} <= {*fields.names}:
        return replace(fields, metres=(1.0, 1.0, 1.0), is_upright=True)
    metres = METRES.get(unit_in_comments(match[0].decode(errors="replace")))
    return replace(fields, metres=(metres, metres, metres)) if metres else fields


def _vertices(path: Path, stream: BinaryIO, header: bytes) -> np.ndarray:
    """plyfile takes text and meshes one value at a time, so where it can it reads the header, and NumPy the rest."""
    ply = PlyData.read(io.BytesIO(ELEMENT.sub(rb"\g<1>0", header)), mmap=False)
    counts = {element.name: int(count) for element, (_, count) in zip(ply, ELEMENT.findall(header), strict=True)}
    vertex, announced = ply["vertex"], counts["vertex"]
    others = [element for element in ply.elements[1:] if counts[element.name]]
    check_count(path, announced)
    if ply.elements[0] is not vertex or _has_lists(vertex):
        body = io.BytesIO(header + stream.read())
        vertices = PlyData.read(body, mmap=False)["vertex"].data
        if not ply.text and body.read().strip(PADDING):
            raise miscounted(path, announced)
        return vertices
    if ply.text:
        # Text keeps all its digits, as UTM needs, even where the header says float.
        layout = np.dtype([(one.name, float) for one in vertex.properties])
        lines = (line for line in stream if line.strip(PADDING))
        has_rows = path.stat().st_size > stream.tell()
        vertices = (
            np.loadtxt(islice(lines, announced if others else None), layout, ndmin=1)
            if has_rows
            else np.empty(0, layout)
        )
        check_count(path, announced, len(vertices))
        if sum(1 for _ in lines) > sum(counts[element.name] for element in others):
            raise miscounted(path, announced)
        return vertices
    layout, end = vertex.dtype(ply.byte_order), path.stat().st_size
    if not any(map(_has_lists, others)):
        end -= sum(counts[element.name] * element.dtype().itemsize for element in others)
        return np.fromfile(stream, layout, count_records(path, stream, announced, layout.itemsize, end))
    check_count(path, announced, (end - stream.tell()) // layout.itemsize)
    vertices = np.fromfile(stream, layout, announced)
    if not _begins_here(others[0], stream, ply.byte_order, announced):
        raise miscounted(path, announced)
    return vertices


def _has_lists(element: PlyElement) -> bool:
    return any(isinstance(one, PlyListProperty) for one in element.properties)


def _begins_here(element: PlyElement, stream: BinaryIO, byte_order: str, vertices: int) -> bool:
    """Tell a mesh's first face from further vertices, whose bytes make no valid corners."""
    corners = element.properties[0]
    if element.name != "face" or not isinstance(corners, PlyListProperty):
        return True
    count_type, index_type = map(np.dtype, corners.list_dtype(byte_order))
    count = np.fromfile(stream, count_type, 1)
    if not len(count):  # cut off where only the faces are lost
        return True
    indices = np.fromfile(stream, index_type, min(int(count[0]), 255))
    return bool(count[0] >= 3 and ((indices >= 0) & (indices < vertices)).all())
