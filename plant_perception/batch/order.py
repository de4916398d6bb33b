"""Undated files are visits in the order given, which a shell gets wrong from the tenth on."""

import re
from collections.abc import Sequence
from itertools import pairwise
from os.path import commonpath, relpath

from plant_perception.errors import InputError

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = re.compile(f"(?<![a-z])({'|'.join(MONTHS)})")


def check_order(stored: Sequence[str], new: Sequence[str]) -> None:
    """Refuse the new paths of a site if, after those of its stored visits, they run like day1 day10 day2."""
    for first, second in pairwise([*stored[-1:], *new]):
        if _sorted_as_text(first, second):
            first, second = (relpath(path, commonpath([first, second])) for path in (first, second))
            raise InputError(
                f"{first} would be tracked before {second}, as a shell orders them, so none of the {len(new)} new "
                "undated files was stored. Name them in the order of their visits, as `$(ls -v *.ply)` does, "
                "or give each its time in a scan list."
            )


def _sorted_as_text(first: str, second: str) -> bool:
    """Tell whether the names first differ in a number, and only its spelling puts the greater one first."""
    months = [MONTHS.index(found[-1]) for name in (first, second) if (found := MONTH.findall(name.casefold()))]
    if len(months) == 2 and 0 < (months[1] - months[0]) % 12 < 6:  # as in 28_may, 4_june
        return False
    for one, other in zip(re.split(r"([0-9]+)", first), re.split(r"([0-9]+)", second), strict=False):
        if one != other:
            # Most locales also put day10.ply before day1.ply.
            return one.isdecimal() and int(one) > int(other) and (one < other or one.startswith(other))
    return False
