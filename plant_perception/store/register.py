"""The id register: ids count from 1, and are never handed out twice."""

import sqlite3
from dataclasses import replace

from plant_perception.model import NEW, Identity, Link, Plant
from plant_perception.store import codec
from plant_perception.store.checksums import checksum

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
        rows = [(self._site, *key, last) for key, last in self._last.items()]
        self._connection.executemany(
            "REPLACE INTO register VALUES (?, ?, ?, ?, ?)", [(*cells, checksum(*cells[1:])) for cells in rows]
        )

    def _complete(self, link: Link, kind: str, plant_id: int) -> Link:
        return replace(link, id=self.fresh(kind, int(plant_id))) if link.id == NEW else link

    def _last_id(self, kind: str, plant_id: int) -> int:
        if (plant_id, kind) in self._last:
            return self._last[plant_id, kind]
        query = "SELECT last, checksum FROM register WHERE site = ? AND plant_id = ? AND kind = ?"
        last, stored = self._connection.execute(query, (self._site, plant_id, kind)).fetchone() or (0, None)
        return last if stored == checksum(plant_id, kind, last) else self._last_in_use(kind, plant_id)

    def _last_in_use(self, kind: str, plant_id: int) -> int:
        """Stand in for a row that is damaged, or not yet there."""
        ended = "FROM visits v CROSS JOIN identities i ON visit = v.id WHERE site = ? AND state != 'open'"
        if kind == "plant":
            return self._connection.execute(f"SELECT max(plant_id) {ended}", (self._site,)).fetchone()[0] or 0
        query = f"SELECT document, arrays, checksum {ended} AND plant_id = ?"
        rows = self._connection.execute(query, (self._site, plant_id))
        whole = [codec.decode(Identity, *links) for *links, stored in rows if checksum(*links) == stored]
        return max((link.id for one in whole for link in (one.leaves if kind == "leaf" else one.branches)), default=0)
