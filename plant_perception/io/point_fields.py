"""What the reader of each cloud format returns, and the counts of points that they all check."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from plant_perception.errors import InputError

MOST_POINTS = 500_000_000
HEADER_REACH = 1 << 16  # bytes
PADDING = b"\0\t\r\n \x1a"  # what writers leave after the last point; PCL fills a whole page with zeros
HEADER_ENDS = (b"end_header", b"\nDATA ", b"LASF")


@dataclass(frozen=True)
class Fields:
    names: Sequence[str]
    read: Callable[[Sequence[str]], list[np.ndarray]]  # the values of some of them
    metres: tuple[float, float, float] | None = None  # in a unit of x, y and z, where the file says so
    is_upright: bool = False  # the file says that +Z is up


def fields_of(rows: np.ndarray) -> Fields:
    return Fields(rows.dtype.names or (), lambda names: [rows[name] for name in names])


def check_count(path: Path, announced: int, held: int = MOST_POINTS) -> None:
    claim = f"{path}: it announces {announced:,} points"
    if announced > MOST_POINTS:
        raise InputError(f"{claim}, more than the limit of {MOST_POINTS:,}. Split it into sites.")
    if announced > held:
        raise InputError(f"{claim}, but is cut off before their end. Copy or export it again.")


def miscounted(path: Path, announced: int) -> InputError:
    return InputError(
        f"{path}: its header counts {announced:,} points, but it holds an unknown number more. Export it again."
    )


def count_records(path: Path, stream: BinaryIO, announced: int, size: int, end: int) -> int:
    """Count the points of `size` bytes from the stream's place up to `end`. A writer may not have counted them all."""
    start = stream.tell()
    check_count(path, announced, max(end - start, 0) // size)
    surplus_start = stream.seek(start + announced * size)
    first = stream.read(min(end - surplus_start, HEADER_REACH))
    tail_start = stream.seek(max(surplus_start, end - HEADER_REACH))
    filled = tail_start + len(stream.read(end - tail_start).rstrip(PADDING))
    stream.seek(start)
    if filled == tail_start and not first.strip(PADDING):
        return announced
    held = -((start - filled) // size)  # the last point may itself end in zeros
    if start + held * size > end or any(mark in first for mark in HEADER_ENDS):  # or two files were joined
        raise miscounted(path, announced)
    check_count(path, held)
    return held
