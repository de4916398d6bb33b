"""The plants that earlier visits found, as the tracker asks for them."""

import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from datetime import datetime
from functools import cached_property
from typing import overload

import numpy as np
from scipy.spatial import KDTree

from plant_perception.model import Plant, Sighting
from plant_perception.store.sightings import plant_rows, read_sighting
from plant_perception.store.visits import Visit
from plant_perception.tracking.visit import HISTORY_DEPTH

NEIGHBOURS = 48  # known plants around each plant of a stretch, among which it is sought


class _Sightings(Sequence[Sighting]):
    """One plant's sightings in time order. Each is read when first used, so a long season costs no more."""

    def __init__(self, connection: sqlite3.Connection, rows: Sequence[tuple[int, datetime]]) -> None:
        self._connection, self.rows = connection, rows
        self._read: dict[int, Sighting] = {}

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


class KnownPlants:
    """Each plant's sightings on those of some visits that are nearest to a moment."""

    def __init__(self, connection: sqlite3.Connection, visits: Sequence[Visit], moment: int) -> None:
        nearest: dict[int, list[tuple[int, datetime]]] = defaultdict(list)
        for visit in sorted(visits, key=lambda visit: abs(visit.moment - moment)):
            time = visit.time
            for plant_id, row in plant_rows(connection, visit).items():
                if len(nearest[plant_id]) < HISTORY_DEPTH:
                    nearest[plant_id].append((row, time))
        self._connection, self._ids, self._rows = connection, list(nearest), [own[0][0] for own in nearest.values()]
        self.everywhere = {
            plant_id: _Sightings(connection, sorted(own, key=lambda entry: entry[1]))
            for plant_id, own in nearest.items()
        }

    def around(self, plants: Sequence[Plant]) -> Mapping[int, Sequence[Sighting]]:
        """Return only those near these plants, so that a stretch costs no more in a larger site."""
        if len(self._ids) <= NEIGHBOURS:
            return self.everywhere
        near = np.unique(self._places.query([plant.base[:2] for plant in plants], NEIGHBOURS)[1])
        return {self._ids[index]: self.everywhere[self._ids[index]] for index in near}

    @cached_property
    def _places(self) -> KDTree:
        query = "SELECT x, y FROM plants WHERE id = ?"
        return KDTree([self._connection.execute(query, (row,)).fetchone() for row in self._rows])
