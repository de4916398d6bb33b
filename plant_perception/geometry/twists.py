"""Small rigid motions as six numbers: a shift, and then a rotation vector about some centre."""

import math

import numpy as np


def cross_matrix(vector: np.ndarray) -> np.ndarray:
    x, y, z = vector.tolist()
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def rotation_of(vector: np.ndarray) -> np.ndarray:
    """Spelt out, like `rotation_vector`, because SciPy's Rotation takes several times as long for one."""
    angle, cross = math.hypot(*vector) + 1e-30, cross_matrix(vector)
    return np.eye(3) + math.sin(angle) / angle * cross + 2 * (math.sin(angle / 2) / angle) ** 2 * cross @ cross


def rotation_vector(rotation: np.ndarray) -> np.ndarray:
    """For rotations of less than half a turn."""
    axis = (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]] / 2
    sine = math.hypot(*axis) + 1e-30
    return axis * math.atan2(sine, (rotation.trace() - 1) / 2) / sine


def moved(pose: np.ndarray, twist: np.ndarray, centre: np.ndarray | None = None) -> np.ndarray:
    """Return a (4, 4) pose after a twist about `centre`, or about its own origin."""
    centre, turn, result = pose[:3, 3] if centre is None else centre, rotation_of(twist[3:]), np.eye(4)
    result[:3, :3], result[:3, 3] = turn @ pose[:3, :3], turn @ (pose[:3, 3] - centre) + centre + twist[:3]
    return result


def twist_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the twist about its own origin that takes one (4, 4) pose to another."""
    return np.concatenate([end[:3, 3] - start[:3, 3], rotation_vector(end[:3, :3] @ start[:3, :3].T)])


def recentring(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return the (6, 6) matrix that expresses a small twist about one centre as the same about another."""
    matrix = np.eye(6)
    matrix[:3, 3:] = cross_matrix(old - new)
    return matrix


def turning(rotation: np.ndarray) -> np.ndarray:
    """Return the (6, 6) matrix that rotates a twist into other axes."""
    matrix = np.zeros((6, 6))
    matrix[:3, :3] = matrix[3:, 3:] = rotation
    return matrix


def relative(pose: np.ndarray, to: np.ndarray) -> np.ndarray:
    """Return a (4, 4) pose in the frame of another, without loss at UTM coordinates."""
    result = np.eye(4)
    result[:3, :3], result[:3, 3] = to[:3, :3].T @ pose[:3, :3], (pose[:3, 3] - to[:3, 3]) @ to[:3, :3]
    return result
