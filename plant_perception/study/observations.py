"""Storing what was measured, and keeping one of a plant that a visit passed twice."""

import json
import sqlite3
from collections.abc import Sequence

import numpy as np

from plant_perception.geometry.pairs import mutual_nearest
from plant_perception.model import Bounds, Observation, Plant
from plant_perception.study import codec
from plant_perception.study.points import store_points
from plant_perception.study.visits import Visit

BORDER_REACH = 0.025  # m; how far apart two stretches may see a stem base on their border, which both then claim


def store_observation(
    connection: sqlite3.Connection, visit: Visit, sequence: int, core: Bounds, observation: Observation, reach: float
) -> dict[int, int | None]:
    """Store a stretch. Return the row of each of its plants that counts, with the row that it takes the place of."""
    earlier = connection.execute(
        "SELECT id, place, point_count, x, y, sequence FROM plants WHERE visit = ? AND place NOT NULL ORDER BY place",
        (visit.id,),
    ).fetchall()
    doubles = _doubles(connection, visit, observation.plants, core, earlier, reach)
    connection.execute(
        "INSERT INTO stretches VALUES (?, ?, ?, ?)",
        (visit.id, sequence, json.dumps([float(side) for side in core]), json.dumps(observation.warnings)),
    )
    store_points(connection, visit, sequence, observation)
    counts = np.bincount(observation.plant_numbers, minlength=len(observation.plants) + 1).tolist()
    kept, places = {}, len(earlier)
    for number in _along_the_row(observation.plants, earlier):
        plant = observation.plants[number - 1]
        rival, place, rival_count = doubles.get(number, (None, places, -1))[:3]
        places += rival is None
        better = counts[number] > rival_count
        cells = visit.id, sequence, number, place if better else None, counts[number], *plant.base.tolist()
        query = "INSERT INTO plants VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        row = connection.execute(query, (*cells, *codec.encode(plant))).lastrowid
        if better and row:
            connection.execute("UPDATE plants SET place = NULL WHERE id = ?", (rival,))
            kept[row] = rival
    return kept


def observed_plants(connection: sqlite3.Connection, visit: Visit, latest: int = -1) -> dict[int, Plant]:
    """Return the visit's plants by row, in the order in which they were first seen; or only the latest few."""
    chosen = "SELECT id FROM plants WHERE visit = ? AND place NOT NULL ORDER BY id DESC LIMIT ?"
    rows = connection.execute(
        f"SELECT id, document, arrays FROM plants WHERE id IN ({chosen}) ORDER BY place", (visit.id, latest)
    )
    return {row: codec.decode(Plant, document, arrays) for row, document, arrays in rows}


def stretch_warnings(connection: sqlite3.Connection, visit: Visit) -> dict[int, list[str]]:
    """Return the warnings of each stretch that the visit has, by sequence number."""
    rows = connection.execute("SELECT sequence, warnings FROM stretches WHERE visit = ? ORDER BY 1", (visit.id,))
    return {sequence: json.loads(warnings) for sequence, warnings in rows}


def _along_the_row(plants: Sequence[Plant], earlier: list) -> list[int]:
    """Return the plants' numbers in the order in which they get ids: onward from the earlier ones, along X or Y."""
    if not plants:
        return []
    bases = np.array([plant.base[:2] for plant in plants])
    onward = bases.mean(axis=0) - earlier[-1][3:5] if earlier else np.ptp(bases, axis=0)
    axis = np.abs(onward).argmax()
    return (np.argsort(bases[:, axis] * np.copysign(1, onward[axis]), kind="stable") + 1).tolist()


def _doubles(
    connection: sqlite3.Connection, visit: Visit, plants: Sequence[Plant], core: Bounds, earlier: list, reach: float
) -> dict[int, tuple]:
    """Pair new plants, by number, with earlier rows: each is the other's nearest, and they are within reach."""
    bases, earlier_bases = np.array([plant.base[:2] for plant in plants]), np.array([row[3:5] for row in earlier])
    doubles, query = {}, "SELECT core FROM stretches WHERE visit = ? AND sequence = ?"
    for index, (nearest, distance) in mutual_nearest(bases, earlier_bases).items():
        if distance < reach:
            (other,) = connection.execute(query, (visit.id, earlier[nearest][5])).fetchone()
            if distance < BORDER_REACH or _overlap(core, json.loads(other)):
                doubles[index + 1] = earlier[nearest]
    return doubles


def _overlap(one: Sequence[float], other: Sequence[float]) -> bool:
    return all(min(one[axis + 2], other[axis + 2]) - max(one[axis], other[axis]) > 1e-6 for axis in (0, 1))
