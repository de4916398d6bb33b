"""Directions that may be up, and the turn that makes one +Z."""

import numpy as np
from scipy.spatial.transform import Rotation

UP = np.array([0.0, 0.0, 1.0])
STEEPEST_SLOPE = 20.0  # degrees; ground that is tilted by less is taken to be a real slope
AGREEING = 10.0  # degrees within which two directions are one


def levelling(up: np.ndarray) -> np.ndarray:
    """Return the (4, 4) least turn about the origin that brings a direction to +Z."""
    axis, turn = np.cross(up, UP), np.eye(4)
    axis = unit(axis) if axis.any() else np.array([1.0, 0, 0])
    turn[:3, :3] = Rotation.from_rotvec(axis * angle(up, UP), degrees=True).as_matrix().round(15)
    return turn


def angle(first: np.ndarray, second: np.ndarray) -> float:
    """In degrees."""
    return float(np.degrees(np.arccos(np.clip(unit(first) @ unit(second), -1, 1))))


def snapped(up: np.ndarray) -> np.ndarray:
    """A frame with another axis up is level in its own way, and what is left of the tilt is the field's slope."""
    axis = np.sign(up) * (np.abs(up) == np.abs(up).max())
    return axis if angle(up, axis) < AGREEING else up


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)
