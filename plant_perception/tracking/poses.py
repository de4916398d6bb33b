"""Guesses of how a plant was turned or tipped between two visits."""

from functools import cache

import numpy as np
from numba import njit

from plant_perception.geometry.polylines import unit
from plant_perception.tracking.organs import Organs
from plant_perception.tracking.transport import soft_plans

YAWS = 12
KEPT = 5
SAME_TURN = 1 + 2 * np.cos(np.radians(30))  # the trace of a turn too small to count as another guess
UP = np.array([0.0, 0.0, 1.0])


def best_rotations(covariances: np.ndarray) -> np.ndarray:
    """Return the rotations R that maximise the sum of a·Rb, given the (H, D, D) sums of the outer products a bᵀ."""
    left, _, right = np.linalg.svd(covariances)
    left[:, :, -1] *= np.sign(np.linalg.det(left @ right))[:, None]
    return left @ right


def turns_about(old_axis: np.ndarray, new_axis: np.ndarray, count: int) -> np.ndarray:
    """Return the rotations that lay one axis on the other, at `count` even steps about it."""
    start, end = _frames(np.array([old_axis, new_axis]), np.array([[0.6, 0.8, 1e-3]] * 2))
    return start @ _yaws(count) @ end.T


def rough_plans(old: Organs, new: Organs, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return soft_plans(rough_scores(old, new, rotations), rounds=6)


def rough_scores(old: Organs, new: Organs, rotations: np.ndarray) -> np.ndarray:
    """Return (H, N, M) log odds from place, direction and size alone, with `new` under each rotation."""
    return _rough_scores(old.vectors, old.sizes, new.vectors, new.sizes, np.ascontiguousarray(rotations))


def refit(old: Organs, new: Organs, plans: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """Return the rotations that bring matched organs together, tilted little from the given ones."""
    a, b = old.vectors, new.vectors
    weights = plans * np.exp((old.sizes[:, :1] - old.sizes[:, 0].max()) / 2)  # small leaves are the least sure
    partners = (weights @ b.reshape(len(new), -1)).reshape(len(plans), -1, 3)
    covariances = a.reshape(-1, 3).T @ partners
    covariances[:, 2] += 1.5 * rotations[:, 2]
    return best_rotations(covariances + 0.02 * rotations)


def turn_of(old: Organs, new: Organs, plan: np.ndarray) -> np.ndarray:
    """Return the rotation that takes `new` onto `old`, given which organ is which."""
    rotations = np.eye(3)[None]
    for _ in range(4):
        rotations = refit(old, new, plan[None], rotations)
    return rotations[0]


def guess_rotations(old: Organs, new: Organs) -> np.ndarray:
    """Return distinct rotations that may take `new` onto `old`. The first is no turn at all."""
    rotations = _seeds(old, new)
    for _ in range(2):
        plans, merits = rough_plans(old, new, rotations)
        rotations = refit(old, new, plans, rotations)
    merits += 2 * rotations[:, 2, 2]
    alike = np.einsum("aij,bij->ab", rotations, rotations) > SAME_TURN
    kept: list[int] = []
    for guess in np.argsort(-merits, kind="stable"):
        if len(kept) < KEPT and not alike[guess, kept].any():
            kept.append(guess)
    return np.concatenate([np.eye(3)[None], rotations[kept]])


def _seeds(old: Organs, new: Organs) -> np.ndarray:
    """Return turns about the vertical, turns about the stem, and those that lay one large organ on another."""
    seeds = [_yaws(YAWS)]
    if min(old.stem[2], new.stem[2]) < 0.9:
        seeds.append(turns_about(old.stem, new.stem, YAWS))
    frames = []
    for organs in (old, new):
        large = organs.curves[np.argsort(-organs.sizes[:, :2].sum(axis=1))[:3]]
        frames.append(_frames(large[:, 3] - large[:, 0], organs.curves[:, 2].mean(axis=0) * 0.8 - large[:, 0]))
    seeds.append((frames[0][:2, None] @ frames[1].transpose(0, 2, 1)).reshape(-1, 3, 3))
    return np.concatenate(seeds)


@cache
def _yaws(count: int) -> np.ndarray:
    angles = np.arange(count) * 2 * np.pi / count
    return _frames(np.tile(UP, (count, 1)), np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)]))


def _frames(axes: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """Return the rotations that take +Z to the axes, and +X as near as it can come to `towards`."""
    z = unit(axes)
    x = unit(towards - (towards * z).sum(axis=1, keepdims=True) * z)
    return np.stack([x, z[:, [1, 2, 0]] * x[:, [2, 0, 1]] - z[:, [2, 0, 1]] * x[:, [1, 2, 0]], z], axis=2)


@njit(cache=True, nogil=True)
def _rough_scores(
    old: np.ndarray, old_sizes: np.ndarray, new: np.ndarray, new_sizes: np.ndarray, rotations: np.ndarray
) -> np.ndarray:
    scores, turned = np.empty((len(rotations), len(old), len(new))), np.empty((3, 3))
    for h in range(len(rotations)):
        for j in range(len(new)):
            for k in range(3):
                for axis in range(3):
                    turned[k, axis] = 0.0
                    for source in range(3):
                        turned[k, axis] += rotations[h, axis, source] * new[j, k, source]
            for i in range(len(old)):
                apart = 0.0
                for k in range(3):
                    for axis in range(3):
                        apart += (turned[k, axis] - old[i, k, axis]) ** 2
                growth = abs(new_sizes[j, 0] - old_sizes[i, 0]) + abs(new_sizes[j, 1] - old_sizes[i, 1])
                scores[h, i, j] = 6 - 4 * np.sqrt(apart) - 2 * growth
    return scores
