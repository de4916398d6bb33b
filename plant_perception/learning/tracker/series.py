"""Plants followed over time with their true leaf ids, and the faults that scanning and segmenting add."""

from dataclasses import dataclass, replace

import numpy as np

from plant_perception.config import Settings
from plant_perception.geometry.neighbours import nearest
from plant_perception.measuring import measure
from plant_perception.model import NOT_PLANT, STEM, Cloud, Plant, Stretch
from plant_perception.synthesis import scans, surfels
from plant_perception.synthesis.species import SPECIES

NO_LEAF = 0  # the true id of a fragment that is no leaf's main part
POINTS = 3500  # enough to measure a seedling


@dataclass(frozen=True)
class Scan:
    day: float
    points: np.ndarray  # (N, 3)
    organs: np.ndarray  # (N,) with leaf numbers that hold over time


@dataclass(frozen=True)
class Observed:
    day: float
    plant: Plant
    ids: np.ndarray  # the true id of each of its leaves, or NO_LEAF


def observe(scan: Scan, settings: Settings, organs: np.ndarray | None = None) -> Observed:
    """Measure a scan, and find which true leaf each measured one is.

    If `settings.organs` is set, the organs are the given or else the true ones; if not, the segmenter finds them.
    """
    given = (scan.organs if organs is None else organs) if settings.organs else None
    observation = measure(Stretch(Cloud(scan.points, given)), settings)
    plant = observation.plants[0]
    shared = np.zeros((len(plant.leaves) + 1, max(scan.organs.max(), STEM) + 1))
    np.add.at(shared, (np.maximum(observation.organs, STEM), np.maximum(scan.organs, STEM)), 1)
    ids = shared[1:].argmax(axis=1)
    shared[STEM] = -1
    main_part = shared.argmax(axis=0)[ids] == np.arange(1, len(shared))
    return Observed(scan.day, plant, np.where(main_part, ids, NO_LEAF))


def simulated_series(rng: np.random.Generator, species: str, visits: int) -> list[Scan]:
    seed, gap = int(rng.integers(5000)), rng.uniform(1, 5)
    ages = rng.uniform(2, 14 if species == "tomato" else 30) + np.cumsum(gap * rng.uniform(0.6, 1.4, visits))
    series = []
    for age in ages.tolist():
        shoot = SPECIES[species](seed, age)
        spacing = surfels.spacing_for(shoot, POINTS)
        seen = scans.noisy(rng, surfels.from_shoot(shoot, spacing), 0.3 * spacing)
        series.append(Scan(age, seen.points, seen.organs))
    return series


def thinned(rng: np.random.Generator, scan: Scan, count: int | np.integer) -> Scan:
    kept = rng.permutation(len(scan.points))[:count]
    return Scan(scan.day, scan.points[kept], scan.organs[kept])


def seen_from_above(rng: np.random.Generator, scan: Scan) -> Scan:
    """Keep what a robot's cameras see from two sides above."""
    scene = surfels.from_scan(scan.points, scan.organs)
    bearings = rng.uniform(0, 2 * np.pi) + np.array([0, np.pi]) + rng.normal(0, 0.4, 2)
    ways = np.column_stack([np.cos(bearings), np.sin(bearings), rng.uniform(1, 2.5, 2)])
    footprint = scene.size / rng.uniform(50, 130)
    seen = scans.viewed(rng, scene, ways, footprint, 0.4 * footprint)
    return replace(scan, points=seen.points, organs=seen.organs) if len(seen) > 50 else scan


def missegmented(rng: np.random.Generator, scan: Scan) -> np.ndarray:
    """Return organs in which leaves are split, merged, cut short, taken for stem or missed. Small ones suffer most."""
    organs = scan.organs.copy()
    leaves, counts = np.unique(organs[organs > STEM], return_counts=True)
    for leaf, count in zip(leaves, counts, strict=True):
        inside, others = np.flatnonzero(organs == leaf), np.flatnonzero((organs > STEM) & (organs != leaf))
        if not len(others) or rng.random() > (0.4 if count < 0.1 * counts.max() else 0.2):
            continue
        points = scan.points[inside] - scan.points[inside].mean(axis=0)
        along = points @ (points[rng.integers(len(points))] + 1e-9)
        part = inside[along > np.quantile(along, rng.uniform(0.5, 0.9))]
        gaps, near = nearest(scan.points[others], scan.points[inside], 1)
        neighbour = organs[others[near[gaps.argmin(), 0]]]
        faults = [(part, organs.max() + 1), (inside, neighbour), (part, neighbour), (part, STEM), (inside, NOT_PLANT)]
        where, organ = faults[rng.choice(len(faults), p=[0.25, 0.25, 0.15, 0.15, 0.2])]
        organs[where] = organ
    return organs


def versions_of(
    rng: np.random.Generator, scan: Scan, settings: Settings, faulty: int, segmented: int = 0
) -> list[Observed]:
    """Measure a scan with its true organs, then with faults put into them, and then with the segmenter's organs."""
    versions = [observe(scan, settings)]
    for _ in range(faulty):
        from_above = rng.random() < 0.45
        seen = seen_from_above(rng, scan) if from_above else thinned(rng, scan, POINTS)
        versions.append(observe(seen, settings, None if from_above and rng.random() < 0.4 else missegmented(rng, seen)))
    for number in range(segmented):
        seen = seen_from_above(rng, scan) if number % 2 else thinned(rng, scan, rng.integers(POINTS, 3 * POINTS))
        versions.append(observe(seen, settings.model_copy(update={"organs": ""})))
    return versions
