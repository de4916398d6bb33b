"""The organs of observed plants, each with a key, a kind and a place."""

import sqlite3

from plant_perception.model import STEM, Plant


def store_organs(connection: sqlite3.Connection, row: int, plant: Plant) -> None:
    """Store the stem and the leaves of the plant in that row."""
    places = [("stem", plant.base), *(("leaf", plant.base + leaf.placement.attachment) for leaf in plant.leaves)]
    connection.executemany(
        "INSERT INTO organs VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        [(row, number, kind, *place.tolist()) for number, (kind, place) in enumerate(places, STEM)],
    )
