"""Which pieces of a scene are plants, judged by the stem bases that their points vote for. Lengths are in voxels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from plant_perception.geometry.groups import group_means
from plant_perception.geometry.neighbours import nearest
from plant_perception.segmentation.labels import absorb, renumbered
from plant_perception.segmentation.network import OTHER, STEM_CLASS, Opinion

FEWEST_VOXELS = 25  # of a plant
SMALLEST_SHARE = (0.01, 0.2, 0.5)  # of the typical plant's voxels: with a foot, without, and floating in the air
FOOT = 6.0  # the length of a stem's foot
UPRIGHT = 0.3  # how much height counts in that, since a stalk points straight at its base
LEAST_SUPPORT = 3.0  # stem voxels that agree on a foot
CLOSEST = (0.6, 0.3)  # radii within which a stronger plant's base is that of a tiny piece too, and of a full-grown one
FLAT = np.array([1, 1, 0], np.float32)


@dataclass(frozen=True)
class Ballot:
    points: np.ndarray
    opinion: Opinion

    @cached_property
    def chances(self) -> np.ndarray:
        return self.opinion.classes.softmax(1).numpy()

    @cached_property
    def ways(self) -> np.ndarray:
        """From each point to the base that it votes for."""
        return self.opinion.votes.numpy() - self.points

    @cached_property
    def radius(self) -> float:
        """How far a plant reaches sideways."""
        reaches = np.linalg.norm(self.ways[self.chances[:, OTHER] < 0.5, :2], axis=1)
        return max(float(np.quantile(reaches, 0.9)), 12.0) if len(reaches) else 25.0

    @cached_property
    def feet(self) -> np.ndarray:
        """Each point's foot, from 1, or 0. A foot is the low stem points whose votes crowd around one peak."""
        chances, feet = self.chances[:, STEM_CLASS], np.zeros(len(self.points), np.int32)
        low = np.flatnonzero((chances > 0.3) & (np.linalg.norm(self.ways * [1, 1, UPRIGHT], axis=1) < FOOT))
        if not len(low):
            return feet
        places = (self.points + self.ways)[low] * FLAT
        distances, near = nearest(places, places, min(48, len(low)))
        support = (chances[low][near] * np.exp(-(distances**2) / 2)).sum(axis=1)
        peaks = np.flatnonzero(support > LEAST_SUPPORT)
        if len(peaks):
            peaks = peaks[_strongest(places[peaks], support[peaks], CLOSEST[1] * self.radius)]
            distances, peak = nearest(places[peaks], places, 1)
            feet[low] = np.where(distances[:, 0] < 1.5, peak[:, 0] + 1, 0)
        return feet

    def has_foot(self, labels: np.ndarray) -> np.ndarray:
        """Say for each label whether it holds a foot and reaches down to it."""
        return (np.bincount(labels, self.feet) > 0) & (np.bincount(labels, np.abs(self.ways[:, 2]) < FOOT) > 0)

    def bases(self, labels: np.ndarray) -> np.ndarray:
        """Return each label's stem base: by the votes of its foot, or else of all its points."""
        voters = (self.feet > 0) | ~self.has_foot(labels)[labels]
        weights = self.opinion.sharpness.numpy() ** 2 * voters[:, None]
        return group_means((self.points + self.ways) * weights, labels) / np.maximum(
            group_means(weights, labels), 1e-12
        )

    def plants(self, pieces: np.ndarray) -> np.ndarray:
        """Make a plant of each piece with a stem base of its own, and give the others to the base they point at."""
        if not pieces.any():
            return pieces
        sizes, bases, has_foot = np.bincount(pieces), self.bases(pieces) * FLAT, self.has_foot(pieces)
        sizes[0] = 0
        sure = (pieces > 0) & (has_foot[pieces] | ~has_foot[1:].any())
        shares = sizes / np.median(sizes[pieces[sure]])
        is_low = np.bincount(pieces, np.abs(self.ways[:, 2]) < 2 * FOOT) > 0
        large = np.flatnonzero(
            (sizes >= FEWEST_VOXELS) & (shares >= np.select([has_foot, is_low], SMALLEST_SHARE[:2], SMALLEST_SHARE[2]))
        )
        if not len(large):
            return np.zeros_like(pieces)
        reach = self.radius * np.interp(shares * np.where(has_foot, 1, 0.25), (0, 0.4), CLOSEST)
        rooted = large[_strongest(bases[large], (sizes + len(pieces) * has_foot)[large], reach[large])]
        owners = rooted[nearest(bases[rooted], bases, 1)[1][:, 0]]
        owners[0] = 0
        return renumbered(absorb(self.points, owners[pieces], (pieces > 0) & (sizes[pieces] < 5)))


def _strongest(places: np.ndarray, strengths: np.ndarray, reach: float | np.ndarray) -> np.ndarray:
    """Return the places that are left when each, from the strongest down, is dropped if a kept one is in its reach."""
    rivals, kept = KDTree(places).query_ball_point(places, reach), np.zeros(len(places), bool)
    for index in np.argsort(-strengths, kind="stable"):
        kept[index] = not kept[rivals[index]].any()
    return np.flatnonzero(kept)
