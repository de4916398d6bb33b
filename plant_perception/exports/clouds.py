"""The labelled PLY of each visit."""

import re
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plant_perception.io.writing import remove_scraps, replacing
from plant_perception.store.points import count_points, has_colour, labelled_points
from plant_perception.store.visits import Visit

FOLDER = "clouds"
FLOAT32_REACH = 512.0  # m; farther from zero, float32 would round by over 0.03 mm


def cloud_path(visit: Visit) -> Path:
    """Return a path inside the study that holds for good, whatever the site is called."""
    site = re.sub(r"[^A-Za-z0-9_]+", "-", visit.site).strip("-")[:60] or "site"
    return Path(FOLDER, "_".join(filter(None, (site, visit.stamp[:10], visit.key))) + ".ply")


def write_cloud(connection: sqlite3.Connection, visit: Visit, folder: Path) -> None:
    """Write the visit's labelled points piece by piece, unless the file is up to date."""
    path = folder / cloud_path(visit)
    count, reach = count_points(connection, visit)
    name, code = ("float", "<f4") if reach < FLOAT32_REACH else ("double", "<f8")
    channels = ("red", "green", "blue") if has_colour(connection, visit) else ()
    labels = [("semantic", "u1"), ("plant_id", "<i4"), ("leaf_id", "<i4")]
    layout = np.dtype([("xyz", code, 3), *labels, ("rgb", "u1", (len(channels),))])
    header = (
        f"ply\nformat binary_little_endian 1.0\ncomment revision {visit.id}.{visit.revision} {visit.touched!r}\n"
        f"element vertex {count}\nproperty {name} x\nproperty {name} y\nproperty {name} z\n"
        "property uchar semantic\nproperty int plant_id\nproperty int leaf_id\n"
        + "".join(f"property uchar {channel}\n" for channel in channels)
        + "end_header\n"
    ).encode()
    if path.is_file() and path.stat().st_size == len(header) + count * layout.itemsize:
        with path.open("rb") as stream:
            if stream.read(len(header)) == header:
                return
    with replacing(path) as scratch, scratch.open("wb") as output:
        output.write(header)
        for piece in labelled_points(connection, visit):
            vertices = np.empty(len(piece.points), layout)
            vertices["xyz"], vertices["semantic"] = piece.points, piece.semantic
            vertices["plant_id"], vertices["leaf_id"] = piece.plant_ids, piece.leaf_ids
            if channels:
                vertices["rgb"] = piece.colours
            output.write(vertices.data)


def remove_other_clouds(visits: Sequence[Visit], folder: Path) -> None:
    """Delete the clouds of visits that were removed or replaced, and what a killed writer left."""
    remove_scraps(folder)
    remove_scraps(folder / FOLDER)
    current = {cloud_path(visit).name for visit in visits}
    for path in (folder / FOLDER).glob("*_" + "[0-9a-f]" * 16 + ".ply"):
        if path.name not in current:
            path.unlink(missing_ok=True)
