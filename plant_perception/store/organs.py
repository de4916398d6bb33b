"""The organs of observed plants, each with a key, a kind and a place."""

import sqlite3
from collections.abc import Mapping

import numpy as np

from plant_perception.model import STEM, Plant


def organ_places(plant: Plant) -> np.ndarray:
    """Return where the stem and each leaf are attached, (1 + leaves, 3), in the visit's frame."""
    return plant.base + np.array([(0, 0, 0), *(leaf.placement.attachment for leaf in plant.leaves)], float)


def store_organs(connection: sqlite3.Connection, row: int, plant: Plant) -> None:
    """Store the stem and the leaves of the plant in that row, each with a fresh key."""
    connection.executemany(
        "INSERT INTO organs VALUES (NULL, NULL, ?, ?, ?, ?, ?, ?)",
        [
            (row, number, "stem" if number == STEM else "leaf", *place)
            for number, place in enumerate(organ_places(plant).tolist(), STEM)
        ],
    )
    connection.execute("UPDATE organs SET key = id WHERE plant = ?", (row,))


def inherit_keys(connection: sqlite3.Connection, row: int, keys: Mapping[int, int]) -> None:
    """Give organs, by their numbers, the keys that they had in an earlier measurement, and so their corrections."""
    changes = [(key, row, number) for number, key in keys.items()]
    connection.executemany("UPDATE organs SET key = ? WHERE plant = ? AND number = ?", changes)
