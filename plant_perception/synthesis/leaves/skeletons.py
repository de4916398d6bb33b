"""Leaf skeletons after Roggiolani et al. (2025): read from real leaves, or built from random curves.

All are posed alike: the blade is 1 long and starts at the origin, its tip lies on +X, and it arches towards +Z.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from plant_perception.geometry.polylines import arc_lengths, evenly, points_along, unit
from plant_perception.geometry.sheets import midrib_of, survey
from plant_perception.traits.leaf import LeafCloud, attempt
from plant_perception.traits.ribbon import fit_ribbon

POINTS = 512  # of a leaf, its skeleton's included
MAIN, LATERAL, PETIOLE = 24, 11, 6  # points on each axis
PETIOLE_POINTS = 32
FEATURES = 13
FEWEST_TO_LEARN_FROM = 150  # points
BREADTHS = (0.02, 1.5)  # the least and most widths over lengths that pass for a leaf
KINDS = ("narrow", "broad")
NARROW = 0.25  # of its length, a narrow leaf is at most this wide


@dataclass(frozen=True)
class LeafSkeleton:
    main: np.ndarray  # (MAIN, 3) the midrib
    lateral: np.ndarray  # (LATERAL, 3) across the widest place, towards +Y
    petiole: np.ndarray  # (PETIOLE, 3), or (0, 3)

    @property
    def breadth(self) -> float:
        return float(arc_lengths(self.lateral)[-1])


@dataclass(frozen=True)
class RealLeaf:
    points: np.ndarray  # (POINTS, 3) posed like the skeleton
    skeleton: LeafSkeleton

    def mirrored(self) -> "RealLeaf":
        mirror, axes = np.array([1, -1, 1]), self.skeleton
        return RealLeaf(
            self.points * mirror, LeafSkeleton(axes.main * mirror, axes.lateral[::-1] * mirror, axes.petiole * mirror)
        )


def kind_of(breadth: float) -> str:
    return "narrow" if breadth < NARROW else "broad"


def pose_of(sheet: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the base and the matrix with which `(points - base) @ matrix` poses a blade."""
    midrib, spans = midrib_of(sheet), sheet[:, -1] - sheet[:, 0]
    ahead = unit(midrib[-1] - midrib[0])
    up = unit(np.cross(ahead, spans.sum(axis=0)))
    up *= -1 if (midrib.mean(axis=0) - midrib[0]) @ up < 0 else 1
    return midrib[0], np.column_stack([ahead, np.cross(up, ahead), up]) / arc_lengths(midrib)[-1]


def extract_all(leaves: Iterable[LeafCloud], rng: np.random.Generator) -> list[RealLeaf]:
    """Extract the leaves that are dense enough to learn from."""
    found = (attempt(partial(extract, rng=rng), leaf) for leaf in leaves if len(leaf.points) >= FEWEST_TO_LEARN_FROM)
    return [leaf for leaf in found if leaf and BREADTHS[0] <= leaf.skeleton.breadth <= BREADTHS[1]]


def extract(leaf: LeafCloud, rng: np.random.Generator) -> RealLeaf:
    """Read the three axes of an unlabelled leaf from the ribbon that fits it."""
    ribbon = fit_ribbon(leaf)
    sheet, points = ribbon.placed_sheet, ribbon.origin + ribbon.scale * ribbon.points
    steps, arcs, _ = survey(sheet)
    stalk = int(np.argmax(arcs > 0.2 * arcs.max())) - 1  # the last row at the base that is too thin to be blade
    stalk = stalk if 3 <= stalk < len(sheet) / 2 and kind_of(arcs.max() / steps.sum()) == "broad" else 0
    base, matrix = pose_of(sheet[stalk:])
    sheet = (sheet - base) @ matrix
    lateral = evenly(sheet[arcs.argmax()], LATERAL)
    skeleton = LeafSkeleton(
        evenly(midrib_of(sheet)[stalk:], MAIN),
        lateral if lateral[-1, 1] > lateral[0, 1] else lateral[::-1],
        evenly(midrib_of(sheet)[: stalk + 1], PETIOLE) if stalk else np.empty((0, 3)),
    )
    return RealLeaf((points[np.resize(rng.permutation(len(points)), POINTS)] - base) @ matrix, skeleton)


