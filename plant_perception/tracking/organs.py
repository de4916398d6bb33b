"""A plant's leaves or branches as arrays, and what its history says of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime

import numpy as np

from plant_perception.geometry.polylines import evenly
from plant_perception.model import NEW, Identity, Link, Plant, Sighting
from plant_perception.skeleton.tree import path_to, root_distances

CURVE_POINTS = 5
SMALLEST = 1e-4  # m


@dataclass(frozen=True)
class Organs:
    curves: np.ndarray  # (N, CURVE_POINTS, 3) from base to tip, relative to the stem base
    sizes: np.ndarray  # (N, 3) logs of length, width, and area over length
    ways: np.ndarray  # (N, 2) along the main stem, and from there to the organ

    def __len__(self) -> int:
        return len(self.curves)

    def __getitem__(self, rows: np.ndarray) -> "Organs":
        return Organs(self.curves[rows], self.sizes[rows], self.ways[rows])


@dataclass(frozen=True)
class Tracks:
    """Each known organ's two sightings nearest in time, in the frame of the plant's nearest sighting."""

    ids: np.ndarray  # (N,)
    last: Organs
    before: Organs  # the same as `last` for an organ seen once
    days: np.ndarray  # (N,) from `last` until now; negative if that sighting is later
    days_before: np.ndarray  # (N,) from `before` until `last`
    seen: np.ndarray  # (N,) how many sightings hold it
    missed: np.ndarray  # (N,) how many sightings nearer than `last` lack it
    usual_sizes: np.ndarray  # (N, 3) the greatest of all sightings
    turned: np.ndarray  # (2,) how often the plant was turned between its sightings, and how often not


def leaves_of(plant: Plant) -> Organs:
    blades = [leaf.blade for leaf in plant.leaves]
    curves = np.array([evenly(blade.midrib, CURVE_POINTS) for blade in blades]).reshape(-1, CURVE_POINTS, 3)
    lengths, widths, areas = np.array([(b.length_m, b.width_m, b.area_m2) for b in blades], float).reshape(-1, 3).T
    lengths = np.where(lengths > 0, lengths, np.linalg.norm(np.diff(curves, axis=1), axis=2).sum(axis=1) + SMALLEST)
    widths = np.where(widths > 0, widths, lengths / 3)
    sizes = np.column_stack([lengths, widths, np.where(areas > 0, areas / lengths, 0.7 * widths)])
    ways = np.array([(leaf.placement.along_stem_m, leaf.placement.off_stem_m) for leaf in plant.leaves]).reshape(-1, 2)
    return Organs(curves, np.log(np.maximum(sizes, SMALLEST)), ways)


def branches_of(plant: Plant) -> Organs:
    skeleton = plant.skeleton
    parents, firsts = skeleton.parents.tolist(), [fork.node for fork in plant.forks]
    paths = (path_to(fork.tip or fork.node, parents, start=parents[fork.node]) for fork in plant.forks)
    curves = [evenly(skeleton.nodes[path], CURVE_POINTS) for path in paths]
    lengths = np.array([max(fork.length_m or 0, SMALLEST) for fork in plant.forks])
    ways = np.outer(root_distances(skeleton)[skeleton.parents[firsts]], [1, 0])
    return Organs(np.reshape(curves, (-1, CURVE_POINTS, 3)), np.log(np.outer(lengths, [1, 0.2, 0.14])), ways)


def nearest_first(sightings: Sequence[Sighting], time: datetime) -> list[Sighting]:
    return sorted(sightings, key=lambda sighting: abs(sighting.time - time))


def tracks_of(
    sightings: Sequence[Sighting],
    time: datetime,
    organs_of: Callable[[Plant], Organs],
    links_of: Callable[[Identity], Sequence[Link]],
) -> Tracks:
    """Gather the organs of `sightings`, which come nearest first."""
    ids = [np.array([link.id for link in links_of(sighting.identity)], int) for sighting in sightings]
    turns = [sightings[0].identity.pose[:3, :3].T @ sighting.identity.pose[:3, :3] for sighting in sightings]
    parts: list[Organs] = []
    for index, (sighting, turn) in enumerate(zip(sightings, turns, strict=True)):
        organs = organs_of(sighting.plant)
        curves, ways = organs.curves @ turn.T, organs.ways
        if index:  # carry it along with the organs that it shares with the nearer sighting, as the stem grows
            there, here = np.nonzero(ids[index - 1][:, None] == ids[index])
            if len(here):
                curves = curves + (parts[-1].curves[there, 0] - curves[here, 0]).mean(axis=0)
                ways = ways + np.array([(parts[-1].ways[there, 0] - ways[here, 0]).mean(), 0])
        parts.append(replace(organs, curves=curves, ways=ways))
    every = Organs(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Organs)))
    every_id, steps = np.concatenate(ids), np.repeat(np.arange(len(ids)), [len(part) for part in ids])
    known = np.setdiff1d(every_id, [NEW])
    holds = known[:, None] == every_id
    counted = holds.cumsum(axis=1)
    seen = holds.sum(axis=1)
    last, before = (counted < 1).sum(axis=1), (counted < np.minimum(seen, 2)[:, None]).sum(axis=1)
    days = np.array([(time - sighting.time).total_seconds() / 86400 for sighting in sightings])[steps]
    usual = np.where(holds[:, :, None], every.sizes, -np.inf).max(axis=1, initial=-np.inf)
    still = sum(float((turns[index] * turns[index - 1]).sum()) > 2.9 for index in range(1, len(turns)))
    turned = np.array([len(turns) - 1 - still, still])
    return Tracks(
        known, every[last], every[before], days[last], days[before] - days[last], seen, steps[last], usual, turned
    )
