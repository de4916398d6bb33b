"""Plants that bend from their bases, each to its own beat, and leaves that flap."""

import numpy as np

from plant_perception.geometry.groups import members_of
from plant_perception.geometry.neighbours import nearest
from plant_perception.model import STEM
from plant_perception.synthesis.surfels import Surfels

SWAYING, FLAPPING = (0.2, 2.0), (0.8, 4.0)  # Hz
WAVES = 3  # that add up to each motion, so that it does not repeat


class Wind:
    def __init__(self, rng: np.random.Generator, scene: Surfels, bend: float, flap: float) -> None:
        """`bend` and `flap` are the standard deviations of a plant's and of a leaf's angle, in radians."""
        self._points, self._plants = scene.points, scene.plants
        self._leaves = np.zeros(len(scene), np.int32)  # from 1, through the whole scene
        self._bending, self._flapping = np.zeros((2, len(scene)), np.float32)  # m that a point moves, at unit angle
        normals = [np.zeros(3)]
        plants = members_of(scene.plants, scene.plants.max())
        for rows in filter(len, plants):
            points, organs = scene.points[rows], scene.organs[rows]
            heights = points[:, 2] - points[:, 2].min()
            self._bending[rows] = bend * heights**2 / max(heights.max(), 1e-6)
            stem = points[organs == STEM] if (organs == STEM).any() else points[[heights.argmin()]]
            for leaf in filter(len, members_of(organs, organs.max())):
                blade = points[leaf]
                base = blade[nearest(stem, blade, 1)[0].argmin()]
                self._flapping[rows[leaf]] = flap * np.linalg.norm(blade - base, axis=1)
                self._leaves[rows[leaf]] = len(normals)
                normals.append(np.linalg.eigh((blade - base).T @ (blade - base))[1][:, 0])
        self._normals = np.array(normals)
        self._sways = _Swing(rng, (len(plants) + 1, 2), SWAYING)
        self._flaps = _Swing(rng, (len(normals), 1), FLAPPING)

    def points(self, part: slice, time: float) -> np.ndarray:
        """Return where a part of the scene's points is at that time."""
        points, moving = self._points[part].copy(), np.flatnonzero(self._plants[part])
        plants, leaves = self._plants[part][moving], self._leaves[part][moving]
        shifts = self._flapping[part][moving, None] * (self._flaps.at(time) * self._normals)[leaves]
        shifts[:, :2] += self._bending[part][moving, None] * self._sways.at(time)[plants]
        points[moving] += shifts
        return points


class _Swing:
    """An array of motions of unit spread."""

    def __init__(self, rng: np.random.Generator, shape: tuple[int, int], hertz: tuple[float, float]) -> None:
        self._rates, self._phases = 2 * np.pi * rng.uniform(*hertz, (WAVES, *shape)), rng.random((WAVES, *shape))

    def at(self, time: float) -> np.ndarray:
        return np.sqrt(2 / WAVES) * np.sin(self._rates * time + 2 * np.pi * self._phases).sum(axis=0)
