"""Observed plants with their ids: storing them, and reading them back."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from plant_perception.model import Identity, Plant, Sighting
from plant_perception.store import codec
from plant_perception.store.checksums import checksum
from plant_perception.store.measurements import measurements
from plant_perception.store.visits import ENDED, Visit, select_visits, visits_of_site

Seen = tuple[Visit, int, Identity]  # a plant's row and identity on a visit


def read_sighting(connection: sqlite3.Connection, row: int, time: datetime) -> Sighting:
    cells = connection.execute(
        "SELECT p.document, p.arrays, i.document, i.arrays FROM plants p JOIN identities i ON i.plant = p.id "
        "WHERE p.id = ?",
        (row,),
    ).fetchone()
    return Sighting(time, codec.decode(Plant, *cells[:2]), codec.decode(Identity, *cells[2:]))


def plant_rows(connection: sqlite3.Connection, visit: Visit) -> dict[int, int]:
    """Return the row of each plant_id on a visit."""
    query = "SELECT plant_id, plant FROM identities WHERE visit = ?"
    return {} if visit.damaged else dict(connection.execute(query, (visit.id,)))


def read_identities(connection: sqlite3.Connection, visit: Visit, plant_id: int | None = None) -> dict[int, Identity]:
    """Return the identities of a visit, or of one plant in it, by row."""
    if visit.damaged:
        return {}
    condition, values = ("", ()) if plant_id is None else ("AND plant_id = ?", (plant_id,))
    rows = connection.execute(
        f"SELECT plant, document, arrays FROM identities WHERE visit = ? {condition}", (visit.id, *values)
    )
    return {row: codec.decode(Identity, document, arrays) for row, document, arrays in rows}


def store_identities(connection: sqlite3.Connection, visit: Visit, identities: Mapping[int, Identity]) -> None:
    for row, identity in identities.items():
        links = codec.encode(identity)
        cells = row, visit.id, int(identity.plant.id), *links, checksum(*links)
        connection.execute("REPLACE INTO identities VALUES (?, ?, ?, ?, ?, ?)", cells)


def delete_identities(connection: sqlite3.Connection, rows: Iterable[int | None]) -> None:
    connection.executemany("DELETE FROM identities WHERE plant = ?", [(row,) for row in rows])


def sightings_of(connection: sqlite3.Connection, site: str, plant_id: int) -> Iterator[Seen]:
    """Yield a plant in time order.

    Removed visits and earlier measurements take part, so that their ids fit if they come back.
    """
    for present in select_visits(connection, ENDED, site=site):
        for visit in measurements(connection, present):
            identities = read_identities(connection, visit, plant_id)
            yield from ((visit, row, identity) for row, identity in identities.items())


def last_sighting(connection: sqlite3.Connection, visits: Sequence[Visit], plant_id: int) -> Sighting | None:
    """Return a plant on the last of those visits that saw it."""
    for visit in reversed(visits):
        query = "SELECT plant FROM identities WHERE visit = ? AND plant_id = ?"
        if not visit.damaged and (found := connection.execute(query, (visit.id, plant_id)).fetchone()):
            return read_sighting(connection, found[0], visit.time)
    return None


def plant_history(connection: sqlite3.Connection, site: str, plant_id: int) -> list[Sighting]:
    """Return a plant's sightings on the final visits, in time order."""
    return [
        read_sighting(connection, row, visit.time)
        for visit in visits_of_site(connection, site)
        for row in read_identities(connection, visit, plant_id)
    ]
