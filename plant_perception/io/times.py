"""Dates as people write them: ISO 8601, or else the one format that fits their whole column."""

import re
from calendar import month_name
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from plant_perception.errors import InputError

ISO = ("%Y %m %d",)
# Formats in one group can be taken for each other. Their parts are parted by spaces, as a date's are before it is read.
GROUPS = (
    ("%d %m %Y", "%m %d %Y"),
    ("%d %m %y", "%m %d %y", "%y %m %d"),
    *((form,) for form in (*ISO, "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")),
)
CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I%p", "%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p")
CLOCK = re.compile(
    r"(?<![\d+])(?P<clock>\d\d?(?::\d\d){1,2}(?:\.\d{1,6})?|\d\d?(?= ?[ap]m))\d* ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r" ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
COMPACT = re.compile(
    r"^(\d{4})[-_]?(\d\d)[-_]?(\d\d)(?:[t_ -]?(\d\d)(?:[-_.]?(\d\d)(?:[-_.]?(\d\d))?)?(?=$|z|[+.-]))?(?!\d)"
)
MONTHS = {name.lower(): name[:3] for name in (*month_name, "Sept")}
FILLERS = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(at|of)\b|(?<=\d)(st|nd|rd|th|t)\b")
LONGEST_TRIAL = timedelta(days=3 * 366)  # a reading that spreads a column further has taken days for years
MEND = "Write it as 2026-05-31, 2026-05-31 09:30 or 2026-05-31T09:30+02:00."


def column_formats(texts: Iterable[str]) -> set[str]:
    """Return the formats that fit all dates of their group in a column. Cells that are no dates don't count."""
    readings, fitting = [_readings(text) for text in set(texts)], set[str]()
    for group in GROUPS:
        cells = [cell for cell in readings if cell.keys() & group]
        columns = {
            form: [cell[form] for cell in cells] for form in group if cells and all(form in one for one in cells)
        }
        likely = {form for form, times in columns.items() if max(times) - min(times) < LONGEST_TRIAL}
        fitting |= likely or columns.keys()
    return fitting


def parse_time(text: str, where: str, formats: Collection[str] | None = None) -> datetime:
    """Return a time in UTC, given its `column_formats`. One with no zone is in UTC; an ambiguous one is refused."""
    if re.fullmatch(r"\d{10}(\.\d+)?", text):
        return datetime.fromtimestamp(float(text), timezone.utc)
    if not (readings := _readings(text)):
        fault = "a spreadsheet's count of days" if re.fullmatch(r"\d{5}([.,]\d+)?", text) else "not a whole date"
        raise InputError(f"{where}: {text!r} is {fault}. {MEND}")
    times = sorted({time for form, time in readings.items() if formats is None or form in formats})
    if not times:
        raise InputError(f"{where}: {text!r} has day, month and year in another order than other rows. {MEND}")
    if len(times) > 1:
        choice = " or ".join(f"{time:%Y-%m-%d}" for time in times)
        raise InputError(f"{where}: {text!r} is ambiguous, since it may be {choice}. {MEND}")
    return times[0]


def _readings(text: str) -> dict[str, datetime]:
    """Return the time that each fitting format gives."""
    text = " ".join(text.casefold().replace(".m.", "m").split())
    text = re.sub(r"(?<=:\d\d:\d\d),(?=\d)", ".", re.sub(r"(?<=\d)h(?=\d\d)", ":", text))  # as in 9h30 and 09:30:00,5
    text = COMPACT.sub(
        lambda m: "-".join(m.group(1, 2, 3)) + (f" {m[4]}:{m[5] or '00'}:{m[6] or '00'}" if m[4] else ""), text
    )
    since_midnight = timedelta()
    if match := CLOCK.search(text):
        clocks = _fitting(match["clock"] + (match["half"] or ""), CLOCKS)
        if not clocks:
            return {}
        offset = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
        since_midnight = min(clocks.values()) - datetime(1900, 1, 1) + (offset if match["sign"] == "-" else -offset)
        text = f"{text[: match.start()]} {text[match.end() :]}"
    parts = [MONTHS.get(part, part) for part in re.findall(r"\d+|[^\W\d_]+", FILLERS.sub(" ", text))]
    dates = _fitting(" ".join(parts), ISO) or _fitting(" ".join(parts), (form for group in GROUPS for form in group))
    return {
        form: date.replace(tzinfo=timezone.utc) + since_midnight for form, date in dates.items() if 1 < date.year < 9999
    }


def _fitting(text: str, formats: Iterable[str]) -> dict[str, datetime]:
    found = {}
    for form in formats:
        with suppress(ValueError):
            found[form] = datetime.strptime(text, form)
    return found
