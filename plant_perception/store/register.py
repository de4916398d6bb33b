"""The id register: ids count from 1, and are never handed out twice."""

import sqlite3
from dataclasses import replace

from plant_perception.model import NEW, Identity, Link, Plant

SITE = 0  # in place of a plant_id, for the count of the plants themselves


class Register:
    """A site's last ids. What it hands out is binding once it is saved."""

    def __init__(self, connection: sqlite3.Connection, site: str) -> None:
        self._connection, self._site = connection, site
        self._last: dict[tuple[int, str], int] = {}

    def fresh(self, kind: str, plant_id: int = SITE) -> int:
        self._last[plant_id, kind] = self._last_id(kind, plant_id) + 1
        return self._last[plant_id, kind]

    def skip_plants_to(self, plant_id: int) -> None:
        self._last[SITE, "plant"] = max(self._last_id("plant", SITE), plant_id)

    def complete(self, identity: Identity, plant: Plant) -> Identity:
        """Give a fresh id to the plant and each organ that is new; to leaves from the stem base up."""
        link = self._complete(identity.plant, "plant", SITE)
        by_rank = sorted(range(len(plant.leaves)), key=lambda index: plant.leaves[index].placement.rank)
        leaves = {index: self._complete(identity.leaves[index], "leaf", link.id) for index in by_rank}
        branches = tuple(self._complete(branch, "branch", link.id) for branch in identity.branches)
        return replace(identity, plant=link, leaves=tuple(leaves[index] for index in sorted(leaves)), branches=branches)

    def save(self) -> None:
        self._connection.executemany(
            "REPLACE INTO register VALUES (?, ?, ?, ?)", ((self._site, *key, last) for key, last in self._last.items())
        )

    def _complete(self, link: Link, kind: str, plant_id: int) -> Link:
        return replace(link, id=self.fresh(kind, int(plant_id))) if link.id == NEW else link

    def _last_id(self, kind: str, plant_id: int) -> int:
        if (plant_id, kind) in self._last:
            return self._last[plant_id, kind]
        row = self._connection.execute(
            "SELECT last FROM register WHERE site = ? AND plant_id = ? AND kind = ?", (self._site, plant_id, kind)
        ).fetchone()
        return row[0] if row else 0
