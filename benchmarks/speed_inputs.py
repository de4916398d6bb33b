"""Simulated inputs of any size for speed.py. Each is made once, and kept in the work folder."""

import csv
import shutil
from collections.abc import Callable, Iterable
from functools import cache, wraps
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from plant_perception.io.bag_writer import BagWriter
from plant_perception.io.messages import SECOND
from plant_perception.synthesis.drive import ROBOTS
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.scenery import Soil
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import Surfels, from_shoot, joined, spacing_for
from plant_perception.synthesis.truth import time_at, write_labelled

SEED = 4100  # of plants that no model has seen
NOISE = 0.0003  # m
GAP, LANE, SOIL_CELL, DETAIL = 0.35, 0.7, 0.004, 0.002  # m: between plants, rows, points of soil, and those of leaves
KINDS = 20  # of plants in a site
SCAN_POINTS, SCAN_AGES = 10_000, range(10, 30, 2)
PERIOD, STEP, FRAME_RATE = 2.0, 0.2, 5  # m after which a long row repeats, m between frames, Hz
MOUNTS = ROBOTS["depth_camera"].mounts


def kept(name: str) -> Callable[[Callable[[Path, int], None]], Callable[[Path, int], Path]]:
    """Turn a writer of the file `name` into a function of the work folder and the size that returns that file."""

    def decorate(write: Callable[[Path, int], None]) -> Callable[[Path, int], Path]:
        @wraps(write)
        def find(work: Path, size: int) -> Path:
            folder = work / f"{write.__name__}_{size}"
            if not (folder / "done").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                write(folder / name, size)
                (folder / "done").touch()
            return folder / name

        return find

    return decorate


@kept("plant.ply")
def plant(path: Path, points: int) -> None:
    """One tomato plant; a seedling if there are few points."""
    write_labelled(path, _scan("tomato", SEED, 8 if points < SCAN_POINTS else 30, points))


@kept("site.ply")
def site(path: Path, points: int) -> None:
    """A square of soil with rows of tobacco, as one cloud."""
    rng = np.random.default_rng(SEED)
    kinds = [from_shoot(SPECIES["tobacco"](SEED + kind, 24), DETAIL) for kind in range(KINDS)]
    side = np.sqrt(points / (SOIL_CELL**-2 + np.mean(list(map(len, kinds))) / (GAP * LANE)))
    rows = round(side / LANE)
    columns = round(side**2 / (rows * LANE * GAP))
    soil = Soil.tilled(rng, np.array([[0, 0], [columns * GAP, rows * LANE]]), SOIL_CELL, LANE, roughness=0.003)
    crop = [
        kinds[rng.integers(KINDS)]
        .placed(soil.under((np.add(place, 0.5) + rng.normal(0, 0.03, 2)) * [GAP, LANE]), _turn(rng))
        .as_plant(number)
        for number, place in enumerate(np.ndindex(columns, rows), 1)
    ]
    write_labelled(path, _noisy(joined([soil.surfels(), *crop]), rng))


@kept("scans.csv")
def scans(path: Path, count: int) -> None:
    """Potted plants of four species on ten days each."""
    visits = []
    for number in range(count // len(SCAN_AGES)):
        species = ("maize", "sorghum", "tobacco", "tomato")[number % 4]
        visits += [(f"pot {number}", age, _scan(species, SEED + number, age, SCAN_POINTS)) for age in SCAN_AGES]
    _write_scan_list(path, visits)


@kept("scans.csv")
def season(path: Path, visits: int) -> None:
    """A row of 20 plants between their 20th and 30th day, so that more visits are not also larger ones."""
    row, rng = Row("tobacco", plants=20, gap=GAP, seed=SEED, width=LANE), np.random.default_rng(SEED)
    _write_scan_list(path, (("row", age, _noisy(row.scene(age), rng)) for age in np.linspace(20, 30, visits)))


@kept("bag")
def drive(path: Path, metres: int) -> None:
    """Two depth cameras over a row of tobacco, at 1 m/s."""
    frames, start = _frames_of_one_period(), round(time_at(22).timestamp()) * SECOND
    with BagWriter(path) as bag:
        for name, mount in MOUNTS.items():
            bag.write_mount(start, "base_link", name, mount)
        for step in range(round(metres / STEP)):
            stamp = start + step * SECOND // FRAME_RATE
            bag.write_pose(stamp, "map", "base_link", _shifted(step * STEP))
            for name, points in frames[step % len(frames)].items():
                bag.write_frame(f"/{name}/points", stamp, name, points)


def _scan(species: str, seed: int, age: float, points: int) -> Surfels:
    shoot, rng = SPECIES[species](seed, age), np.random.default_rng(seed)
    surface = from_shoot(shoot, spacing_for(shoot, 2 * points))
    return _noisy(surface[np.sort(rng.permutation(len(surface))[:points])], rng, surface.size / 1000)


def _noisy(scene: Surfels, rng: np.random.Generator, noise: float = NOISE) -> Surfels:
    scene.points[:] += noise * rng.standard_normal(scene.points.shape, np.float32)
    return scene


def _turn(rng: np.random.Generator) -> np.ndarray:
    return Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_matrix()


def _write_scan_list(path: Path, visits: Iterable[tuple[str, float, Surfels]]) -> None:
    with path.open("w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["path", "site", "time"])
        for number, (site_name, age, scan) in enumerate(visits):
            write_labelled(path.with_name(f"{number}.ply"), scan)
            table.writerow([f"{number}.ply", site_name, time_at(age).isoformat()])


def _shifted(x: float) -> np.ndarray:
    return np.array([[1, 0, 0, x], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])


@cache
def _frames_of_one_period() -> list[dict[str, np.ndarray]]:
    """Render each frame once, since rendering 100 m would take longer than processing it."""
    row, rng = Row("tobacco", plants=5, gap=0.4, width=1.0, seed=SEED), np.random.default_rng(SEED)
    scene = row.scene(22)
    scene = scene[(scene.points[:, 0] >= -row.gap / 2) & (scene.points[:, 0] < PERIOD - row.gap / 2)]
    scene = joined([scene.placed(np.array([PERIOD * copy, 0, 0])) for copy in (-1, 0, 1)])
    scan = ROBOTS["depth_camera"].sensor.scan
    return [
        {name: scan(rng, scene, _shifted(x) @ mount)[0] for name, mount in MOUNTS.items()}
        for x in np.arange(0, PERIOD, STEP)
    ]
