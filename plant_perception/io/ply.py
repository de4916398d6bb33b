"""The vertices of a PLY file."""

import io
import re
from itertools import islice
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyListProperty

HEADER_REACH = 1 << 16  # bytes
ELEMENT = re.compile(rb"(element\s+\S+\s+)(\d+)")


def read_vertices(path: Path) -> tuple[int, np.ndarray]:
    """Return the number of vertices that the header announces, and those that the file holds.

    plyfile takes text and meshes one value at a time, so where it can it reads only the header, and NumPy the rest.
    """
    with path.open("rb") as stream:
        match = re.search(rb"ply\s.*?end_header[ \t]*\r?\n", stream.read(HEADER_REACH), re.DOTALL)
        if not match:
            raise ValueError("it has no whole PLY header")
        header = re.sub(rb"(?m)^(comment|obj_info)\b.*\n|[ \t]+(?=\r?$)", b"", match[0])
        ply = PlyData.read(io.BytesIO(ELEMENT.sub(rb"\g<1>0", header)), mmap=False)
        vertex = ply["vertex"]
        if ply.elements[0] is not vertex or any(isinstance(one, PlyListProperty) for one in vertex.properties):
            vertices = PlyData.read(path)["vertex"].data
            return len(vertices), vertices
        announced = int(ELEMENT.findall(header)[0][1])
        stream.seek(match.end())
        room = path.stat().st_size - match.end()
        if not ply.text:
            layout = vertex.dtype(ply.byte_order)
            return announced, np.fromfile(stream, layout, min(announced, room // layout.itemsize))
        # Text keeps all its digits, as UTM needs, even where the header says float.
        layout = np.dtype([(one.name, float) for one in vertex.properties])
        rows = islice(filter(bytes.strip, stream), announced)
        return announced, np.loadtxt(rows, layout, ndmin=1) if announced and room else np.empty(0, layout)
