"""Labelled surfaces as small discs, which is what the simulated sensors see."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import lru_cache

import numpy as np

from plant_perception.geometry.neighbours import nearest
from plant_perception.model import NOT_PLANT, STEM
from plant_perception.synthesis.shoot import Shoot

COVER = 0.72  # of the spacing; discs on a square grid leave no hole from half its diagonal on
PATCH, PATCH_COVER = 16, 0.5  # points of a scan behind one disc, and the share of their reach that closes the surface
FARTHEST_PULL = 1.2  # radii, as at a straight edge; a tip would be pulled in further


@dataclass(frozen=True)
class Surfels:
    points: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3); zero for a disc that always faces the sensor
    radii: np.ndarray
    organs: np.ndarray  # NOT_PLANT, STEM, or the leaf's id
    plants: np.ndarray  # the plant's id, or 0

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, selection: np.ndarray | slice) -> "Surfels":
        return Surfels(*(getattr(self, column.name)[selection] for column in fields(self)))

    @property
    def size(self) -> float:
        return float(np.ptp(self.points, axis=0).max())

    def placed(self, position: np.ndarray, rotation: np.ndarray | None = None, scale: float = 1.0) -> "Surfels":
        rotation = np.eye(3) if rotation is None else rotation
        points, normals = scale * self.points @ rotation.T + position, self.normals @ rotation.T
        return replace(self, points=points, normals=normals, radii=scale * self.radii)

    def as_plant(self, plant_id: int) -> "Surfels":
        return replace(self, plants=np.where(self.organs == NOT_PLANT, 0, plant_id))

    def as_scenery(self) -> "Surfels":
        return replace(self, organs=np.full(len(self), NOT_PLANT), plants=np.zeros(len(self), int))


def joined(pieces: Iterable[Surfels]) -> Surfels:
    pieces = list(pieces)
    return Surfels(*(np.concatenate([getattr(one, column.name) for one in pieces]) for column in fields(Surfels)))


def from_scan(points: np.ndarray, organs: np.ndarray) -> Surfels:
    """Turn a labelled scan of one plant into discs that close its surface."""
    radii = 0.75 * nearest(points, points, 6)[0][:, -1]
    radii = np.minimum(radii, 1.5 * np.median(radii))
    return Surfels(points, np.zeros_like(points), radii, organs, (organs != NOT_PLANT).astype(int))


def from_scan_within_edges(points: np.ndarray, organs: np.ndarray) -> Surfels:
    """As `from_scan`, whose discs reach past a blade's edge; these end about where the scan's points do."""
    return joined(_within_edges(points[organs == organ], organ) for organ in np.unique(organs))


def _within_edges(points: np.ndarray, organ: int) -> Surfels:
    """Lay a disc in the middle of each point's neighbours, which at an edge is further in by about its radius."""
    distances, near = nearest(points, points, PATCH)
    centres = points[near].mean(axis=1)
    patches = points[near] - centres[:, None]
    normals = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)[1][..., 0] * (organ != STEM)  # a stem has no plane
    radii = PATCH_COVER * np.minimum(distances[:, -1], np.quantile(distances[:, -1], 0.75))
    pulls = np.linalg.norm(centres - points, axis=1) / (FARTHEST_PULL * radii + 1e-12)
    middles, labels = points + (centres - points) / np.maximum(pulls, 1)[:, None], np.full(len(points), organ)
    discs = Surfels(middles, normals, radii, labels, (labels != NOT_PLANT).astype(int))
    return joined([discs, replace(discs, points=(middles + middles[near[:, -1]]) / 2)])  # these close the voids


def from_grid(grid: np.ndarray, spacing: float, organ: int = NOT_PLANT) -> Surfels:
    """Cover the surface through an (A, B, 3) grid of corners with discs about `spacing` apart."""
    along = np.linalg.norm(np.diff(grid, axis=0), axis=2).sum(axis=0).max()
    across = np.linalg.norm(np.diff(grid, axis=1), axis=2).sum(axis=1).max()
    rows, columns = int(along / spacing) + 2, int(across / spacing) + 3
    corners = regridded(grid, rows + 1, columns + 1)
    rising, falling = corners[1:, 1:] - corners[:-1, :-1], corners[1:, :-1] - corners[:-1, 1:]
    points, normals = (corners[:-1, :-1] + rising / 2).reshape(-1, 3), np.cross(rising, falling).reshape(-1, 3)
    areas = np.linalg.norm(normals, axis=1, keepdims=True)
    radii = COVER / 2**0.5 * np.linalg.norm(rising, axis=2).ravel()
    labels = np.full(len(points), organ)
    return Surfels(points, normals / np.maximum(areas, 1e-30), radii, labels, (labels != NOT_PLANT).astype(int))


def from_shoot(shoot: Shoot, spacing: float) -> Surfels:
    return joined(from_grid(part.grid, spacing, part.organ) for part in shoot.parts)


def spacing_for(shoot: Shoot, count: int) -> float:
    """Return the spacing at which a shoot takes about `count` discs."""
    area = sum(part.curve.length * part.radii.max() * (2 if part.is_blade else 2 * np.pi) for part in shoot.parts)
    return float(np.sqrt(area / count))


def regridded(grid: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return _stretching(grid.shape[1], columns) @ np.tensordot(_stretching(len(grid), rows), grid, 1)


@lru_cache(maxsize=4096)
def _stretching(old: int, new: int) -> np.ndarray:
    """Return the (new, old) weights of linear interpolation."""
    return np.maximum(1 - np.abs(np.linspace(0, old - 1, new)[:, None] - np.arange(old)), 0)
