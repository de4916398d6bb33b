"""Checksums of rows. They are stored, so their arithmetic is part of the study's format."""

from collections.abc import Sequence
from functools import reduce
from zlib import crc32

import numpy as np


def checksum(*cells: object) -> int:
    return checksum_of_rows([cells])


def checksum_of_rows(rows: Sequence[Sequence], start: int = 0) -> int:
    """Return the CRC-32 of the rows, column by column, or -1 where a column mixes text, bytes and numbers."""
    try:
        for column in zip(*rows, strict=True):
            if isinstance(column[0], str):
                start = reduce(_extend, map(str.encode, column), start + 1)
            elif isinstance(column[0], bytes):
                start = reduce(_extend, column, start + 2)
            else:
                start = crc32(np.array(column, "<f8").tobytes(), start)
    except (TypeError, ValueError):
        return -1
    return start


def _extend(start: int, cell: bytes) -> int:
    return crc32(cell, start)
