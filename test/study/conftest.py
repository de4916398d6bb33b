import csv
from functools import cache

import numpy as np
import pytest

from plant_perception import Pipeline, Settings, Study, measure
from plant_perception.model import EVERYWHERE, Cloud, Stretch
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, joined, spacing_for
from plant_perception.synthesis.truth import time_at

SETTINGS = Settings(organs="organ")
PLACES = {1: (0.0, 0.0), 2: (0.45, 0.03), 3: (0.8, -0.04), 4: (1.35, 0.02)}


@cache
def scan(plant, age):
    shoot = SPECIES["tobacco"](plant, age)
    return from_shoot(shoot, spacing_for(shoot, 2500)).placed(np.array([*PLACES[plant], 0])).as_plant(plant)


def stretch(age, plants=tuple(PLACES), core=EVERYWHERE, sequence=0, shift=(0, 0, 0), step=1):
    scene = joined(scan(plant, age) for plant in plants)[::step]
    return Stretch(Cloud(scene.points + shift, scene.organs + 100 * scene.plants * (scene.organs > 0)), core, sequence)


@cache
def observation(age, **options):
    return measure(stretch(age, **options), SETTINGS)


class Field:
    """A study of four simulated plants whose organs are given."""

    settings, stretch, scan = SETTINGS, staticmethod(stretch), staticmethod(scan)

    def __init__(self, folder):
        self.folder = folder

    def visit(self, age, *, site="row", day=None, redo=False, details=None, settings=SETTINGS, **options):
        """Store the plants at that age, and return the warnings."""
        time = time_at(age if day is None else day)
        with Pipeline(self.folder, settings) as pipeline:
            old = pipeline.find_visit(site, time, "recorded") if redo else None
            pipeline.start_visit(site, time, f"day {age}", fingerprint="recorded", details=details, replaces=old)
            pipeline.add_observation(0, EVERYWHERE, observation(age, **options))
            warnings = pipeline.end_visit().warnings
            pipeline.export()
        return warnings

    def table(self, name):
        with Study(self.folder) as study:
            return study.table(name)

    def csv(self, name):
        with (self.folder / f"{name}.csv").open(newline="", encoding="utf-8") as stream:
            return list(csv.DictReader(stream))

    def ids(self, age):
        """Return the plant_id and leaf_id that most points of each true plant's each true leaf have at that age."""
        from scipy.spatial import KDTree

        with Study(self.folder) as study:
            cloud = study.labelled(next(visit for visit in study.visits if visit.time == time_at(age)))
        truth = joined(scan(plant, age) for plant in PLACES)
        distances, nearest = KDTree(cloud.points).query(truth.points)
        found = {}
        for plant, leaf in sorted({*zip(truth.plants.tolist(), truth.organs.tolist(), strict=True)}):
            own = nearest[(truth.plants == plant) & (truth.organs == leaf) & (distances < 1e-4)]
            if leaf and len(own):
                pairs, counts = np.unique([cloud.plant_ids[own], cloud.leaf_ids[own]], axis=1, return_counts=True)
                found[plant, leaf] = tuple(pairs[:, counts.argmax()].tolist())
        return found


@pytest.fixture
def field(tmp_path):
    return Field(tmp_path / "study")


@pytest.fixture
def season(field):
    """The field after visits on days 20, 21 and 22."""
    for age in (20, 21, 22):
        field.visit(age)
    return field
