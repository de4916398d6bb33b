"""Observed plants with their ids: storing them, and reading them back."""

import sqlite3
from collections.abc import Mapping, Sequence
from datetime import datetime

from plant_perception.model import Identity, Plant, Sighting
from plant_perception.store import codec
from plant_perception.store.visits import Visit, visits_of_site


def read_sighting(connection: sqlite3.Connection, row: int, time: datetime) -> Sighting:
    cells = connection.execute(
        "SELECT p.document, p.arrays, i.document, i.arrays FROM plants p JOIN identities i ON i.plant = p.id "
        "WHERE p.id = ?",
        (row,),
    ).fetchone()
    return Sighting(time, codec.decode(Plant, *cells[:2]), codec.decode(Identity, *cells[2:]))


def plant_rows(connection: sqlite3.Connection, visit: Visit) -> dict[int, int]:
    """Return the row of each plant_id on a visit."""
    return dict(connection.execute("SELECT plant_id, plant FROM identities WHERE visit = ?", (visit.id,)))


def read_identities(connection: sqlite3.Connection, visit: Visit, plant_id: int | None = None) -> dict[int, Identity]:
    """Return the identities of a visit, or of one plant in it, by row."""
    condition, values = ("", ()) if plant_id is None else ("AND plant_id = ?", (plant_id,))
    rows = connection.execute(
        f"SELECT plant, document, arrays FROM identities WHERE visit = ? {condition}", (visit.id, *values)
    )
    return {row: codec.decode(Identity, document, arrays) for row, document, arrays in rows}


def store_identities(connection: sqlite3.Connection, visit: Visit, identities: Mapping[int, Identity]) -> None:
    connection.executemany(
        "REPLACE INTO identities VALUES (?, ?, ?, ?, ?)",
        ((row, visit.id, int(identity.plant.id), *codec.encode(identity)) for row, identity in identities.items()),
    )


def last_sighting(connection: sqlite3.Connection, visits: Sequence[Visit], plant_id: int) -> Sighting | None:
    """Return a plant on the last of those visits that saw it."""
    for visit in reversed(visits):
        query = "SELECT plant FROM identities WHERE visit = ? AND plant_id = ?"
        if found := connection.execute(query, (visit.id, plant_id)).fetchone():
            return read_sighting(connection, found[0], visit.time)
    return None


def plant_history(connection: sqlite3.Connection, site: str, plant_id: int) -> list[Sighting]:
    """Return a plant's sightings on the final visits, in time order."""
    return [
        read_sighting(connection, row, visit.time)
        for visit in visits_of_site(connection, site)
        for row in read_identities(connection, visit, plant_id)
    ]
