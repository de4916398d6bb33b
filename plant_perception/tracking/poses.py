"""Guesses of how a plant was turned or tipped between two visits."""

import numpy as np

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
    angles = np.arange(count) * 2 * np.pi / count
    spins = _frames(UP, np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)]))
    start, end = (_frames(axis, np.array([[0.6, 0.8, 1e-3]])) for axis in (old_axis, new_axis))
    return start @ spins @ end.transpose(0, 2, 1)


def rough_plans(old: Organs, new: Organs, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return soft_plans(rough_scores(old, new, rotations), rounds=8)


def rough_scores(old: Organs, new: Organs, rotations: np.ndarray) -> np.ndarray:
    """Return (H, N, M) log odds from place, direction and size alone, with `new` under each rotation."""
    a, b = _vectors(old), _vectors(new)
    turned = (b.reshape(-1, 3) @ rotations.transpose(0, 2, 1)).reshape(len(rotations), len(new), -1)
    flat = a.reshape(len(old), -1)
    apart = (flat**2).sum(axis=1)[:, None] + (b**2).sum(axis=(1, 2)) - 2 * flat @ turned.transpose(0, 2, 1)
    growth = np.abs(new.sizes[None, :, :2] - old.sizes[:, None, :2]).sum(axis=2)
    return 6 - 4 * np.sqrt(np.maximum(apart, 0)) - 2 * growth


def refit(old: Organs, new: Organs, plans: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """Return the rotations that bring matched organs together, tilted little from the given ones."""
    a, b = _vectors(old), _vectors(new)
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
        rotations = refit(old, new, rough_plans(old, new, rotations)[0], rotations)
    merits = rough_plans(old, new, rotations)[1] + 2 * rotations[:, 2, 2]
    alike = np.einsum("aij,bij->ab", rotations, rotations) > SAME_TURN
    kept: list[int] = []
    for guess in np.argsort(-merits, kind="stable"):
        if len(kept) < KEPT and not alike[guess, kept].any():
            kept.append(guess)
    return np.concatenate([np.eye(3)[None], rotations[kept]])


def _vectors(organs: Organs) -> np.ndarray:
    """Return (N, 3, 3): each organ's place in the crown, its direction at the base, and its direction to the tip."""
    curves = organs.curves
    places = curves[:, 1] - np.average(curves[:, 0], axis=0, weights=np.exp(organs.sizes[:, 0]))
    places /= np.sqrt((places**2).sum(axis=1).mean()) + 1e-9
    return np.stack([0.7 * places, 0.7 * unit(curves[:, 2] - curves[:, 0]), 0.5 * unit(curves[:, 4] - curves[:, 1])], 1)


def _seeds(old: Organs, new: Organs) -> np.ndarray:
    """Return turns about the vertical, turns about the stem, and those that lay one large organ on another."""
    seeds = [turns_about(UP, UP, YAWS)]
    stems = [unit(organs.curves[:, 0].mean(axis=0) + 1e-9 * UP) for organs in (old, new)]
    if min(stems[0][2], stems[1][2]) < 0.9:
        seeds.append(turns_about(stems[0], stems[1], YAWS))
    frames = []
    for organs in (old, new):
        large = organs.curves[np.argsort(-organs.sizes[:, :2].sum(axis=1))[:3]]
        frames.append(_frames(large[:, 3] - large[:, 0], organs.curves[:, 2].mean(axis=0) * 0.8 - large[:, 0]))
    seeds.append((frames[0][:2, None] @ frames[1].transpose(0, 2, 1)).reshape(-1, 3, 3))
    return best_rotations(np.concatenate(seeds))


def _frames(axes: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """Return the rotations that take +Z to the axes, and +X as near as it can come to `towards`."""
    z = np.broadcast_to(unit(axes), towards.shape)
    x = unit(towards - (towards * z).sum(axis=1, keepdims=True) * z)
    return np.stack([x, np.cross(z, x), z], axis=2)
