"""Storing what was measured, and keeping one of a plant that a visit passed twice."""

import json
import sqlite3
from collections.abc import Sequence
from statistics import median

import numpy as np

from plant_perception.geometry.pairs import mutual_nearest
from plant_perception.model import EVERYWHERE, Bounds, Observation, Plant
from plant_perception.store import codec
from plant_perception.store.calibrations import store_calibrations
from plant_perception.store.organs import store_organs
from plant_perception.store.points import store_points
from plant_perception.store.visits import Visit

BORDER_REACH = 0.025  # m; how far apart two stretches may see a stem base on their border, which both then claim
# A second pass's stretch holds both passes' views, so its plant wins down to this share of the first one's points.
# With fewer, the mapper has lost the first pass, or the stretch's edge cuts the plant.
SECOND_PASS_SHARE = 0.8


def store_observation(
    connection: sqlite3.Connection, visit: Visit, sequence: int, core: Bounds, observation: Observation, reach: float
) -> dict[int, int | None]:
    """Store a stretch. Return the row of each of its plants that counts, with the row that it takes the place of."""
    earlier = connection.execute(
        "SELECT id, place, point_count, x, y, sequence FROM plants WHERE visit = ? AND place NOT NULL ORDER BY place",
        (visit.id,),
    ).fetchall()
    doubles = _doubles(connection, visit, observation.plants, core, earlier, reach)
    _store_stretch(connection, visit, sequence, core, observation)
    counts = np.bincount(observation.plant_numbers, minlength=len(observation.plants) + 1).tolist()
    kept, places = {}, len(earlier)
    for number in _along_the_row(observation.plants, earlier):
        plant = observation.plants[number - 1]
        rival, place, to_beat = doubles.get(number, (None, places, -1))
        places += rival is None
        better = counts[number] > to_beat
        cells = visit.id, sequence, number, place if better else None, counts[number], *plant.base.tolist()
        query = "INSERT INTO plants VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        row = connection.execute(query, (*cells, *codec.encode(plant))).lastrowid or 0
        store_organs(connection, row, plant)
        if better:
            connection.execute("UPDATE plants SET place = NULL WHERE id = ?", (rival,))
            kept[row] = rival
    return kept


def observed_plants(connection: sqlite3.Connection, visit: Visit, latest: int = -1) -> dict[int, Plant]:
    """Return the visit's plants by row, in the order in which they were first seen; or only the latest few."""
    chosen = "SELECT id FROM plants WHERE visit = ? AND place NOT NULL ORDER BY id DESC LIMIT ?"
    rows = connection.execute(
        f"SELECT id, document, arrays FROM plants WHERE id IN ({chosen}) ORDER BY place", (visit.id, latest)
    )
    return {} if visit.damaged else {row: codec.decode(Plant, document, arrays) for row, document, arrays in rows}


def stretch_warnings(connection: sqlite3.Connection, visit: Visit) -> dict[int, list[str]]:
    """Return the warnings of each stretch that the visit has, by sequence number."""
    rows = connection.execute("SELECT sequence, warnings FROM stretches WHERE visit = ? ORDER BY 1", (visit.id,))
    return {sequence: json.loads(warnings) for sequence, warnings in rows}


def median_blur(connection: sqlite3.Connection, visit: Visit) -> float | None:
    """Return the median blur of the visit's stretches, in m, or None where it has no map of ours."""
    query = "SELECT blur FROM stretches WHERE visit = ? AND layer = 'observed' AND blur NOT NULL"
    blurs = [] if visit.damaged else [blur for (blur,) in connection.execute(query, (visit.id,))]
    return median(blurs) if blurs else None


def _store_stretch(
    connection: sqlite3.Connection, visit: Visit, sequence: int, core: Bounds, observation: Observation
) -> None:
    sides, blur = json.dumps([float(side) for side in core]), observation.blur
    connection.execute(
        "INSERT INTO stretches (visit, sequence, core, warnings, blur) VALUES (?, ?, ?, ?, ?)",
        (visit.id, sequence, sides, json.dumps(observation.warnings), None if blur is None else float(blur)),
    )
    store_points(connection, visit, sequence, observation)
    if (sequence,) == connection.execute("SELECT max(sequence) FROM stretches WHERE visit = ?", (visit.id,)).fetchone():
        store_calibrations(connection, visit, "found", observation.calibrations)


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
) -> dict[int, tuple[int, int, float]]:
    """Pair new plants with earlier ones: each is the other's nearest, and they are within reach.

    Returns, by the new plant's number, the earlier one's row and place, and the count of points to beat.
    """
    bases, earlier_bases = np.array([plant.base[:2] for plant in plants]), np.array([row[3:5] for row in earlier])
    doubles, query = {}, "SELECT core FROM stretches WHERE visit = ? AND sequence = ?"
    for index, (nearest, distance) in mutual_nearest(bases, earlier_bases).items():
        if distance < reach:
            row, place, count, _, _, sequence = earlier[nearest]
            again = _overlap(core, json.loads(connection.execute(query, (visit.id, sequence)).fetchone()[0]))
            if again or distance < BORDER_REACH:
                holds_both = again and tuple(core) != EVERYWHERE  # a cloud that came whole holds only its own view
                doubles[index + 1] = row, place, count * (SECOND_PASS_SHARE if holds_both else 1)
    return doubles


def _overlap(one: Sequence[float], other: Sequence[float]) -> bool:
    return all(min(one[axis + 2], other[axis + 2]) - max(one[axis], other[axis]) > 1e-6 for axis in (0, 1))
