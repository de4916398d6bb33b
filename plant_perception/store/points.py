"""A visit's points. They are stored with the numbers of the observation, and get their ids when they are read."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from plant_perception.errors import InputError
from plant_perception.model import NOT_PLANT, STEM, Identity, Observation
from plant_perception.store import codec
from plant_perception.store.checksums import checksum
from plant_perception.store.damage import MEND
from plant_perception.store.visits import Visit

PART = 500_000  # points that are read or written at once
ORIGIN_STEP = 64.0  # m; a cloud near zero keeps the origin zero, and so its exact float32 coordinates
SEMANTIC_STEM, SEMANTIC_LEAF = 1, 2
UNCOLOURED = 20  # bytes of a point before its colour


class DamagedPoints(InputError):
    def __init__(self, visit: Visit) -> None:
        super().__init__(f"the points of {visit.name}, are damaged in the study. {MEND}.")


@dataclass(frozen=True)
class LabelledPoints:
    points: np.ndarray  # (N, 3) float64, in the visit's frame
    semantic: np.ndarray  # (N,) 0 not plant, 1 stem, 2 leaf
    plant_ids: np.ndarray  # (N,) 0 for none
    leaf_ids: np.ndarray  # (N,) 0 for none
    colours: np.ndarray | None = None  # (N, 3) uint8, where the visit has colour; black where none was seen


def store_points(connection: sqlite3.Connection, visit: Visit, sequence: int, observation: Observation) -> None:
    for part, start in enumerate(range(0, len(observation.points), PART)):
        points = observation.points[start : start + PART]
        origin = np.round(np.median(points[:: len(points) // 64 + 1], axis=0) / ORIGIN_STEP) * ORIGIN_STEP
        columns = [(points - origin if origin.any() else points).astype("<f4", order="C")]
        columns += [
            labels[start : start + PART].astype("<i4") for labels in (observation.plant_numbers, observation.organs)
        ]
        if observation.colours is not None:
            columns.append(observation.colours[start : start + PART].astype("u1", order="C"))
        key, data = (visit.id, sequence, part), b"".join(column.data for column in columns)
        cells = *key, len(points), *origin.tolist(), data
        connection.execute("INSERT INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?)", cells)
        connection.execute("INSERT INTO point_checksums VALUES (?, ?, ?, ?)", (*key, checksum(data)))


def count_points(connection: sqlite3.Connection, visit: Visit) -> tuple[int, float]:
    """Return how many labelled points the visit has, and about how far from zero they lie."""
    if visit.damaged:
        raise DamagedPoints(visit)
    stored, reach = connection.execute(
        "SELECT total(count), max(max(abs(x), abs(y), abs(z))) FROM points WHERE visit = ?", (visit.id,)
    ).fetchone()
    (doubled,) = connection.execute(
        "SELECT total(point_count) FROM plants WHERE visit = ? AND place IS NULL", (visit.id,)
    ).fetchone()
    return int(stored - doubled), reach or 0.0


def has_colour(connection: sqlite3.Connection, visit: Visit) -> bool:
    query = "SELECT 1 FROM points WHERE visit = ? AND length(data) > ? * count"
    return bool(connection.execute(query, (visit.id, UNCOLOURED)).fetchone())


def labelled_points(
    connection: sqlite3.Connection, visit: Visit, sequence: int | None = None
) -> Iterator[LabelledPoints]:
    """Yield the points of a visit or of one stretch in pieces, less the plants that another pass saw better."""
    parts = connection.execute(
        "SELECT rowid, sequence FROM points WHERE visit = ? AND sequence = coalesce(?, sequence) ORDER BY 2, part",
        (visit.id, sequence),
    ).fetchall()
    labels, coloured = None, has_colour(connection, visit)
    for row, stretch in parts:
        if labels is None or labels.sequence != stretch:
            labels = _Labels(connection, visit, stretch)
        points, plant_numbers, organs, colours = _read_part(connection, visit, row)
        if coloured and colours is None:
            colours = np.zeros(points.shape, np.uint8)
        yield labels.apply(points, plant_numbers, organs, colours)


def labelled_cloud(connection: sqlite3.Connection, visit: Visit) -> LabelledPoints:
    """Return the labelled points of a visit in one piece."""
    count, start = count_points(connection, visit)[0], 0
    whole = LabelledPoints(
        np.empty((count, 3)),
        np.empty(count, np.uint8),
        np.empty(count, np.int32),
        np.empty(count, np.int32),
        np.empty((count, 3), np.uint8) if has_colour(connection, visit) else None,
    )
    for piece in labelled_points(connection, visit):
        for name, values in vars(piece).items():
            if values is not None:
                getattr(whole, name)[start : start + len(values)] = values
        start += len(piece.points)
    return whole


def plant_points(connection: sqlite3.Connection, visit: Visit) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield the row of each of the visit's plants, its float32 points around its base, and their organ numbers."""
    if visit.damaged:
        return
    query = "SELECT sequence, id, number, x, y, z FROM plants WHERE visit = ? AND place NOT NULL ORDER BY 1, 3"
    for sequence, plants in groupby(connection.execute(query, (visit.id,)).fetchall(), key=lambda plant: plant[0]):
        query = "SELECT rowid FROM points WHERE visit = ? AND sequence = ? ORDER BY part"
        parts = [(np.empty((0, 3)), np.empty(0, np.int32), np.empty(0, np.int32))]
        for (row,) in connection.execute(query, (visit.id, sequence)).fetchall():
            points, numbers, organs, _ = _read_part(connection, visit, row)
            kept = (numbers > 0) & (organs > NOT_PLANT)
            parts.append((points[kept], numbers[kept], organs[kept]))
        points, numbers, organs = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(numbers, kind="stable")
        numbers = numbers[order]
        for _, row, number, *base in plants:
            members = order[slice(*np.searchsorted(numbers, np.array([number, number + 1], numbers.dtype)))]
            yield row, (points[members] - base).astype(np.float32), organs[members]


