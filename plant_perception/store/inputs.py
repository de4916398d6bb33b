"""What the user said about each site, and where each visit's input came from."""

import json
import sqlite3
from collections.abc import Mapping
from typing import Any, NamedTuple

from plant_perception.store.corrections import amend_correction, read_corrections, store_correction, withdraw
from plant_perception.store.visits import Visit


class Origin(NamedTuple):
    """A row of the table `origins`, which format_2.sql explains."""

    listing: str = ""
    recording: str = ""
    set_aside_by: int | None = None


def read_origins(connection: sqlite3.Connection) -> dict[int, Origin]:
    """Return the origins by the ids of their visits. Live visits and those of format 1 have none."""
    rows = connection.execute("SELECT visit, listing, recording, set_aside_by FROM origins")
    return {visit: Origin(*values) for visit, *values in rows}


def note_origin(connection: sqlite3.Connection, visit: Visit, **columns: object) -> None:
    connection.execute("INSERT OR IGNORE INTO origins (visit) VALUES (?)", (visit.id,))
    changes = ", ".join(f"{name} = ?" for name in columns)
    connection.execute(f"UPDATE origins SET {changes} WHERE visit = ?", (*columns.values(), visit.id))


def read_site_settings(connection: sqlite3.Connection, site: str) -> dict[str, Any] | None:
    row = connection.execute("SELECT settings FROM site_settings WHERE site = ?", (site,)).fetchone()
    return json.loads(row[0]) if row else None


def store_site_settings(connection: sqlite3.Connection, site: str, settings: Mapping[str, Any]) -> None:
    connection.execute("REPLACE INTO site_settings VALUES (?, ?)", (site, json.dumps(settings, sort_keys=True)))


def rename_site(connection: sqlite3.Connection, old: str, new: str) -> None:
    for correction in read_corrections(connection):
        if correction.site == old:
            amend_correction(connection, correction, site=new)
    query = "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name = 'site'"
    for (table,) in connection.execute(query).fetchall():
        connection.execute(f"UPDATE OR REPLACE {table} SET site = ? WHERE site = ?", (new, old))


def record_removal(connection: sqlite3.Connection, visit: Visit, description: str) -> int:
    return store_correction(connection, visit.site, description, {"visit": visit.id}).number


def undo_removal(connection: sqlite3.Connection, visit: Visit) -> bool:
    numbers = connection.execute("SELECT set_aside_by FROM origins WHERE visit = ?", (visit.id,)).fetchone() or ()
    standing = [one for one in read_corrections(connection) if one.number in numbers and not one.undone]
    for correction in standing:
        withdraw(connection, correction)
    return bool(standing)
