"""The visits of a study."""

import hashlib
import json
import sqlite3
import time as clock
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

from plant_perception.errors import InputError
from plant_perception.store.damage import MEND

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
MICROSECOND = timedelta(microseconds=1)
DAY = 86_400_000_000  # microseconds
UNDATED_START = 10_957 * DAY  # visits without a time follow each other by a day, from the year 2000
OPEN, FINAL, ENDED, ALL = ("open",), ("final",), ("final", "removed"), ("open", "final", "removed")  # sets of states


@dataclass(frozen=True)
class Visit:
    """A row of the table `visits`, which schema.sql explains."""

    id: int
    key: str
    site: str
    moment: int
    dated: bool
    source: str
    fingerprint: str
    details: dict[str, str]
    model: str
    state: str
    chain: int
    revision: int
    touched: float
    flags: str = ""
    successor: int | None = None
    damaged: bool = False  # its rows have changed on the disk, so it has no plants until it is measured again

    @property
    def time(self) -> datetime:
        return EPOCH + self.moment * MICROSECOND

    @property
    def stamp(self) -> str:
        """The time as the tables give it; empty where it is unknown."""
        return self.time.isoformat(timespec="seconds") if self.dated else ""

    @property
    def name(self) -> str:
        """How a message names it."""
        return f"the visit to {self.site}{f' of {self.stamp}' if self.dated else ''}, from {self.source}"


def moment_of(time: datetime) -> int:
    return ((time if time.tzinfo else time.replace(tzinfo=timezone.utc)) - EPOCH) // MICROSECOND


def visit_key(site: str, time: datetime | None, fingerprint: str) -> str:
    """Return the permanent id of a visit, from its site, time and content."""
    return hashlib.sha256(json.dumps([site, time and moment_of(time), fingerprint]).encode()).hexdigest()[:16]


def select_visits(connection: sqlite3.Connection, states: Sequence[str] = FINAL, **equal: object) -> list[Visit]:
    """Return the visits in those states whose columns have those values, by site and in time order.

    Earlier measurements are left out, unless their `successor` is given.
    """
    columns, listed = (
        ", ".join(Visit.__dataclass_fields__).replace("damaged", "id IN damaged"),
        ", ".join(map(repr, states)),
    )
    equal = {"successor": None} | equal
    condition = " AND ".join([f"state IN ({listed})", *(f"{name} IS :{name}" for name in equal)])
    rows = connection.execute(f"SELECT {columns} FROM visits WHERE {condition} ORDER BY site, moment, id", equal)
    return [Visit(*row[:7], _object(row[7]), *row[8:]) for row in rows]  # type: ignore[call-arg]


def first_visit(connection: sqlite3.Connection, states: Sequence[str] = FINAL, **equal: object) -> Visit | None:
    return next(iter(select_visits(connection, states, **equal)), None)


def stored_settings(connection: sqlite3.Connection, visit: Visit) -> dict[str, Any]:
    """Return the settings that a visit was measured with."""
    return _object(connection.execute("SELECT settings FROM visits WHERE id = ?", (visit.id,)).fetchone()[0])


def visits_of_site(connection: sqlite3.Connection, site: str) -> list[Visit]:
    return select_visits(connection, site=site)


def numbered(visits: Sequence[Visit], number: int) -> Visit:
    """Return one of a site's final visits by its number in the tables."""
    if not 1 <= number <= len(visits):
        raise InputError(f"site {visits[0].site} has no visit {number}. Its visits are 1 to {len(visits)}.")
    return visits[number - 1]


def insert_visit(
    connection: sqlite3.Connection, site: str, time: datetime | None, replaces: Visit | None, columns: Mapping[str, Any]
) -> Visit:
    """Add an open visit. Of two at the same time, the one added later counts as the later."""
    if replaces:
        moment = replaces.moment
    elif time is None:
        last = connection.execute(
            "SELECT max(moment) FROM visits WHERE site = ? AND successor IS NULL", (site,)
        ).fetchone()[0]
        moment = UNDATED_START if last is None else last + DAY
    else:
        moment = moment_of(time)
        while select_visits(connection, ALL, site=site, moment=moment):
            moment += 1
    row = {"site": site, "moment": moment, "dated": time is not None, "touched": clock.time(), **columns}
    cursor = connection.execute(
        f"INSERT INTO visits ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", tuple(row.values())
    )
    return select_visits(connection, ALL, id=cursor.lastrowid)[0]


def amend_visit(connection: sqlite3.Connection, visit: Visit, **columns: object) -> Visit:
    """Set those columns. Where that changes the visit's ids or points, use `revise_visit`."""
    changes = ", ".join(f"{name} = ?" for name in columns)
    connection.execute(f"UPDATE visits SET {changes} WHERE id = ?", (*columns.values(), visit.id))
    return select_visits(connection, ALL, id=visit.id, successor=columns.get("successor", visit.successor))[0]


def revise_visit(connection: sqlite3.Connection, visit: Visit, **columns: object) -> Visit:
    """Count one more revision of the visit, and set those columns."""
    connection.execute("UPDATE visits SET revision = revision + 1 WHERE id = ?", (visit.id,))
    return amend_visit(connection, visit, touched=clock.time(), **columns)


def delete_visit(connection: sqlite3.Connection, visit: Visit) -> None:
    connection.execute("DELETE FROM visits WHERE id = ?", (visit.id,))


def delete_half_read_visits(connection: sqlite3.Connection) -> None:
    """A recorded input that was left half done is read again; a live visit can only be carried on."""
    connection.execute("DELETE FROM visits WHERE state = 'open' AND fingerprint != ''")


def new_chain(connection: sqlite3.Connection, site: str) -> int:
    query = "SELECT max(chain) + 1 FROM visits WHERE site = ? AND state != 'open'"
    return connection.execute(query, (site,)).fetchone()[0] or 0


def damage_reports(connection: sqlite3.Connection) -> list[str]:
    """Name each damaged visit that the results lack, with the mend."""
    named = {visit.id: visit.name for visit in select_visits(connection)}
    rows = connection.execute("SELECT id, source FROM damaged CROSS JOIN visits ON id = visit WHERE state != 'removed'")
    return [
        f"{named.get(visit, source)}, is damaged in the study, so its plants are left out. {MEND}."
        for visit, source in rows
    ]


def _object(document: str) -> dict[str, Any]:
    """A damaged visit must still be listed."""
    try:
        return dict(json.loads(document))
    except (TypeError, ValueError):
        return {}
