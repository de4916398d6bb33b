"""Giving a visit's plants their ids: the tracker's verdicts, the ids of an earlier measurement, and fresh ones."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from plant_perception.config import Settings
from plant_perception.model import NEW, Identity, Link, Plant
from plant_perception.store.gc_pause import without_collector
from plant_perception.store.known import KnownPlants
from plant_perception.store.observations import observed_plants
from plant_perception.store.register import Register
from plant_perception.store.sightings import plant_rows, read_identities, read_sighting, store_identities
from plant_perception.store.visits import Visit, visits_of_site
from plant_perception.study.inheritance import as_new, inherit, pair_leaves, pair_plants
from plant_perception.tracking.visit import track

LATEST_CHAINS = 2  # of unaligned visits, that are tried when the site's main chain fails
CONTEXT = 24  # plants of earlier stretches that help to align a provisional one


class Linker:
    """Links one open visit to the final visits of its site. `warnings` are those of the last call."""

    def __init__(self, connection: sqlite3.Connection, visit: Visit, settings: Settings) -> None:
        self._connection, self.visit, self.settings = connection, visit, settings
        finals = visits_of_site(connection, visit.site)
        self._others = [other for other in finals if other.moment != visit.moment]
        self.replaced = next((other for other in finals if other.moment == visit.moment), None)
        self.chains = sorted({other.chain for other in finals}) or [0]
        self.warnings: list[str] = []
        self._known: dict[int, KnownPlants] = {}  # by chain

    def link_provisionally(self, rivals: Mapping[int, int | None]) -> tuple[dict[int, Identity], int]:
        """Identify the rows of one stretch, each with the row that it takes the place of. The register is not told."""
        taken = {row: plant_id for plant_id, row in plant_rows(self._connection, self.visit).items()}
        register = Register(self._connection, self.visit.site)
        register.skip_plants_to(max(taken.values(), default=0))
        held = {row: taken.pop(rival) for row, rival in rivals.items() if rival in taken}
        plants = observed_plants(self._connection, self.visit, latest=len(rivals) + CONTEXT if rivals else 0)
        tracked, chain = self._track(list(plants.values()), whole=False)
        identities = {row: identity for row, identity in zip(plants, tracked, strict=True) if row in rivals}
        for row, identity in identities.items():
            if identity.plant.id in taken.values():
                identities[row] = identity = as_new(identity)
            if identity.plant.id == NEW and row in held and all(one.plant.id != held[row] for one in tracked):
                identities[row] = replace(identity, plant=Link(held[row], identity.plant.confidence))
        identities = {row: register.complete(identity, plants[row]) for row, identity in identities.items()}
        self._connection.executemany("DELETE FROM identities WHERE plant = ?", [(row,) for row in rivals.values()])
        store_identities(self._connection, self.visit, identities)
        return identities, chain

    @without_collector()
    def link(self) -> tuple[dict[int, Identity], int]:
        """Identify the whole visit for good. Return the identities by row, and the chain that the visit joins."""
        plants = observed_plants(self._connection, self.visit)
        tracked, chain = self._track(list(plants.values()), whole=True)
        identities = dict(zip(plants, tracked, strict=True))
        if self.replaced and chain >= self.replaced.chain:
            chain = self.replaced.chain
            self._inherit(self.replaced, plants, identities)
        register = Register(self._connection, self.visit.site)
        identities = {row: register.complete(identity, plants[row]) for row, identity in identities.items()}
        register.save()
        store_identities(self._connection, self.visit, identities)
        self._follow_exclusions(identities)
        return identities, chain

    def _track(self, plants: Sequence[Plant], whole: bool) -> tuple[list[Identity], int]:
        """Join the first chain of visits that the plants can be aligned with, or else start a new chain."""
        self.warnings = []
        dated = all(visit.dated for visit in (self.visit, *self._others))
        for chain in [self.chains[0], *self.chains[1:][-LATEST_CHAINS:]] if plants else ():
            if self.replaced and chain > self.replaced.chain:
                break
            if chain not in self._known:
                visits = [other for other in self._others if other.chain == chain]
                self._known[chain] = KnownPlants(self._connection, visits, self.visit.moment)
            past = self._known[chain].everywhere if whole else self._known[chain].around(plants)
            try:
                tracking = track(past, plants, self.visit.time, self.settings, dated)
            except (ArithmeticError, LookupError, ValueError) as error:  # the measurements are still worth keeping
                self.warnings.append(f"tracking failed: {error!r}")
                break
            if tracking.aligned:
                return list(tracking.identities), chain
        return [_unknown(plant) for plant in plants], self._new_chain() if plants else self.chains[0]

    def _new_chain(self) -> int:
        query = "SELECT max(chain) + 1 FROM visits WHERE site = ? AND state != 'open'"
        return self._connection.execute(query, (self.visit.site,)).fetchone()[0] or 0

    def _inherit(self, replaced: Visit, plants: Mapping[int, Plant], identities: dict[int, Identity]) -> None:
        """Take over the ids and marks of the measurement that this one replaces."""
        rows, old_rows = list(plants), list(plant_rows(self._connection, replaced).values())
        old = [read_sighting(self._connection, row, replaced.time) for row in old_rows]
        pairs = pair_plants(list(plants.values()), [one.plant for one in old], self.settings.single_plant)
        taken = {old[index].identity.plant.id for index in pairs.values()}
        for index, row in enumerate(rows):
            if index in pairs:
                identities[row] = inherit(plants[row], identities[row], old[pairs[index]])
                self._copy_marks(row, plants[row], old_rows[pairs[index]], old[pairs[index]].plant)
            elif identities[row].plant.id in taken:
                identities[row] = as_new(identities[row])

    def _copy_marks(self, row: int, plant: Plant, old_row: int, old: Plant) -> None:
        marks = self._connection.execute(
            "SELECT leaf, correction, kind FROM marks WHERE plant = ?", (old_row,)
        ).fetchall()
        if marks:
            numbers = {0: 0} | {j + 1: i + 1 for i, j in pair_leaves(plant, old).items()}
            kept = [(row, numbers[leaf], correction, kind) for leaf, correction, kind in marks if leaf in numbers]
            self._connection.executemany("REPLACE INTO marks VALUES (?, ?, ?, ?)", kept)

    def _follow_exclusions(self, identities: Mapping[int, Identity]) -> None:
        """A leaf that is excluded for the season is excluded on this visit too."""
        rows = {identity.plant.id: row for row, identity in identities.items()}
        others = {other.id: other for other in self._others}
        marks = self._connection.execute(
            "SELECT i.visit, i.plant_id, m.leaf, m.correction FROM marks m CROSS JOIN identities i USING (plant) "
            "WHERE m.kind = 'excluded'"
        )
        for visit, plant_id, number, correction in marks.fetchall():
            if visit in others and plant_id in rows:
                (marked,) = read_identities(self._connection, others[visit], plant_id).values()
                for leaf, link in enumerate(identities[rows[plant_id]].leaves, 1):
                    if link.id == marked.leaves[number - 1].id:
                        self._connection.execute(
                            "REPLACE INTO marks VALUES (?, ?, ?, 'excluded')", (rows[plant_id], leaf, correction)
                        )


def _unknown(plant: Plant) -> Identity:
    link = Link(NEW, 0.0)
    return Identity(link, (link,) * len(plant.leaves), (link,) * len(plant.forks), np.eye(4))
