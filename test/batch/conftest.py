import csv

import numpy as np
import pytest

from plant_perception import Settings, process
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.season import scan_plants
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, spacing_for


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    """The scan list of two single plants on three days."""
    folder = tmp_path_factory.mktemp("scans")
    return scan_plants(folder, Row("tobacco", 2), (20, 21, 22), "lidar", potted=False, on_progress=lambda *_: None)


@pytest.fixture
def given():
    return Settings(single_plant=True, organs="organ")


class Desk:
    """A folder in which a user keeps small scans, their lists and a study."""

    def __init__(self, folder):
        self.folder, self.out = folder, folder / "study"

    def scan(self, name, age, seed=0, scale=1, heading="x y z organ", species="tobacco"):
        shoot = SPECIES[species](seed, age)
        surface = from_shoot(shoot, spacing_for(shoot, 500))
        np.savetxt(
            self.folder / name, np.column_stack([surface.points * scale, surface.organs]), "%.6g", header=heading
        )
        return self.folder / name

    def listing(self, *rows, name="scans.csv", columns=""):
        """Each row is like "a.xyz,pot,3", with the day in May."""
        lines = [
            ",".join([*cells[:2], f"2026-05-{cells[2]:0>2}", *cells[3:]]) for cells in (r.split(",") for r in rows)
        ]
        (self.folder / name).write_text("\n".join([f"path,site,time{columns}", *lines]))
        return self.folder / name

    def run(self, inputs, redo=False, **settings):
        """Only the first run says what the scans are."""
        first = {} if self.out.exists() else {"single_plant": True, "organs": "organ", "estimator": "geodesic"}
        return process(inputs, self.out, Settings(**first | settings), redo=redo, workers=1)

    def rows(self, table, *columns):
        with (self.out / f"{table}.csv").open(newline="") as stream:
            return [tuple(row[name] for name in columns) for row in csv.DictReader(stream)]

    def column(self, table, name):
        return [cell for (cell,) in self.rows(table, name)]

    def visits(self):
        """Return them in the form of `listing`'s rows."""
        rows = self.rows("visits", "source", "site", "time")
        return [f"{source.rpartition('/')[2]},{site},{time[8:10].lstrip('0')}" for source, site, time in rows]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
