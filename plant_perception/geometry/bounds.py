"""Rectangles on the ground, such as a stretch's core."""

import numpy as np

from plant_perception.model import Bounds


def inside(points: np.ndarray, bounds: Bounds | np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Say which points lie over the half-open rectangle, widened by the margin."""
    x, y = points[:, 0], points[:, 1]
    return (x >= bounds[0] - margin) & (y >= bounds[1] - margin) & (x < bounds[2] + margin) & (y < bounds[3] + margin)
