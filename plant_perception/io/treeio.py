"""Skeletons in the TreeIO format: a header, then nodes `(x,y,z,radius)` with side branches in brackets. +Y is up."""

import re
from pathlib import Path

import numpy as np

from plant_perception.errors import InputError
from plant_perception.model import STEM, Skeleton

DIVIDER = b"#####"
MOST_BYTES = 100_000_000
TOKEN = re.compile(rb"\(([^()\[\]]*)\)|(\S)")


def read_tree(path: Path) -> Skeleton:
    """Return the skeleton with +Z up, around its root. A radius that is absent or not positive is NaN."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path}: a .tree file may have at most {MOST_BYTES // 10**6} MB. Is this the right file?")
        body = path.read_bytes().rpartition(DIVIDER)[2]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    try:
        rows, parents = _parse(body)
    except ValueError as error:
        raise InputError(f"{path}: this is not a whole TreeIO skeleton ({error}). Export it again.") from error
    x, y, z = (rows[:, :3] - rows[0, :3]).T
    radii = np.where(rows[:, 3] > 0, rows[:, 3], np.nan).astype(np.float32)
    return Skeleton(np.column_stack([x, -z, y]).astype(np.float32), parents, radii, np.full(len(rows), STEM))


def _parse(body: bytes) -> tuple[np.ndarray, np.ndarray]:
    rows: list[list[float]] = []
    parents, forks, last = [], [], -1
    for match in TOKEN.finditer(body):
        if match[1] is not None:
            numbers = [float(number) for number in match[1].split(b",")]
            if len(numbers) not in (3, 4):
                raise ValueError(f"node {len(rows) + 1} has {len(numbers)} numbers")
            rows.append([*numbers, 0.0][:4])
            parents.append(last)
            last = len(rows) - 1
        elif match[2] == b"[" and rows:
            forks.append(last)
        elif match[2] == b"]" and forks:
            last = forks.pop()
        else:
            raise ValueError(f"a stray {match[2].decode('latin-1')!r} after {len(rows)} nodes")
    if forks or not rows:
        raise ValueError("a branch is left open" if forks else "it has no nodes")
    table = np.array(rows)
    if not (np.abs(table[:, :3]) < 1e9).all():
        raise ValueError("a coordinate is not a usable number")
    return table, np.array(parents)
