"""The scan list: a table of inputs with their sites and times."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from plant_perception.errors import InputError
from plant_perception.io.tables import WORKBOOKS, Columns, Row, read_table
from plant_perception.io.times import column_formats, parse_time

COLUMNS: Columns = {"path": ("file", "filename", "file_name"), "site": (), "time": ("date", "datetime", "timestamp")}

POINT = re.compile(r"^[ \t]*([-+]?\d+(\.\d+)?(e[-+]?\d+)?([ \t,;|]+|(?=\r?$))){3,}\r?$", re.MULTILINE)  # only numbers


@dataclass(frozen=True)
class Scan:
    """A bag or cloud file, as a visit to a site."""

    path: Path
    site: str
    time: datetime | None = None
    details: dict[str, str] = field(default_factory=dict)  # the list's other columns


def is_scan_list(path: Path) -> bool:
    """Tell a scan list from a cloud saved as text, by its headings and its rows."""
    if path.suffix.lower() in WORKBOOKS:
        return True
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") or not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        head = stream.read(4096)
    words = set(re.findall(r"\w+", head.casefold()))
    columns = sum(bool(words & {name, *aliases}) for name, aliases in COLUMNS.items())
    return columns >= 2 and not POINT.search(head)


def read_scan_list(path: Path) -> tuple[list[Scan], list[InputError]]:
    """Return the usable rows, and what is wrong with each of the others."""
    rows = read_table(path, COLUMNS)
    formats = column_formats([time_text(row) for row in rows])
    scans, faults = [], []
    for row in rows:
        try:
            time = parse_time(time_text(row) or row.text("time"), row.where, formats)
            details = {name: cell for name, cell in row.cells.items() if name not in (*COLUMNS, "date")}
            listed = Path(row.text("path").replace("\\", "/")).expanduser()
            scans.append(Scan(path.parent / listed, row.text("site"), time, details))
        except InputError as fault:
            faults.append(fault)
    return scans, faults


def time_text(row: Row) -> str:
    """Join a `date` column with a `time` column that holds only the hour."""
    date, time = row.cells.get("date", ""), row.cells.get("time", "")
    return f"{date} {time}".strip() if re.match(r"\d{1,2}:|$", time) else time
