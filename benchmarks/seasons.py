"""Architecture and tracking against the exact truth of simulated seasons, with organs given.

python benchmarks/seasons.py
"""

import argparse
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations, pairwise

import numpy as np
from real_series import follow
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import logit

from plant_perception.config import Settings
from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.polylines import unit
from plant_perception.learning.tracker.series import Observed, Scan, missegmented, observe
from plant_perception.model import Link, Plant, Sighting
from plant_perception.skeleton.tree import path_to
from plant_perception.synthesis import scans, surfels
from plant_perception.synthesis.shoot import ALONG, Shoot
from plant_perception.synthesis.species import SPECIES
from plant_perception.tracking.nodes import link_nodes
from plant_perception.tracking.visit import HISTORY_DEPTH

PLANTS = 5  # of each species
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
        ends_stalk = np.allclose(part.curve.points[0], shoot.parts[stalk].curve.points[-1])
        if part.parent == 0 or (shoot.parts[stalk].parent == 0 and ends_stalk):  # no side leaflet, nor on a tiller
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


def verdicts(links: Sequence[Sequence[Link]], truths: Sequence[Sequence[Hashable]]) -> list[tuple[float, bool]]:
    """Judge each link after the first visit. A new id is right if no id within memory stood for that organ."""
    meant: dict[int, tuple[int, Hashable]] = {}
    judged = []
    for visit, (own, true) in enumerate(zip(links, truths, strict=True)):
        remembered = {key for seen, key in meant.values() if visit - seen <= HISTORY_DEPTH}
        for link, key in zip(own, true, strict=True):
            if visit and key:
                judged.append(
                    (link.confidence, meant[link.id][1] == key if link.id in meant else key not in remembered)
                )
        meant.update({link.id: (visit, key) for link, key in zip(own, true, strict=True)})
    return judged


def true_branches(shoot: Shoot, observed: Observed) -> list[Hashable]:
    """Name each fork's branch by the oldest leaf that it carries, or in a bare plant by its fixed first heading."""
    plant, skeleton = observed.plant, observed.plant.skeleton
    if not plant.leaves:
        middles = [path_to(fork.tip, skeleton.parents.tolist(), fork.node) for fork in plant.forks]
        places = plant.base + skeleton.nodes[[path[len(path) // 2] for path in middles]]
        parts = nearest(shoot.skeleton().nodes, places, 1)[1][:, 0] // ALONG
        return [tuple(shoot.parts[part].curve.tangents[0].round(6)) for part in parts]
    oldest = np.append(np.inf, np.where(observed.ids > 0, observed.ids, np.inf))[skeleton.organs]
    for node in range(len(oldest) - 1, 0, -1):
        oldest[skeleton.parents[node]] = min(oldest[skeleton.parents[node]], oldest[node])
    return [oldest[fork.node] if np.isfinite(oldest[fork.node]) else None for fork in plant.forks]


def node_verdicts(
    shoots: Sequence[Shoot], visits: Sequence[Observed], sightings: Sequence[Sighting], settings: Settings
) -> list:
    """Judge the links of leaves' nodes: right within one node of the same share of the same true midrib."""
    spots = []
    for shoot, visit in zip(shoots, visits, strict=True):
        skeleton, truth = visit.plant.skeleton, shoot.skeleton()
        ids = np.append(0, visit.ids)[skeleton.organs]
        apart = cdist(visit.plant.base + skeleton.nodes, truth.nodes) + (ids[:, None] != truth.organs)
        spots.append((ids, apart.argmin(axis=1) % ALONG))
    judged = []
    for ((old_ids, old_stations), (ids, stations)), two in zip(pairwise(spots), pairwise(sightings), strict=True):
        matches = link_nodes(*two, settings)
        for (old, new), confidence in zip(matches.pairs, matches.confidences, strict=True):
            if ids[new]:
                true = (np.abs(old_stations - stations[new]) + 1000 * (old_ids != ids[new])).argmin()
                judged.append((confidence, old_ids[old] == ids[new] and abs(old - true) <= 1))
    return judged


def calibration(confidences: np.ndarray, right: np.ndarray) -> str:
    """Fit the slope and offset on log odds that would make confidences right; 1 and 0 if they are so already."""
    if right.all():
        return "all right"
    odds = logit(confidences.clip(1e-3, 1 - 1e-3))
    slope, offset = minimize(lambda p: np.logaddexp(0, (1 - 2 * right) * (p[0] * odds + p[1])).mean(), [1, 0]).x
    return f"{slope:5.2f} {offset:5.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=10_000, help="of the first plant; confidences were fitted on 9000")
    first = parser.parse_args().seed
    rng = np.random.default_rng(0)
    judged = defaultdict(list)
    for name, species in SPECIES.items():
        errors = defaultdict(list)
        for seed in range(first, first + PLANTS):
            shoots = [species(seed, age) for age in AGES]
            scanned = [scan_of(rng, shoot, age) for shoot, age in zip(shoots, AGES, strict=True)]
            clean = [observe(scan, SETTINGS) for scan in scanned]
            seasons = {"clean": clean}
            if name != "leafless":
                seasons["faulty"] = [observe(scan, SETTINGS, missegmented(rng, scan)) for scan in scanned]
                for shoot, visit in zip(shoots, clean, strict=True):
                    for key, values in architecture_errors(shoot, visit.plant, visit.ids).items():
                        errors[key] += values
            for kind, visits in seasons.items():
                settings = SETTINGS if kind == "clean" else Settings(single_plant=True)  # as from the segmenter
                sightings = follow(visits, settings)
                leaves, branches = zip(
                    *((one.identity.leaves, one.identity.branches) for one in sightings), strict=True
                )
                judged["leaves", kind] += verdicts(leaves, [visit.ids.tolist() for visit in visits])
                truths = list(map(true_branches, shoots, visits))
                judged["bare branches" if name == "leafless" else "branches", kind] += verdicts(branches, truths)
                judged["leaf nodes", kind] += (
                    node_verdicts(shoots, visits, sightings, settings) if name != "leafless" else []
                )
        if errors:
            print(f"{name:11}", "  ".join(f"{key} {np.median(values):.1f}" for key, values in errors.items()))
    print("\nlinks                 count  right | right at confidence 0.6, 0.9 and 1 (count) | slope, offset")
    for (organ, kind), links in judged.items():
        confidences, right = np.transpose(links)
        bands = [
            right[(confidences > low) & (confidences <= high)] for low, high in ((0.4, 0.8), (0.85, 0.95), (0.95, 1))
        ]
        cells = (f"{band.mean() if len(band) else np.nan:.3f} ({len(band)})" for band in bands)
        print(
            f"{organ + ', ' + kind:21} {len(right):5} {right.mean():6.3f} |",
            *cells,
            "|",
            calibration(confidences, right),
        )


if __name__ == "__main__":
    main()
