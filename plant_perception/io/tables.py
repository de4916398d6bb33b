"""Tables as people save them: delimited text or a workbook, with the header found by its column names."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from plant_perception.errors import InputError
from plant_perception.io.dialects import find_delimiter, split_rows

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
HEADER_REACH = 50  # rows that may stand above the header
MOST_BYTES = 100_000_000
DECIMAL = re.compile(r"(?!-?[1-9]\d{0,2}[.,]\d{3}$)-?\d+([.,])\d+")  # a number whose mark can't be one of thousands

Columns = Mapping[str, Sequence[str]]  # our name for a column -> other names that people give it


@dataclass(frozen=True)
class Row:
    where: str  # the file and row, for messages
    cells: dict[str, str]
    doubtful_mark: str = ""  # the one of point and comma that this table may use to group thousands

    def text(self, column: str) -> str:
        """Return a cell that must be filled."""
        if not self.cells.get(column):
            raise InputError(f"{self.where}: `{column}` is empty. Fill it in, or delete the row.")
        return self.cells[column]

    def number(self, column: str) -> float:
        """Return a cell's number, written with a decimal point or comma."""
        text = self.text(column)
        if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", text) and text[-4] == self.doubtful_mark:
            raise InputError(
                f"{self.where}: `{column}` is {text!r}, which may have decimals or thousands. "
                "Write all numbers with the same decimal mark, and without grouping."
            )
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"{self.where}: `{column}` is {text!r}. Write a plain number, such as 1234.5.")
        return value


def column_name(heading: str) -> str:
    """Return a heading in lower case with underscores, so that `Length (cm)` is `length_cm`."""
    return re.sub(r"[\W_]+", "_", heading.casefold().replace("²", "2").replace("^", "")).strip("_")


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> list[Row]:
    """Return the filled rows below the first header that has the required columns."""
    known = {**required, **(optional or {})}
    missing = list(required)
    for grid in _grids(path, known):
        rows = enumerate(grid, 1)
        for _, headings in islice(rows, HEADER_REACH):
            names = _names(headings, known)
            missing = min(missing, [name for name in required if name not in names], key=len)
            if not missing:
                return _body(path, names, rows)
    raise InputError(
        f"{path}: no header has the column {' and '.join(f'`{name}`' for name in missing)}. "
        f"The table needs the columns {', '.join(required)}."
    )


def _names(headings: Sequence[str], known: Columns) -> list[str]:
    names = [column_name(heading) for heading in headings]
    for name, aliases in known.items():
        found = next((alias for alias in (name, *aliases) if alias in names), None)
        if found:
            names[names.index(found)] = name
    return names


def _body(path: Path, names: list[str], rows: Iterator[tuple[int, Sequence[str]]]) -> list[Row]:
    twice = [name for name in names if name and names.count(name) > 1]
    if twice:
        raise InputError(f"{path}: two columns are called `{twice[0]}`. Rename one.")
    body, numbered = {}, list(rows)
    # R's write.table gives its row names no heading.
    filled = [row for _, row in numbered if any(row)]
    has_row_names = all(len(row) == len(names) + 1 and row[0] == str(count) for count, row in enumerate(filled, 1))
    has_row_names &= any(row[-1] for row in filled)  # and not just a delimiter at each row's end
    for number, row in numbered:
        cells = [cell.strip() for cell in row[has_row_names:]]
        if not any(cells) or cells[0].startswith("# ") or cells[0].casefold() == "total":
            continue
        if any(cells[len(names) :]):
            raise InputError(f"{path}, row {number}: more cells than headings. Put cells that hold a comma in quotes.")
        cells += [""] * len(names)
        body[f"{path}, row {number}"] = {name: cells[i] for i, name in enumerate(names) if name}
    if not body:
        raise InputError(f"{path}: there are no rows below the header.")
    marks = {match[1] for row in body.values() for match in map(DECIMAL.fullmatch, row.values()) if match}
    doubtful = "." if marks == {","} else ","
    return [Row(where, cells, doubtful) for where, cells in body.items()]


def _grids(path: Path, known: Columns) -> Iterator[Iterator[Sequence[str]]]:
    """Yield each way to read the file as rows of cells: every sheet, or the text."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path}: a table may have at most {MOST_BYTES // 10**6} MB. Is this the right file?")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    if path.suffix.lower() in WORKBOOKS:
        yield from _sheets(path, content)
    else:
        yield _delimited(path, decode(path, content), known)


def decode(path: Path, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8. Save it as `CSV UTF-8`, or as a workbook."
        ) from error


def _delimited(path: Path, text: str, known: Columns) -> Iterator[Sequence[str]]:
    """The line that names most columns is the header, and only it and the rows below show the delimiter."""
    head = [line for line in islice(io.StringIO(text, newline=""), HEADER_REACH) if line.strip()]
    spellings = [rf"(^|_)({'|'.join((name, *aliases))})(_|$)" for name, aliases in known.items()]
    named = [sum(bool(re.search(spelling, column_name(line))) for spelling in spellings) for line in head]
    header = max(range(len(head)), key=lambda index: (named[index], index), default=0)
    try:
        yield from split_rows(io.StringIO(text, newline=""), find_delimiter(head[header:], has_header=True))
    except csv.Error as error:
        raise InputError(f"{path}: this is not a table ({error}). Save it as CSV or Excel.") from error


def _sheets(path: Path, content: bytes) -> Iterator[Iterator[Sequence[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_unpacked_size(path, content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in book.sheet_names:
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            yield ([_cell_text(cell) for cell in row] for row in rows)
    except CalamineError as error:
        raise InputError(f"{path}: the workbook can't be read ({error}). Save it again.") from error


def _check_unpacked_size(path: Path, content: bytes) -> None:
    """Newer workbooks are zip files, of which a small one may unpack to gigabytes."""
    with suppress(BadZipFile), ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
            raise InputError(f"{path}: a table may unpack to at most {MOST_BYTES // 10**6} MB. Is this the right file?")


def _cell_text(cell: object) -> str:
    if isinstance(cell, date | time):
        return cell.isoformat()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
