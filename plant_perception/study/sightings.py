"""Observed plants with their ids: storing them, and reading them back for the tracker."""

import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from datetime import datetime
from typing import overload

from plant_perception.model import Identity, Plant, Sighting
from plant_perception.study import codec
from plant_perception.study.visits import Visit, visits_of_site


class Sightings(Sequence[Sighting]):
    """One plant's sightings in time order. Each is read when first used, so a long season costs no more."""

    def __init__(self, connection: sqlite3.Connection, rows: Sequence[tuple[int, datetime]]) -> None:
        self._connection, self.rows = connection, rows
        self._read: dict[int, Sighting] = {}

    @property
    def times(self) -> list[datetime]:
        return [time for _, time in self.rows]

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> Sighting: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Sighting]: ...
    def __getitem__(self, index: int | slice) -> Sighting | Sequence[Sighting]:
        if isinstance(index, slice):
            part = copy(self)  # shares what has been read
            part.rows = self.rows[index]
            return part
        row, time = self.rows[index]
        if row not in self._read:
            self._read[row] = read_sighting(self._connection, row, time)
        return self._read[row]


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


def history(connection: sqlite3.Connection, visits: Sequence[Visit], moment: int, depth: int) -> dict[int, Sightings]:
    """Return, for each plant_id, the `depth` sightings on those visits that are nearest to a moment."""
    nearest: dict[int, list[tuple[int, datetime]]] = defaultdict(list)
    for visit in sorted(visits, key=lambda visit: abs(visit.moment - moment)):
        time = visit.time
        for plant_id, row in plant_rows(connection, visit).items():
            if len(nearest[plant_id]) < depth:
                nearest[plant_id].append((row, time))
    return {
        plant_id: Sightings(connection, sorted(nearest[plant_id], key=lambda entry: entry[1]))
        for plant_id in sorted(nearest)
    }


def plant_history(connection: sqlite3.Connection, site: str, plant_id: int) -> list[Sighting]:
    """Return a plant's sightings on the final visits, in time order."""
    return [
        read_sighting(connection, row, visit.time)
        for visit in visits_of_site(connection, site)
        for row in read_identities(connection, visit, plant_id)
    ]
