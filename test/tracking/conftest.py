from collections import defaultdict
from datetime import datetime, timedelta
from functools import cache
from itertools import count

import pytest

from plant_perception.config import Settings
from plant_perception.learning.tracker.series import Scan, observe
from plant_perception.model import NEW, Identity, Link, Sighting
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, spacing_for
from plant_perception.tracking.visit import HISTORY_DEPTH, track


class Site:
    """Keeps a history and hands out ids, as a study does."""

    def __init__(self, **settings):
        self.settings, self.history = Settings(**settings), defaultdict(list)
        self.fresh = defaultdict(lambda: count(1))

    def track(self, day, plants, dated=True):
        time = datetime(2026, 5, 1) + timedelta(day)
        nearest = {
            plant_id: sorted(
                sorted(own, key=lambda one: abs(one.time - time))[:HISTORY_DEPTH], key=lambda one: one.time
            )
            for plant_id, own in self.history.items()
        }
        return time, track(nearest, plants, time, self.settings, dated)

    def visit(self, day, plants, dated=True):
        time, tracking = self.track(day, plants, dated)
        assert tracking.aligned
        sightings = []
        for plant, found in zip(plants, tracking.identities, strict=True):
            (link,) = self.complete([found.plant], "plant")
            organs = self.complete(found.leaves, (link.id, "leaf")), self.complete(found.branches, (link.id, "branch"))
            sightings.append(Sighting(time, plant, Identity(link, *organs, found.pose)))
            self.history[link.id].append(sightings[-1])
        return sightings

    def complete(self, links, kind):
        return tuple(Link(next(self.fresh[kind]), link.confidence) if link.id == NEW else link for link in links)


@pytest.fixture
def site():
    return Site


@pytest.fixture(scope="session")
def scan():
    @cache
    def scan_of(species, seed, age):
        shoot = SPECIES[species](20_000 + seed, age)  # none of the plants that the costs were learned on
        surface = from_shoot(shoot, spacing_for(shoot, 4000))
        return Scan(age, surface.points, surface.organs)

    return scan_of


@pytest.fixture(scope="session")
def measured():
    return lambda scan, organs=None: observe(scan, Settings(single_plant=True, organs="organ"), organs)
