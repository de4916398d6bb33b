"""A plant's leaves or branches as arrays, and what its history says of each."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from plant_perception.geometry.polylines import evenly, unit
from plant_perception.model import NEW, Plant, Sighting
from plant_perception.skeleton.tree import path_to, root_distances

CURVE_POINTS = 5
STILL = 1 + 2 * np.cos(np.radians(20))  # the trace of a rotation too small to count as a turn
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

    @cached_property
    def size(self) -> float:
        """The root-mean-square radius of the crown."""
        return float(np.sqrt(self.curves.reshape(-1, 3).var(axis=0).sum())) + 1e-6

    @cached_property
    def stem(self) -> np.ndarray:
        """The direction from the stem base to where the organs are borne."""
        return unit(self.curves[:, 0].sum(axis=0) + np.array([0, 0, 1e-9]))

    @cached_property
    def vectors(self) -> np.ndarray:
        """(N, 3, 3): each organ's place in the crown, its direction at the base, and its direction to the tip."""
        curves, lengths = self.curves, np.exp(self.sizes[:, 0])
        places = curves[:, 1] - lengths @ curves[:, 0] / lengths.sum()
        places *= 0.7 / (np.sqrt((places**2).sum() / len(self)) + 1e-9)
        return np.stack([places, 0.7 * unit(curves[:, 2] - curves[:, 0]), 0.5 * unit(curves[:, 4] - curves[:, 1])], 1)

    @cached_property
    def standing(self) -> np.ndarray:
        """(4, N): each organ's length beside the longest, its slenderness, its straightness and its rank by length."""
        lengths, steps = self.sizes[:, 0], np.linalg.norm(self.curves[:, 1:] - self.curves[:, :-1], axis=2).sum(axis=1)
        return np.array(
            [
                np.maximum(lengths - lengths.max(), -3),
                np.clip(lengths - self.sizes[:, 1], -1, 4),
                np.linalg.norm(self.curves[:, -1] - self.curves[:, 0], axis=1) / (steps + 1e-9),
                (lengths > lengths[:, None]).mean(axis=1),
            ]
        )

    @cached_property
    def surroundings(self) -> np.ndarray:
        """(3, N): how crowded each organ's base is, and whether its neighbours are longer and farther out than it."""
        bases = self.curves[:, 0] / self.size
        closeness = np.exp(-cdist(bases, bases) / 0.35) - np.eye(len(self))
        keys = np.array([3 * self.sizes[:, 0], 8 * np.linalg.norm(bases - bases.mean(axis=0), axis=1)])
        crowd = closeness.sum(axis=1)
        return np.vstack(
            [np.log1p(crowd), (closeness * np.tanh(keys[:, None] - keys[:, :, None])).sum(axis=2) / (crowd + 0.3)]
        )

    def turned(self, rotation: np.ndarray) -> "Organs":
        return Organs(self.curves @ rotation.T, self.sizes, self.ways)


@dataclass(frozen=True)
class Seen:
    """The leaves or the branches of one sighting."""

    organs: Organs
    ids: np.ndarray  # (N,)
    rotation: np.ndarray  # to the frame in which the plant's visits agree
    days: float  # from then until now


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
    mean_sizes: np.ndarray  # (N, 3) over all sightings
    turned: int  # how often the plant was turned between its sightings
    still: int  # and how often not
    labelled: bool  # the organs come from the user, who errs less than the segmenter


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


def nearest_first(sightings: Sequence[Sighting], time: datetime) -> Sequence[Sighting]:
    """Reorder sightings from time order. In the usual case none but the last is touched, as they may load lazily."""
    if sightings[-1].time <= time:
        return sightings[::-1]
    return sorted(sightings, key=lambda sighting: abs(sighting.time - time))


def tracks_of(views: Sequence[Seen], labelled: bool) -> Tracks:
    """Gather the organs of a plant's views, which come nearest first."""
    parts: list[Organs] = []
    for index, view in enumerate(views):
        organs = view.organs.turned(views[0].rotation.T @ view.rotation) if index else view.organs
        if index:  # carry it along with the organs that it shares with the nearer view, as the stem grows
            there, here = np.nonzero((views[index - 1].ids[:, None] == view.ids) & (view.ids != NEW))
            if len(here):
                shift = (parts[-1].curves[there, 0] - organs.curves[here, 0]).mean(axis=0)
                rise = np.array([(parts[-1].ways[there, 0] - organs.ways[here, 0]).mean(), 0])
                organs = Organs(organs.curves + shift, organs.sizes, organs.ways + rise)
        parts.append(organs)
    every = Organs(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Organs)))
    ids, steps = np.concatenate([view.ids for view in views]), np.repeat(range(len(views)), list(map(len, parts)))
    known = np.unique(ids[ids != NEW])
    holds = known[:, None] == ids
    counted, seen = holds.cumsum(axis=1), holds.sum(axis=1)
    last, before = (counted < 1).sum(axis=1), (counted < np.minimum(seen, 2)[:, None]).sum(axis=1)
    days = np.array([view.days for view in views])[steps]
    still = sum(float((one.rotation * other.rotation).sum()) > STILL for one, other in pairwise(views))
    return Tracks(
        ids=known,
        last=every[last],
        before=every[before],
        days=days[last],
        days_before=days[before] - days[last],
        seen=seen,
        missed=steps[last],
        mean_sizes=holds @ every.sizes / np.maximum(seen, 1)[:, None],
        turned=len(views) - 1 - still,
        still=still,
        labelled=labelled,
    )
