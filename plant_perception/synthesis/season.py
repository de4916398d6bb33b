"""Whole seasons of simulated visits: single plants as clouds, and rows as bags."""

import shutil
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from plant_perception.synthesis.drive import Robot, record
from plant_perception.synthesis.faults import PERFECT, Faults
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.scans import holed, noisy, thickened, viewed
from plant_perception.synthesis.scenery import pot
from plant_perception.synthesis.shoot import Shoot
from plant_perception.synthesis.surfels import Surfels, from_shoot, joined, spacing_for
from plant_perception.synthesis.truth import SCANS, Ledger, time_at, write_labelled

Progress = Callable[[float, float], None]
DISCS = 20_000  # of a single plant
AROUND = np.array([[np.cos(turn), np.sin(turn), 0.6] for turn in np.arange(6) * np.pi / 3])
ABOVE = np.array([[ahead, side, 1] for ahead, side in product((-0.5, 0, 0.5), (-0.5, 0.5))])

# How a single plant is scanned, given its size in metres.
SCANNERS: dict[str, Callable[[np.random.Generator, Surfels, float], Surfels]] = {
    "exact": lambda rng, plant, size: plant,
    "laser": lambda rng, plant, size: viewed(rng, plant, AROUND, size / 350, size / 1500),
    "depth_camera": lambda rng, plant, size: viewed(rng, plant, ABOVE, size / 200, size / 350),
    "lidar": lambda rng, plant, size: viewed(rng, plant, AROUND[:3], size / 130, size / 200),
    "phone": lambda rng, plant, size: holed(
        rng, thickened(rng, noisy(rng, plant, size / 800), size / 70), 3, size / 20
    ),
}


def scan_plants(
    folder: Path, row: Row, ages: Sequence[float], scanner: str, *, potted: bool, on_progress: Progress
) -> Path:
    """Scan each plant of the row on its own at each age, as a site of its own. Returns the scan list."""
    ledger, jobs = Ledger(folder), list(product(range(1, row.plants + 1), ages))
    for done, (plant_id, age) in enumerate(jobs, 1):
        site, shoot = f"{row.species}_{plant_id}", row.shoot(plant_id, age)
        plant = from_shoot(shoot, spacing := spacing_for(shoot, DISCS))
        size, rng = plant.size, np.random.default_rng([row.seed, plant_id])
        if potted:
            plant = joined([plant, pot(rng, 0.18 * size, max(1.5 * spacing, size / 300))])
        path = folder / "clouds" / f"{site}_day_{age:g}.ply"
        write_labelled(path, SCANNERS[scanner](rng, plant, size))
        ledger.add(site, age, path, path, {1: (np.zeros(3), shoot)})
        on_progress(done, len(jobs))
    ledger.write()
    return folder / SCANS


def drive_row(
    folder: Path,
    row: Row,
    ages: Sequence[float],
    robot: Robot,
    *,
    faults: Faults = PERFECT,
    native: bool = False,
    on_progress: Progress,
) -> Path:
    """Record a bag of the row at each age, driving back on every other visit. Returns the scan list."""
    ledger = Ledger(folder)
    for visit, age in enumerate(ages):
        bag, labelled = folder / "bags" / f"day_{age:g}", folder / "clouds" / f"day_{age:g}.ply"
        shutil.rmtree(bag, ignore_errors=True)
        bag.parent.mkdir(parents=True, exist_ok=True)

        def report(share: float, visit: int = visit) -> None:
            on_progress(visit + share, len(ages))

        seen = record(
            bag,
            row.scene(age),
            robot,
            time_at(age),
            faults=faults,
            native=native,
            seed=row.seed + visit,
            backwards=visit % 2 == 1,
            on_progress=report,
        )
        write_labelled(labelled, seen)
        plants: dict[int, tuple[np.ndarray, Shoot]] = {
            n: (row.base(n), row.shoot(n, age)) for n in range(1, row.plants + 1)
        }
        ledger.add("row", age, bag, labelled, plants)
    ledger.write()
    return folder / SCANS
