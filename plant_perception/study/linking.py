"""Giving a visit's plants their ids: the tracker's verdicts, the ids of an earlier measurement, and fresh ones."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from plant_perception.config import Settings
from plant_perception.model import NEW, Identity, Link, Plant
from plant_perception.store.corrections import delete_damaged_marks, exclusions, plants_with_exclusions, store_marks
from plant_perception.store.gc_pause import without_collector
from plant_perception.store.known import KnownPlants
from plant_perception.store.measurements import earlier_plants, measurements, supersede
from plant_perception.store.observations import observed_plants
from plant_perception.store.organs import inherit_keys
from plant_perception.store.register import Register
from plant_perception.store.sightings import delete_identities, plant_rows, sightings_of, store_identities
from plant_perception.store.visits import Visit, new_chain, visits_of_site
from plant_perception.study.inheritance import Inheritance, as_new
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
        self._repeated: list[int] = []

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
        delete_identities(self._connection, rivals.values())
        store_identities(self._connection, self.visit, identities)
        return identities, chain

    @without_collector()
    def link(self) -> tuple[dict[int, Identity], int]:
        """Identify the whole visit for good, with the ids of its earlier measurements.

        Return the identities by row, and the chain that the visit joins.
        """
        plants = observed_plants(self._connection, self.visit)
        tracked, chain = self._track(list(plants.values()), whole=True)
        earlier = measurements(self._connection, self.replaced) if self.replaced else []
        old = [earlier_plants(self._connection, one) for one in earlier]
        inheritance = Inheritance(list(plants.values()), old, self.settings.single_plant)
        if self.replaced:  # it stays in its chain, unless it can now be aligned with an older one
            chain = min(chain, self.replaced.chain if inheritance.chain is None else inheritance.chain)
            is_other_file = self.replaced.fingerprint not in ("", self.visit.fingerprint)
            tracked = inheritance.identities(tracked, chain, may_be_other=is_other_file and bool(self._others))
        self._repeated = inheritance.repeated
        register = Register(self._connection, self.visit.site)
        identities = {row: register.complete(one, plants[row]) for row, one in zip(plants, tracked, strict=True)}
        register.save()
        store_identities(self._connection, self.visit, identities)
        if self.replaced:
            for row, keys in zip(plants, inheritance.keys(list(identities.values()), chain), strict=True):
                inherit_keys(self._connection, row, keys)
            if self.replaced.damaged:
                delete_damaged_marks(self._connection)
        self._follow_exclusions(identities)
        return identities, chain

    def supersede(self, connection: sqlite3.Connection, replaced: Visit) -> None:
        """Keep what the linked visit replaces as its earlier measurement."""
        supersede(connection, replaced, self.visit, self._repeated)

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
        return [_unknown(plant) for plant in plants], new_chain(
            self._connection, self.visit.site
        ) if plants else self.chains[0]

    def _follow_exclusions(self, identities: Mapping[int, Identity]) -> None:
        """A leaf whose nearest sighting is excluded for the season is excluded on this visit too."""
        rows = {identity.plant.id: row for row, identity in identities.items()}
        for plant_id in plants_with_exclusions(self._connection, self.visit.site) & set(rows):
            nearest: dict[int, list[int]] = {}
            seen = sightings_of(self._connection, self.visit.site, plant_id)
            for _, row, identity in sorted(seen, key=lambda one: abs(one[0].moment - self.visit.moment)):
                excluded = exclusions(self._connection, row)
                nearest = {link.id: excluded[leaf] for leaf, link in enumerate(identity.leaves, 1)} | nearest
            for leaf, link in enumerate(identities[rows[plant_id]].leaves, 1):
                for correction in nearest.get(link.id, ()):
                    store_marks(self._connection, [(rows[plant_id], leaf)], correction, "excluded")


def _unknown(plant: Plant) -> Identity:
    link = Link(NEW, 0.0)
    return Identity(link, (link,) * len(plant.leaves), (link,) * len(plant.forks), np.eye(4))
