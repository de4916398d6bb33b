"""The earlier measurements of a visit. They keep their plants and ids, so that no `--redo` can lose any."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from plant_perception.model import Identity, Plant
from plant_perception.store import codec
from plant_perception.store.checksums import checksum
from plant_perception.store.visits import ENDED, Visit, amend_visit, delete_visit, select_visits


@dataclass(frozen=True)
class EarlierPlant:
    row: int
    chain: int  # of its measurement
    keys: list[int]  # of its stem and its leaves
    places: np.ndarray  # (1 + leaves, 3) where those are attached
    plant: Plant | None  # None on a damaged visit
    identity: Identity | None  # None where the damage is in its ids

    @property
    def base(self) -> np.ndarray:
        return self.plant.base if self.plant else self.places[0]


def measurements(connection: sqlite3.Connection, visit: Visit) -> list[Visit]:
    """Return a visit and then its earlier measurements, from the latest back, all with its site and time."""
    earlier = sorted(select_visits(connection, ENDED, successor=visit.id), key=lambda one: -one.id)
    return [visit, *(replace(one, site=visit.site, moment=visit.moment) for one in earlier)]


def earlier_plants(connection: sqlite3.Connection, visit: Visit) -> list[EarlierPlant]:
    """Return the plants of one measurement, or what is whole of them."""
    rows = connection.execute(
        "SELECT id, p.document, p.arrays, i.document, i.arrays, checksum "
        "FROM plants p CROSS JOIN identities i ON plant = id WHERE p.visit = ?",
        (visit.id,),
    )
    found = []
    for row, document, arrays, *links, stored in rows:
        organs = connection.execute("SELECT key, x, y, z FROM organs WHERE plant = ? ORDER BY number", (row,))
        keys_and_places = np.array(organs.fetchall(), float).reshape(-1, 4)
        keys, places = keys_and_places[:, 0], keys_and_places[:, 1:]
        plant = None if visit.damaged else codec.decode(Plant, document, arrays)
        identity = codec.decode(Identity, *links) if checksum(*links) == stored else None
        if len(keys) and np.isfinite(keys_and_places).all():
            found.append(EarlierPlant(row, visit.chain, keys.astype(int).tolist(), places, plant, identity))
    return found


def supersede(connection: sqlite3.Connection, old: Visit, new: Visit, repeated: Iterable[int]) -> None:
    """Put one measurement in the place of another. The earlier plants in the rows `repeated` tell nothing more."""
    connection.executemany("DELETE FROM plants WHERE id = ?", [(row,) for row in repeated])
    for table in ("points", "point_checksums", "stretches", "calibrations"):
        connection.execute(f"DELETE FROM {table} WHERE visit = ?", (old.id,))
    for visit in reversed(measurements(connection, old)):  # the old one last, or the others would be deleted with it
        amend_visit(connection, visit, state="removed", successor=new.id)
        if not connection.execute("SELECT 1 FROM identities WHERE visit = ?", (visit.id,)).fetchone():
            delete_visit(connection, visit)
