"""Architecture and tracking against the exact truth of simulated seasons, with organs given.

python benchmarks/seasons.py
"""

from itertools import combinations

import numpy as np

from plant_perception.config import Settings
from plant_perception.geometry.polylines import unit
from plant_perception.learning.tracker.series import Scan, observe
from plant_perception.model import Plant
from plant_perception.synthesis import scans, surfels
from plant_perception.synthesis.shoot import ALONG, Shoot
from plant_perception.synthesis.species import SPECIES

SEEDS = range(10_000, 10_006)  # training draws its seeds from elsewhere
AGES = range(8, 36, 3)
SETTINGS = Settings(single_plant=True, organs="organ")


def scan_of(rng: np.random.Generator, shoot: Shoot, age: float) -> Scan:
    spacing = surfels.spacing_for(shoot, 8000)
    seen = scans.noisy(rng, surfels.from_shoot(shoot, spacing), 0.3 * spacing)
    return Scan(age, seen.points, seen.organs)


def architecture_errors(shoot: Shoot, plant: Plant, ids: np.ndarray) -> dict[str, list[float]]:
    truth, stem = shoot.leaves(), shoot.parts[0].curve
    placements = {int(leaf_id): leaf.placement for leaf_id, leaf in zip(ids, plant.leaves, strict=True)}
    errors: dict[str, list[float]] = {"internode mm": [], "insertion deg": [], "inclination deg": [], "azimuth deg": []}
    heights, ranks = {}, []
    for index, part in enumerate(shoot.parts):
        if not part.is_blade or part.organ not in placements:
            continue
        placement, true = placements[part.organ], truth[part.organ]
        errors["inclination deg"].append(abs(placement.inclination_deg - true.inclination_deg))
        errors["azimuth deg"].append(abs((placement.azimuth_deg - true.azimuth_deg + 180) % 360 - 180))
        stalk = index if part.parent == 0 else part.parent
        if shoot.parts[stalk].parent == 0:  # not a side leaflet
            curve = shoot.parts[stalk].curve
            station = np.linalg.norm(stem.points - curve.points[0], axis=1).argmin()
            height = (
                stem.length * station / (ALONG - 1) + (curve.points[0] - stem.points[station]) @ stem.tangents[station]
            )
            heights[stalk] = (height, placement.along_stem_m)
            ranks.append(placement.rank)
            angle = np.degrees(np.arccos(unit(curve.at(0.25) - curve.points[0]) @ stem.tangents[station]))
            errors["insertion deg"].append(abs((placement.insertion_angle_deg or 0) - angle))
    steps = np.diff(list(heights.values()), axis=0, prepend=0)
    errors["internode mm"] = list(1000 * np.abs(steps[:, 1] - steps[:, 0]))
    errors["stem length %"] = [100 * abs((plant.stem_length_m or 0) / stem.length - 1)]
    errors["rank order %"] = [100 * np.mean([low < high for low, high in combinations(ranks, 2)])] if ranks[1:] else []
    return errors


def main() -> None:
    rng = np.random.default_rng(0)
    for name in ("maize", "sorghum", "tobacco", "tomato", "sugar_beet"):
        errors: dict[str, list[float]] = {}
        for seed in SEEDS:
            for age in AGES:
                shoot = SPECIES[name](seed, age)
                observed = observe(scan_of(rng, shoot, age), SETTINGS)
                for key, values in architecture_errors(shoot, observed.plant, observed.ids).items():
                    errors.setdefault(key, []).extend(values)
        print(f"{name:11}", "  ".join(f"{key} {np.median(values):.2f}" for key, values in errors.items()))


if __name__ == "__main__":
    main()
