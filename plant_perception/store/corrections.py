"""The list of the user's corrections, and the marks that tie each to its organs by their keys."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from plant_perception.errors import InputError
from plant_perception.store.checksums import checksum
from plant_perception.store.visits import ENDED, revise_visit, select_visits

COLUMNS = "id, site, made, undone, description, change"
DAMAGED = "this correction is damaged in the study. It still holds, but it can't be undone"

Organ = tuple[int, int]  # a plant's row, and a leaf's number in it or 0 for the plant itself


@dataclass(frozen=True)
class Correction:
    number: int
    site: str
    made: str
    undone: bool
    description: str
    waiting: bool = field(default=False, compare=False)  # the present measurements lack all that it is about


def read_corrections(connection: sqlite3.Connection) -> list[Correction]:
    query = "SELECT correction FROM marks CROSS JOIN plants p ON p.id = plant CROSS JOIN visits v ON v.id = visit "
    waiting = {number for (number,) in connection.execute(query + "GROUP BY 1 HAVING count(successor) = count(*)")}
    return [
        Correction(*cells[:3], bool(cells[3]), cells[4], cells[0] in waiting)  # type: ignore[call-arg]
        if stored in (None, checksum(*cells))
        else Correction(cells[0], "", "", False, DAMAGED)
        for *cells, stored in connection.execute(f"SELECT {COLUMNS}, checksum FROM corrections ORDER BY id")
    ]


def change_of(connection: sqlite3.Connection, correction: Correction) -> dict[str, Any]:
    """Return what is needed to undo it."""
    if correction.description == DAMAGED:
        raise InputError(f"correction {correction.number}: {DAMAGED}. Reverse it by a new correction.")
    query = "SELECT change FROM corrections WHERE id = ?"
    return json.loads(connection.execute(query, (correction.number,)).fetchone()[0])


def store_correction(connection: sqlite3.Connection, site: str, description: str, change: dict[str, Any]) -> Correction:
    made = datetime.now(timezone.utc).isoformat(timespec="seconds")
    query = f"INSERT INTO corrections ({COLUMNS}) VALUES (NULL, ?, ?, 0, ?, ?)"
    number = connection.execute(query, (site, made, description, json.dumps(change))).lastrowid or 0
    _renew_checksum(connection, number)
    return Correction(number, site, made, False, description)


def amend_correction(connection: sqlite3.Connection, correction: Correction, **columns: object) -> None:
    """Set those columns. A damaged correction stays known as damaged."""
    changes = ", ".join(f"{name} = ?" for name in columns)
    connection.execute(f"UPDATE corrections SET {changes} WHERE id = ?", (*columns.values(), correction.number))
    if correction.description != DAMAGED:
        _renew_checksum(connection, correction.number)


def withdraw(connection: sqlite3.Connection, correction: Correction) -> None:
    """List a correction as undone, and take its marks away."""
    revise_marked(connection, correction.number)
    connection.execute("DELETE FROM organ_marks WHERE correction = ?", (correction.number,))
    amend_correction(connection, correction, undone=True)


def store_marks(connection: sqlite3.Connection, organs: Iterable[Organ], number: int, kind: str) -> None:
    connection.executemany(
        "REPLACE INTO organ_marks SELECT key, ?, ?, checksum(key, ?, ?) FROM organs WHERE plant = ? AND number = ?",
        [(number, kind, number, kind, *organ) for organ in organs],
    )


def delete_damaged_marks(connection: sqlite3.Connection) -> None:
    """Such a mark may have slipped to another organ, which must not inherit it."""
    connection.execute("DELETE FROM organ_marks WHERE checksum IS NOT checksum(organ, correction, kind)")


def revise_marked(connection: sqlite3.Connection, number: int) -> None:
    """Count a revision of every measurement in which the correction has a mark."""
    rows = connection.execute(
        "SELECT DISTINCT v.id, successor FROM marks CROSS JOIN plants p ON p.id = plant "
        "CROSS JOIN visits v ON v.id = visit WHERE correction = ?",
        (number,),
    )
    for visit, successor in rows.fetchall():
        revise_visit(connection, select_visits(connection, ENDED, id=visit, successor=successor)[0])


def exclusions(connection: sqlite3.Connection, row: int) -> dict[int, list[int]]:
    """Return the corrections that exclude a plant's leaves for the season, by the leaf's number."""
    found = defaultdict(list)
    query = "SELECT leaf, correction FROM marks WHERE plant = ? AND kind = 'excluded'"
    for leaf, correction in connection.execute(query, (row,)):
        found[leaf].append(correction)
    return found


def plants_with_exclusions(connection: sqlite3.Connection, site: str) -> set[int]:
    rows = connection.execute(
        "SELECT plant_id FROM organ_marks m CROSS JOIN organs o ON o.key = organ CROSS JOIN identities USING (plant) "
        "CROSS JOIN visits v ON v.id = visit WHERE m.kind = 'excluded' AND site = ?",
        (site,),
    )
    return {plant_id for (plant_id,) in rows}


def _renew_checksum(connection: sqlite3.Connection, number: int) -> None:
    cells = connection.execute(f"SELECT {COLUMNS} FROM corrections WHERE id = ?", (number,)).fetchone()
    connection.execute("UPDATE corrections SET checksum = ? WHERE id = ?", (checksum(*cells), number))
