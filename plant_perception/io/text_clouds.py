"""Clouds saved as rows of text, with or without a header, a title or a point count."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from plant_perception.errors import InputError

HEAD = 60  # lines in which the rows of points must start
NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
QUOTED_DECIMAL = re.compile(r'"([-+]?\d+),(\d+)"')
BLANK = ' \t\r\n,;|"\x1a'


class TextFields:
    """The columns of a text cloud. Without a header they are x, y, z, then 4, 5 and so on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._line = 0
        head = [(self._line, line) for line in islice(self._lines(), HEAD)]
        self._delimiter, pattern = self._dialect([line for _, line in head])
        rows = [_cells(line, self._delimiter) for _, line in head]
        start = next(index for index, cells in enumerate(rows) if _numeric(cells) == pattern)
        while start and len(rows[start - 1]) == len(rows[start]) and len(_numeric(rows[start - 1])) > 1:
            start -= 1  # a broken row of points is not a title
        self._first_line = head[start][0]
        above = [line for _, line in head[:start]]
        self._promised = next((int(line.strip(BLANK)) for line in above if line.strip(BLANK).isdecimal()), 0)
        self.names = self._header(above, pattern)

    def read(self, names: Sequence[str]) -> list[np.ndarray]:
        columns = [self.names.index(name) for name in names]
        lines: Iterable[str] = (line for line in self._lines() if self._line >= self._first_line)
        if self._delimiter != ",":
            lines = (line.replace(",", ".") for line in lines)
        try:
            table = np.loadtxt(lines, delimiter=self._delimiter, usecols=columns, ndmin=2, quotechar='"', comments="#")
        except ValueError as error:
            raise InputError(
                f"{self._path}, line {self._line}: this is not a row of numbers like those above. "
                "If the file is cut off, copy it again; otherwise mend or delete the line."
            ) from error
        if len(table) < self._promised:
            raise InputError(
                f"{self._path}: it announces {self._promised} points but holds {len(table)}. "
                "If the file is cut off, copy it again; otherwise delete the count."
            )
        return list(table.T)

    def _lines(self) -> Iterator[str]:
        with self._path.open(encoding="utf-8-sig", errors="replace") as stream:
            for self._line, line in enumerate(stream, 1):
                if line.strip(BLANK):
                    yield QUOTED_DECIMAL.sub(r"\1.\2", line) if '"' in line else line

    def _dialect(self, lines: Sequence[str]) -> tuple[str | None, list[int]]:
        """Return the delimiter (None for spaces) and the columns with numbers that most of the lines have."""
        for delimiter in (";", "\t", "|", ",", None):
            patterns = [_numeric(_cells(line, delimiter)) for line in lines]
            rows = [pattern for pattern in patterns if len(pattern) >= 3]
            if rows and 2 * len(rows) >= sum(not line.lstrip()[0].isalpha() and line[0] not in "#/" for line in lines):
                return delimiter, max(reversed(rows), key=rows.count)
        raise InputError(
            f"{self._path}: there are no points in it. A cloud needs rows of x, y and z as UTF-8 text; "
            "a scan list needs the columns path, site and time."
        )

    def _header(self, above: Sequence[str], numeric: list[int]) -> list[str]:
        rows = [_cells(line.lstrip("/#% "), self._delimiter) for line in reversed(above)]
        for headings in rows:
            axes = [_axis(heading) for heading in headings]
            if {"x", "y", "z"} <= set(axes):
                return [axis or heading for axis, heading in zip(axes, headings, strict=True)]
        if rows and self._delimiter and len(numeric) > 3 and len(rows[0]) > numeric[-1] and all(rows[0]):
            raise InputError(f"{self._path}: which of {', '.join(rows[0])} are x, y and z? Name them so.")
        names = [str(column + 1) for column in range(numeric[-1] + 1)]
        for axis, column in zip("xyz", numeric, strict=False):
            names[column] = axis
        return names


def _cells(line: str, delimiter: str | None) -> list[str]:
    return [cell.strip().strip('"') for cell in line.split(delimiter)]


def _numeric(cells: Sequence[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if NUMBER.fullmatch(cell)]


def _axis(heading: str) -> str | None:
    """Return x, y or z for headings such as `X`, `//X`, `x_m`, `Z [mm]` and `Easting`."""
    name = re.sub(r"[\W_]+[cm]?m\W*$", "", heading.casefold().lstrip("/"))
    return name if name in ("x", "y", "z") else {"easting": "x", "northing": "y", "elevation": "z"}.get(name)
