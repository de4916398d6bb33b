"""Clouds saved as rows of text, with or without a header, a title, a point count or row names."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from plant_perception.errors import InputError
from plant_perception.io.dialects import NUMBER, SPACES, find_delimiter, split_rows
from plant_perception.io.point_fields import Fields
from plant_perception.io.units import METRES, axis_of, unit_in_comments

HEAD = 60  # lines in which the rows of points must start
FEWEST_COUNTED = 10  # rows that show a column to be a counter
QUOTED_DECIMAL = re.compile(r'"([-+]?\d+),(\d+)"')
UNNAMED = re.compile(r"(V|X|Var|Column|col_?|\.\.\.)\d+|", re.IGNORECASE)  # as R, MATLAB and Excel fill in
BLANK = ' \t\r\n,;|"\x1a'


def read_text(path: Path) -> Fields:
    """Without a header the columns are x, y, z, then 4, 5 and so on."""
    table = _Table(path)
    metres = METRES.get(unit_in_comments("".join(table.above)))
    return Fields(table.names, table.read, (metres, metres, metres) if metres else None)


class _Table:
    def __init__(self, path: Path) -> None:
        self._path, self._line = path, 0
        head = [(self._line, line) for line in islice(self._lines(), HEAD)]
        lines = [line for _, line in head]
        self._delimiter = find_delimiter([line for line in lines if _has_numbers(line)])
        rows = [self._cells(line) for line in lines]
        patterns = [pattern for pattern in map(_numeric, rows) if len(pattern) >= 3]
        if not patterns or 2 * len(patterns) < sum(_has_numbers(line) and not line[0].isalpha() for line in lines):
            example = f", without units or marks for thousands, unlike {lines[-1].strip()[:60]!r}" if lines else ""
            raise InputError(
                f"{path}: there are no points in it. A cloud needs UTF-8 rows with x, y and z as plain numbers"
                f"{example}. A scan list needs the columns path, site and time."
            )
        numeric = max(reversed(patterns), key=patterns.count)
        start = next(index for index, cells in enumerate(rows) if _numeric(cells) == numeric)
        while start and len(rows[start - 1]) == len(rows[start]) and len(_numeric(rows[start - 1])) > 1:
            start -= 1  # a broken row of points is not a title
        start += _numbers_the_columns(rows[start], rows[start + 1 :])
        self._first_line, self.above = head[start][0], lines[:start]
        self._promised = next((int(count) for line in self.above if (count := line.strip(BLANK)).isdecimal()), 0)
        body = [cells for cells in rows[start:] if _numeric(cells) == numeric]
        is_quoted = re.match(r'\s*"[^"]*"[^"]*$', lines[start]) is not None  # the first cell alone, as R names rows
        self.names = self._header(body, numeric, is_quoted)

    def read(self, names: Sequence[str]) -> list[np.ndarray]:
        columns = [self.names.index(name) for name in names]
        lines: Iterable[str] = (line for line in self._lines() if self._line >= self._first_line)
        if self._delimiter != ",":
            lines = (line.replace(",", ".") for line in lines)
        delimiter = None if self._delimiter == SPACES else self._delimiter
        try:
            table = np.loadtxt(lines, delimiter=delimiter, usecols=columns, ndmin=2, quotechar='"', comments="#")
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
                    if "NA" in line or not line.isascii():  # R's missing value, and a typeset minus
                        line = re.sub(r"\bNA\b", "nan", line).replace("\N{MINUS SIGN}", "-")
                    yield QUOTED_DECIMAL.sub(r"\1.\2", line) if '"' in line else line

    def _cells(self, line: str) -> list[str]:
        return next(split_rows([line.replace("\0", "")], self._delimiter), [])

    def _headings(self, line: str) -> list[str]:
        """A header may be parted otherwise than its rows, and spaces also part `X [m]` from its unit."""
        line = line.lstrip("/#% ").rstrip()
        cells = self._cells(line) if self._delimiter != SPACES and self._delimiter in line else []
        if not cells and (delimiter := find_delimiter([line])) != SPACES:
            cells = next(split_rows([line], delimiter))
        spaced = re.findall(r'"[^"]*"|[\[(][^\])]*[\])]|[^\s\[(]+(?:\s*[\[(][^\])]*[\])])?', line)
        return cells or [heading.strip('"') for heading in spaced]

    def _header(self, body: Sequence[Sequence[str]], numeric: list[int], is_quoted: bool) -> list[str]:
        rows = [self._headings(line) for line in self.above]
        width = max(column for column, cell in enumerate(body[0]) if cell) + 1
        for index, headings in reversed(list(enumerate(rows))):
            axes = {axis.name for axis in map(axis_of, headings) if axis}
            if axes >= {"x", "y", "z"} or any(re.match("(?i)lat(itude)?$", heading) for heading in headings):
                headings = _with_units(headings, rows[index + 1] if index + 1 < len(rows) else [])
                has_row_names = len(headings) == width - 1 and (is_quoted or _names_the_rows(body))
                return ["", *headings] if has_row_names else headings
        last = rows[-1] if rows else []
        if len(numeric) > 3 and not numeric[0] and (is_quoted or _counts_the_rows(body) or last[:1] == [""]):
            numeric = numeric[1:]
        is_header = self._delimiter != SPACES and len(last) > numeric[-1] and not all(map(UNNAMED.fullmatch, last))
        if is_header and len(numeric) > 3 and all(last[1:]) and not _numeric(last):
            raise InputError(f"{self._path}: which of {', '.join(last)} are x, y and z? Name them so.")
        for cell in body[0][numeric[0] : numeric[2]]:
            if re.match(r"\W*\d", cell) and not NUMBER.fullmatch(cell):  # skipping it would shift the axes
                raise InputError(f"{self._path}: {cell!r} is no plain number. Write it like 1234.5, or add a header.")
        names = [str(column + 1) for column in range(numeric[-1] + 1)]
        for axis, column in zip("xyz", numeric, strict=False):
            unit = (
                re.search(r"[\W_](\w\w?)\W*$", last[column - width])
                if width - numeric[0] <= len(last) <= width
                else None
            )
            names[column] = f"{axis} [{unit[1]}]" if unit and unit[1] in METRES and len(numeric) == 3 else axis
        return names


def _has_numbers(line: str) -> bool:
    """Tell a row of points, whatever its delimiter, from the titles and headings above."""
    return line.lstrip()[0] not in "#/%" and len(_numeric(re.findall(r'[^\s,;|"]+', line))) >= 3


def _numeric(cells: Sequence[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if NUMBER.fullmatch(cell)]


def _with_units(headings: list[str], below: Sequence[str]) -> list[str]:
    """Join the axes' headings with a row of units under them."""
    units = [cell.strip("[]() ").casefold() for cell in below] + [""] * len(headings)
    return [
        f"{heading} [{unit}]" if unit in METRES and (axis := axis_of(heading)) and not axis.unit else heading
        for heading, unit in zip(headings, units, strict=False)
    ]


def _has_fractions(rows: Iterable[Sequence[str]]) -> bool:
    return any(re.search(r"\d[.,]\d", cell) for cells in rows for cell in cells)


def _numbers_the_columns(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell pandas' header `0,1,2` from a point."""
    filled = list(filter(None, cells))
    return filled == [str(column) for column in range(len(filled))] and _has_fractions(below)


def _names_the_rows(body: Sequence[Sequence[str]]) -> bool:
    """Tell whether the first column, for which the header is one too short, holds R's row names rather than x."""
    first = [cells[0] for cells in body]
    if not all(map(str.isdecimal, first)):
        return not _numeric(first)
    rises = all(int(one) < int(other) for one, other in pairwise(first))
    return rises or (len(set(first)) == len(first) and _has_fractions(body))


def _counts_the_rows(body: Sequence[Sequence[str]]) -> bool:
    """Tell a counter from the x of a grid, along which y would stand still."""
    first = [cells[0] for cells in body]
    counts = first[0].isdecimal() and first == [str(int(first[0]) + row) for row in range(len(body))]
    return counts and len(body) >= FEWEST_COUNTED and len({cells[1] for cells in body}) > len(body) // 2