def build(breadth: float, rng: np.random.Generator, petiole: bool = False) -> LeafSkeleton:
    """Return a straight petiole, a hyperbolic tangent as the midrib and a parabola across it, scaled by their arcs."""
    x = np.linspace(0, 1, 65)
    main = np.column_stack([x, 0 * x, rng.uniform(0.3, 2) * np.tanh(rng.uniform(0.7, 3.5) * x)])
    ahead = unit(main[-1])
    matrix = np.column_stack([ahead, [0, 1, 0], np.cross(ahead, [0, 1, 0])]) / arc_lengths(main)[-1]
    main = evenly(main @ matrix, MAIN)

    crossing, y = round(rng.uniform(0.25, 0.75) * (MAIN - 1)), x - 0.5
    rise = np.polyval(np.polyfit([-0.5, 0, 0.5], [rng.uniform(-0.25, 0.25), 0, rng.uniform(-0.25, 0.25)], 2), y)
    normal = np.cross(unit(main[crossing + 1] - main[crossing - 1]), [0, 1, 0])
    lateral = np.outer(y, [0, 1, 0]) + np.outer(rise, normal)
    lateral = main[crossing] + evenly(lateral, LATERAL) * breadth / arc_lengths(lateral)[-1]

    angle = np.arctan2(main[1, 2], main[1, 0]) + rng.uniform(-1, 1) * np.pi / 12
    stalk = np.outer(np.linspace(-rng.uniform(0.15, 0.5), 0, PETIOLE * petiole), [np.cos(angle), 0, np.sin(angle)])
    return LeafSkeleton(main, lateral, stalk)


def surround(skeleton: LeafSkeleton, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the generator's input: the skeleton with points from a Gaussian on its blade and one on its petiole.

    These are (POINTS, 3) points, their (POINTS, FEATURES) features, and a first guess of their (POINTS, 3)
    offsets, which the network corrects. The first two features mark the skeleton's points and the petiole's.
    """
    main, lateral, breadth = skeleton.main, skeleton.lateral, skeleton.breadth
    crossing = np.linalg.norm(main - lateral[LATERAL // 2], axis=1).argmin()
    tangents = unit(np.gradient(main, axis=0))
    normals = unit(np.cross(tangents, lateral[-1] - lateral[0]))
    frames = np.stack([np.cross(normals, tangents), normals], axis=1)
    profile = (lateral - main[crossing]) @ frames[crossing].T  # the lateral axis, across and above the main one

    axes = np.vstack([main, lateral])
    drawn = _gaussian(axes, POINTS - len(axes) - PETIOLE_POINTS * bool(len(skeleton.petiole)), breadth, rng)
    x, y = (drawn - drawn.mean(axis=0)).T[:2]
    along, across = (np.argsort(np.argsort(order)) / (len(drawn) - 1) for order in (x, y - x * (x @ y) / (x @ x)))
    along = 0.5 + 0.55 * (along - 0.5) + 0.45 * np.arcsin(2 * along - 1) / np.pi  # fewer where the blade narrows
    section = points_along(profile, across * arc_lengths(profile)[-1]) * np.sin(np.pi * along[:, None]).clip(0) ** 0.5
    swept = points_along(main, along) + np.einsum(
        "ij,ijk->ik", section, frames[np.rint(along * (MAIN - 1)).astype(int)]
    )

    points, targets = np.vstack([axes, drawn]), np.vstack([axes, swept])
    along = np.concatenate([np.linspace(0, 1, MAIN), np.full(LATERAL, crossing / (MAIN - 1)), along])
    across = np.concatenate([np.full(MAIN, 0.5), np.linspace(0, 1, LATERAL), across])
    stations = np.rint(along * (MAIN - 1)).astype(int)
    features = np.zeros((POINTS, FEATURES), np.float32)
    features[: len(axes), 0] = 1
    features[: len(points), 2:9] = np.column_stack(
        [3 * along - 1.5, 3 * across - 1.5, 2 * tangents[stations, 1:], frames[stations, 0, ::2], np.sin(np.pi * along)]
    )
    features[:, 9:] = np.log(3 * breadth), 4 * crossing / MAIN - 2, *(4 * profile[[0, -1], 1] / breadth)
    if len(skeleton.petiole):
        stalk = np.vstack([skeleton.petiole, _gaussian(skeleton.petiole, PETIOLE_POINTS - PETIOLE, breadth, rng)])
        features[len(points) :, 1], features[len(points) : len(points) + PETIOLE, 0] = 1, 1
        points, targets = np.vstack([points, stalk]), np.vstack([targets, stalk])
    return points.astype(np.float32), features, (targets - points).astype(np.float32)


def _gaussian(axes: np.ndarray, count: int, breadth: float, rng: np.random.Generator) -> np.ndarray:
    spread = np.cov(axes.T) + (0.03 * breadth) ** 2 * np.eye(3)
    return rng.multivariate_normal(axes.mean(axis=0), spread, count, method="cholesky")
