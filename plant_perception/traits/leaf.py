"""What the estimators take and give, and what they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from plant_perception.geometry.groups import members_of
from plant_perception.geometry.neighbours import nearest
from plant_perception.model import STEM

FEWEST_POINTS = 8  # below this a leaf has no size
Found = TypeVar("Found")


@dataclass(frozen=True)
class LeafCloud:
    """The points of one blade, relative to its plant's stem base."""

    points: np.ndarray  # (N, 3) float32
    attachment: np.ndarray  # (3,) where the blade joins the rest of the plant
    stem: np.ndarray | None = None  # (3,) the stem's point nearest to that; a gap between them hints at a hidden base

    @property
    def measurable(self) -> bool:
        """Tell whether there are enough points, all finite, that span a surface."""
        if len(self.points) < FEWEST_POINTS or not np.isfinite(self.points).all():
            return False
        sample = self.thinned(64)
        sample -= sample.mean(axis=0)
        _, across, along = np.linalg.eigvalsh(sample.T @ sample)
        return bool(across > 1e-7 * along + 1e-14)

    def thinned(self, most: int) -> np.ndarray:
        """Return at most so many of the points, as float64."""
        if len(self.points) <= most:
            return self.points.astype(np.float64)
        # Golden-ratio steps never fall into step with a scanner's lines, as a fixed stride may.
        chosen = (np.arange(most) * 0.6180339887498949 % 1 * len(self.points)).astype(np.intp)
        if len(self.points) < 3 * most:  # those steps would repeat points
            chosen = np.linspace(0, len(self.points) - 1, most).astype(np.intp)
        return self.points[chosen].astype(np.float64)


def split_leaves(points: np.ndarray, organs: np.ndarray, attachments: Sequence[np.ndarray]) -> list[LeafCloud]:
    """Split a plant's points into its leaves, of which number i + 1 is attached at `attachments[i]`."""
    stem, *blades = (points.take(rows, axis=0) for rows in members_of(organs + 1 - STEM, len(attachments) + 1))
    closest = stem[nearest(stem, np.reshape(attachments, (-1, 3)), 1)[1][:, 0]] if len(stem) else [None] * len(blades)
    return [LeafCloud(*leaf) for leaf in zip(blades, attachments, closest, strict=True)]


@dataclass(frozen=True)
class Estimate:
    midrib: np.ndarray  # (K, 3) from base to tip, as far as it was seen
    size: np.ndarray  # (3,) length, width and area
    deviations: np.ndarray | None = None  # (3,) of these
    completeness: float | None = None
    unfamiliar: bool = False
    readings: np.ndarray | None = None  # what the learned estimator saw and made of it, for the edge correction
    blurred: bool = False  # its map is more blurred than any that the edge correction has learned from

    @property
    def has_size(self) -> bool:
        return bool(np.isfinite(self.size).all() and self.size.min() > 0)


class Parameter(NamedTuple):
    """A number that is tuned between two bounds; a whole number, if its default is."""

    default: float
    least: float
    most: float


def attempt(measure: Callable[[LeafCloud], Found], leaf: LeafCloud) -> Found | None:
    """Return None for points that are no surface, since one bad leaf must not end a run."""
    try:
        with np.errstate(divide="raise", invalid="raise", over="raise"):
            return measure(leaf) if leaf.measurable else None
    except (ArithmeticError, np.linalg.LinAlgError):
        return None


def principal_axes(points: np.ndarray, attachment: np.ndarray) -> np.ndarray:
    """Return the axes as columns, the longest first and pointing away from the attachment."""
    axes = np.linalg.eigh(np.cov(points.T))[1][:, ::-1]
    return axes * (-1 if (attachment - points.mean(axis=0)) @ axes[:, 0] > 0 else 1)
