"""The labelled PLY of each visit."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from plant_perception.io.outputs import Outputs, has_marker, numbered_paths
from plant_perception.io.writing import writing_to
from plant_perception.store.points import DamagedPoints, count_points, has_colour, labelled_points
from plant_perception.store.visits import Visit, select_visits

FOLDER = "clouds"
FLOAT32_REACH = 512.0  # m; farther from zero, float32 would round by over 0.03 mm


def cloud_path(visit: Visit) -> Path:
    """Return a path inside the study that holds for good, whatever the site is called."""
    site = re.sub(r"[^A-Za-z0-9_]+", "-", visit.site).strip("-")[:60] or "site"
    return Path(FOLDER, "_".join(filter(None, (site, visit.stamp[:10], visit.key))) + ".ply")


def find_cloud(outputs: Outputs, visit: Visit) -> Path:
    """Return where the visit's cloud is: under its own name, or beside that if the user has edited it."""
    names = pairwise(numbered_paths(outputs.folder / cloud_path(visit)))
    return next(path for path, following in names if not (following.exists() and outputs.is_listed(following)))


def write_cloud(connection: sqlite3.Connection, visit: Visit, outputs: Outputs) -> Path:
    """Write the visit's labelled points piece by piece, unless the file is up to date. Return its path."""
    header = next(_content(connection, visit))
    for path in numbered_paths(outputs.folder / cloud_path(visit)):
        with writing_to(path):
            if has_marker(path, header) and (
                outputs.is_intact(path, quick=True) or _adopt(connection, visit, outputs, path)
            ):
                return path
            if not path.exists() or outputs.is_intact(path):
                break
    with outputs.write(path, header) as scratch, scratch.open("wb") as output:
        output.writelines(_content(connection, visit))
    if path.name != cloud_path(visit).name:
        outputs.warnings.append(f"{cloud_path(visit)} may have been edited, so it stays, and ours is now {path.name}")
    return path


def adopt_clouds(connection: sqlite3.Connection, folder: Path) -> None:
    """List the unchanged clouds of a version that kept no manifest. Once ids change, they can't be told any more."""
    with writing_to(folder), Outputs(folder) as outputs:
        for visit in select_visits(connection):
            if (path := folder / cloud_path(visit)).is_file():
                with suppress(DamagedPoints):
                    _adopt(connection, visit, outputs, path)


def _adopt(connection: sqlite3.Connection, visit: Visit, outputs: Outputs, path: Path) -> bool:
    return not outputs.is_listed(path) and outputs.adopt(path, map(bytes, _content(connection, visit)))


def _content(connection: sqlite3.Connection, visit: Visit) -> Iterator[Any]:
    """Yield the header's bytes, and then the points' in pieces."""
    count, reach = count_points(connection, visit)
    name, code = ("float", "<f4") if reach < FLOAT32_REACH else ("double", "<f8")
    channels = ("red", "green", "blue") if has_colour(connection, visit) else ()
    labels = [("semantic", "u1"), ("plant_id", "<i4"), ("leaf_id", "<i4")]
    layout = np.dtype([("xyz", code, 3), *labels, ("rgb", "u1", (len(channels),))])
    yield (
        f"ply\nformat binary_little_endian 1.0\ncomment revision {visit.id}.{visit.revision} {visit.touched!r}\n"
        f"element vertex {count}\nproperty {name} x\nproperty {name} y\nproperty {name} z\n"
        "property uchar semantic\nproperty int plant_id\nproperty int leaf_id\n"
        + "".join(f"property uchar {channel}\n" for channel in channels)
        + "end_header\n"
    ).encode()
    for piece in labelled_points(connection, visit):
        vertices = np.empty(len(piece.points), layout)
        vertices["xyz"], vertices["semantic"] = piece.points, piece.semantic
        vertices["plant_id"], vertices["leaf_id"] = piece.plant_ids, piece.leaf_ids
        if channels:
            vertices["rgb"] = piece.colours
        yield vertices.data
