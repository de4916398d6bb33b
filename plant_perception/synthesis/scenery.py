"""What stands around the crop: soil, pots, trays and weeds."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import COVER, Surfels, from_grid, from_shoot, joined, spacing_for


@dataclass(frozen=True)
class Soil:
    """A height field with a slope, ridges along X, swells and clods."""

    corner: np.ndarray  # (2,) least x and y
    cell: float
    heights: np.ndarray

    @classmethod
    def tilled(
        cls, rng: np.random.Generator, corners: np.ndarray, cell: float, row_gap: float, roughness: float
    ) -> "Soil":
        """Cover the (2, 2) least and greatest corners. `roughness` is the height of a small clod."""
        x, y = np.meshgrid(*(np.arange(low, high, cell) for low, high in corners.T), indexing="ij")
        ridges = rng.uniform(0, 0.06) * row_gap * np.cos(2 * np.pi * y / row_gap)
        heights = rng.normal(0, 0.02) * x + rng.normal(0, 0.02) * y + ridges
        for reach, amplitude in ((40, 1.5), (7, 0.6), (2, 0.25)):
            heights += amplitude * roughness * _smooth_noise(rng, x.shape, reach * roughness / cell)
        clods = np.maximum(_smooth_noise(rng, x.shape, 3 * roughness / cell) - 2.0, 0)
        return cls(corners[0], cell, heights + rng.uniform(0, 4) * roughness * np.sqrt(clods))

    def under(self, place: np.ndarray) -> np.ndarray:
        """Return the point of the surface at an (x, y) place."""
        index = ((place[:2] - self.corner) / self.cell)[:, None]
        return np.append(place[:2], ndimage.map_coordinates(self.heights, index, order=1, mode="nearest"))

    def surfels(self) -> Surfels:
        count = self.heights.size
        places = np.indices(self.heights.shape).reshape(2, -1).T * self.cell + self.corner
        normals = np.column_stack([*(-slope.ravel() for slope in np.gradient(self.heights, self.cell)), np.ones(count)])
        stretch = np.linalg.norm(normals, axis=1)
        points, labels = np.column_stack([places, self.heights.ravel()]), np.zeros(count, int)
        return Surfels(
            points, normals / stretch[:, None], 1.1 * COVER * self.cell * stretch, labels, labels
        ).as_scenery()


def pot(rng: np.random.Generator, radius: float, spacing: float) -> Surfels:
    """A round or square pot, perhaps on a tray, with the middle of its soil at the origin."""
    depth, rim, foot = rng.uniform(0.3, 2.2), rng.uniform(0, 0.35), rng.uniform(0.65, 1)
    lip = 1 + rng.uniform(0.02, 0.15)
    profile = [
        (0, 0),
        (0.3, 0),
        (0.6, 0),
        (0.95, 0),
        (1, rim),
        (lip, rim),
        (lip, rim - 0.1),
        (1, rim - 0.12),
        (foot, -depth),
    ]
    if rng.random() < 0.4:
        tray = rng.uniform(1.1, 1.8)
        profile += [(0.85 * tray, -depth), (tray, -depth + rng.uniform(0, 0.5)), (0.85 * tray, -depth - 0.05)]
    if rng.random() < 0.3:
        profile.append((0, profile[-1][1]))
    angles = np.linspace(0, 2 * np.pi, 33)
    outline = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    outline /= np.linalg.norm(outline, rng.choice([2, 2, 2, 8]), axis=1, keepdims=True)
    rings = np.array([reach * outline + [0, 0, height] for reach, height in profile])
    rings[1:4, :, 2] += rng.normal(0, rng.uniform(0, 0.04), (3, len(angles)))
    return joined(from_grid(radius * rings[index : index + 2], spacing) for index in range(len(rings) - 1))


def weed(rng: np.random.Generator, size: float) -> Surfels:
    """A seedling of some other plant, pressed low, at the origin."""
    shoot = SPECIES[rng.choice(["sorghum", "tobacco", "sugar_beet"])](int(rng.integers(2**31)), rng.uniform(3, 14))
    surfels = from_shoot(shoot, spacing_for(shoot, 200))
    return surfels.placed(np.zeros(3), scale=size / surfels.size).as_scenery()


def _smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], reach: float) -> np.ndarray:
    """Return noise of unit spread whose bumps are about `reach` cells in radius."""
    step = max(2 * reach, 1.0)
    coarse = rng.normal(size=[int(side / step) + 3 for side in shape])
    for axis, side in enumerate(shape):
        position = np.arange(side) / step
        lower, share = position.astype(int), np.expand_dims(np.sin(position % 1 * np.pi / 2) ** 2, 1 - axis)
        coarse = (1 - share) * coarse.take(lower, axis) + share * coarse.take(lower + 1, axis)
    return coarse / 0.75
