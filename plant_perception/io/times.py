"""Dates as people write them."""

import re
from collections.abc import Sequence
from datetime import datetime, timezone

from dateutil import parser

from plant_perception.errors import InputError

DAY_AND_MONTH = re.compile(r"(?:^|\s)(\d{1,2})[./-] ?(\d{1,2})[./-] ?\d{2}")
MEND = "Write it as 2026-05-31, 2026-05-31 09:30 or 2026-05-31T09:30+02:00."


def day_comes_first(texts: Sequence[str]) -> bool | None:
    """Say whether a column of dates like 01/05/2026 has the day first; None where none of them settles it."""
    pairs = [(int(match[1]), int(match[2])) for match in map(DAY_AND_MONTH.search, texts) if match]
    day_first, month_first = any(first > 12 for first, _ in pairs), any(second > 12 for _, second in pairs)
    return day_first if day_first != month_first else None


def parse_time(text: str, where: str, day_first: bool | None = None) -> datetime:
    """Return a time in UTC. One without a zone is taken to be in UTC, and an ambiguous one is refused."""
    if re.fullmatch(r"\d{10}(\.\d+)?", text):
        return datetime.fromtimestamp(float(text), timezone.utc)
    match = DAY_AND_MONTH.search(text)
    if match and day_first is None and int(match[1]) != int(match[2]) and max(int(match[1]), int(match[2])) <= 12:
        raise InputError(f"{where}: {text!r} is ambiguous, since the day or the month may come first. {MEND}")
    plain = re.sub(r"(UTC|GMT)(?=[+-])", "", text)  # dateutil reads UTC+2 as POSIX does, two hours behind
    try:
        # Two defaults show up a year, month or day that the text leaves out.
        time, other = (
            parser.parse(plain, default=default, dayfirst=bool(match and day_first), tzinfos=_offset)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        if time != other or re.fullmatch(r"\d{1,7}", text):
            raise ValueError("incomplete")
        return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{where}: {text!r} is not a whole date. {MEND}") from error


def _offset(zone: str | None, seconds: int | None) -> int:
    if zone and seconds is None:
        raise ValueError(f"the name {zone} means different zones in different countries")
    return seconds or 0