def _read_part(
    connection: sqlite3.Connection, visit: Visit, row: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    query = (
        "SELECT count, x, y, z, data, checksum FROM points p LEFT JOIN point_checksums USING (visit, sequence, part)"
    )
    try:
        count, *origin, data, stored = connection.execute(f"{query} WHERE p.rowid = ?", (row,)).fetchone()
    except sqlite3.DatabaseError as error:
        raise DamagedPoints(visit) from error
    if stored not in (None, checksum(data)):
        raise DamagedPoints(visit)
    points = np.frombuffer(data, "<f4", 3 * count).reshape(count, 3).astype(float)
    if any(origin):
        points += origin
    plant_numbers, organs = np.frombuffer(data, "<i4", 2 * count, 12 * count).reshape(2, count)
    colours = np.frombuffer(data, "u1")[UNCOLOURED * count :].reshape(-1, 3)
    return points, plant_numbers, organs, colours if len(colours) else None


class _Labels:
    """A look-up table for one stretch, with a slot for each organ of each plant."""

    def __init__(self, connection: sqlite3.Connection, visit: Visit, sequence: int) -> None:
        self.sequence = sequence
        plants = connection.execute(
            "SELECT p.place, i.document, i.arrays, "
            "(SELECT group_concat(leaf) FROM marks WHERE plant = p.id AND kind != 'corrected') "
            "FROM plants p LEFT JOIN identities i ON i.plant = p.id "
            "WHERE p.visit = ? AND p.sequence = ? ORDER BY p.number",
            (visit.id, sequence),
        )
        slots, starts = [(0, 0, 0)], [0]
        for place, document, arrays, excluded in plants:
            starts.append(len(slots))
            if place is None:
                slots.append((-1, 0, 0))
                continue
            identity = codec.decode(Identity, document, arrays)
            dropped = set(map(int, excluded.split(","))) if excluded else set()
            slots += [(0, 0, 0), (SEMANTIC_STEM, identity.plant.id, 0)]
            slots += [
                (0, 0, 0) if number in dropped else (SEMANTIC_LEAF, identity.plant.id, link.id)
                for number, link in enumerate(identity.leaves, STEM + 1)
            ]
        self._starts, self._ends = np.array(starts), np.array([*starts[1:], len(slots)]) - 1
        self._table = np.array(slots, np.int32).T.copy()

    def apply(
        self, points: np.ndarray, plant_numbers: np.ndarray, organs: np.ndarray, colours: np.ndarray | None
    ) -> LabelledPoints:
        slots = np.minimum(self._starts[plant_numbers] + (organs - NOT_PLANT), self._ends[plant_numbers])
        if self._table[0].min() < 0:
            kept = self._table[0][slots] >= 0
            points, slots, colours = points[kept], slots[kept], None if colours is None else colours[kept]
        semantic, plant_ids, leaf_ids = self._table
        return LabelledPoints(points, semantic.astype(np.uint8)[slots], plant_ids[slots], leaf_ids[slots], colours)
