"""What the learned costs look at. Every cue is a ratio or an angle, so none depends on a plant's size."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from plant_perception.geometry.polylines import norm, unit
from plant_perception.tracking.organs import Organs, Tracks

CANDIDATES = 14  # tracks that are considered for one organ under one pose


@dataclass(frozen=True)
class Cues:
    shape: tuple[int, int, int]  # poses, tracks, organs
    pairs: tuple[np.ndarray, ...]  # the pose, track and organ of each of P candidate pairs
    of_pairs: np.ndarray  # (P, F) float32
    of_poses: np.ndarray  # (H, G) float32


def gather_cues(tracks: Tracks, new: Organs, rotations: np.ndarray, fitted: np.ndarray, plans: np.ndarray) -> Cues:
    """Describe each candidate pair under each rotation, in the light of that rotation's tentative plan.

    `fitted` tells the rotations that were fitted to the organs from one that was given.
    """
    old, size = tracks.last, np.sqrt(tracks.last.size * new.size)
    curves = (new.curves.reshape(-1, 3) @ rotations.transpose(0, 2, 1)).reshape(len(rotations), *new.curves.shape)
    moves = curves[:, None, :, :3:2] - old.curves[:, None, :3:2]  # (H, N, M, 2, 3) of bases and middles
    weights = (plans + 1e-6) / (plans + 1e-6).sum(axis=(1, 2), keepdims=True)
    shifts = np.einsum("hnm,hnmd->hd", weights, moves[:, :, :, 0])
    near = np.ones(plans.shape, bool)
    if len(old) > CANDIDATES:
        apart = norm(moves[:, :, :, 1] - shifts[:, None, None]) * (1 - plans)
        near = apart <= np.partition(apart, CANDIDATES - 1, axis=1)[:, CANDIDATES - 1 : CANDIDATES]
    pairs = pose, i, a = np.nonzero(near)

    stems = old.stem, new.stem
    ups = [stem + np.array([0, 0, 3 * max(stem[2], 0) ** 4]) for stem in stems]  # a tipped plant's up is its stem's
    up = unit(ups[0] + rotations @ ups[1])[pose]
    here = (curves - shifts[:, None, None])[pose, a]
    central = np.exp(-old.ways[:, 1] / size * 4) + 1e-9
    centre = central @ old.curves[:, 0] / central.sum()
    columns = [
        *_of_places(old.curves[i] - centre, here - centre, up, size),
        *_of_sides(old.curves[i] - centre, here - centre, up, size),
        *old.surroundings[:, i],
        *(new.surroundings[:, a] - old.surroundings[:, i]),
        *_of_earlier_places(tracks.before.curves[i], here, size),
        *_of_neighbours(old, moves, plans, pairs, size),
        *_of_growth(tracks, new, weights, pairs),
        *_of_structure(old, new, plans, pairs, size),
        _soft_log(norm(moves[pose, i, a, 1]) / size),
        fitted[pose],
    ]
    lean = (rotations @ stems[1]) @ stems[0]
    turn = (np.trace(rotations, axis1=1, axis2=2) - 1) / 2
    of_poses = [fitted, turn, turn > 0.85, rotations[:, 2, 2], np.log(1.002 - lean) / 3]
    of_plant = [min(tracks.turned, 2), min(tracks.still, 2), min(stems[0][2], stems[1][2]), np.log(len(new))]
    of_poses += [np.full(len(rotations), value) for value in of_plant]
    return Cues(plans.shape, pairs, np.array(columns, np.float32).T, np.array(of_poses, np.float32).T)


def _of_places(old: np.ndarray, new: np.ndarray, up: np.ndarray, size: float) -> list[np.ndarray]:
    """How far two (P, 5, 3) curves lie apart, and how alike they point."""
    moves = new - old
    ways = [curve[:, [1, 2, 4, 4, 2]] - curve[:, [0, 0, 0, 2, 2]] for curve in (old, new)]
    ways[0][:, 4], ways[1][:, 4] = old[:, 2], new[:, 2]  # the last way leads from the crown's centre to the middle
    lengths = [norm(way) + 1e-9 for way in ways]
    rises = [np.einsum("pkd,pd->pk", way, up) / length for way, length in zip(ways, lengths, strict=True)]
    alike = np.einsum("pkd,pkd->pk", *ways) / (lengths[0] * lengths[1])
    level = np.sqrt(np.maximum((1 - rises[0] ** 2) * (1 - rises[1] ** 2), 1e-4))
    bearing = np.clip((alike - rises[0] * rises[1]) / level, -1, 1)
    return [
        *_soft_log(norm(moves[:, ::2]) / size).T,
        _soft_log(norm(moves[:, 2]) / np.maximum(lengths[0][:, 2], lengths[1][:, 2])),
        *np.arcsinh(5 * np.einsum("pkd,pd->kp", moves[:, :3:2], up) / size),
        np.arcsinh(5 * (norm(new[:, 0]) - norm(old[:, 0])) / size),
        *_angle(alike).T,
        *_angle(bearing[:, [1, 2, 4]]).T,
        *rises[0][:, [1, 4]].T,
        *(rises[1] - rises[0])[:, [1, 2, 4]].T,
        _soft_log(lengths[0][:, 4] / size),
    ]


def _of_sides(old: np.ndarray, new: np.ndarray, up: np.ndarray, size: float) -> list[np.ndarray]:
    """On which side of the crown two curves start, and whether they point outward, left or right, as leaflets do."""
    curves = np.array([old, new])
    level = curves[:, :, 0] - (curves[:, :, 0] * up).sum(axis=2, keepdims=True) * up
    sides, ways = level / (norm(level)[:, :, None] + 0.1 * size), unit(curves[:, :, 3] - curves[:, :, 0])
    outward, left = (sides * ways).sum(axis=2), (np.cross(sides, ways) * up).sum(axis=2)
    return [
        (sides[0] * sides[1]).sum(axis=1),
        norm(sides[0] - sides[1]),
        norm(sides[0]),
        outward[0],
        outward[1] - outward[0],
        left[0] * left[1],
        np.abs(left[0] - left[1]),
    ]


def _of_earlier_places(before: np.ndarray, new: np.ndarray, size: float) -> list[np.ndarray]:
    """Place and direction in brief for the sighting before the last, in case the last was badly segmented."""
    alike = (unit(before[:, 3] - before[:, 0]) * unit(new[:, 3] - new[:, 0])).sum(axis=1)
    return [*_soft_log(norm(new[:, :3:2] - before[:, :3:2]) / size).T, _angle(alike)]


def _of_neighbours(
    old: Organs, moves: np.ndarray, plans: np.ndarray, pairs: tuple[np.ndarray, ...], size: float
) -> list[np.ndarray]:
    """How far a pair's move differs from those of the tracks around it, as leaflets move with their stalk."""
    closeness = 1 / (cdist(old.curves[:, 0], old.curves[:, 0], "sqeuclidean") / size**2 + 0.02) ** 2
    np.fill_diagonal(closeness, 0)
    flows = np.einsum("hnm,hnmd->hnd", plans, moves[:, :, :, 0])
    expected = (closeness @ flows) / (plans.sum(axis=2) @ closeness + 0.1)[:, :, None]
    return list(_soft_log(norm(moves[pairs] - expected[pairs[0], pairs[1], None]) / size).T)


def _of_growth(tracks: Tracks, new: Organs, weights: np.ndarray, pairs: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    """The growth model's inputs: how much an organ grew, against its age, its own pace and the plant's."""
    pose, i, a = pairs
    old, onward = tracks.last, np.where(tracks.days < 0, -1.0, 1.0)
    growth = (new.sizes - old.sizes[:, None]) * onward[:, None, None]
    usual = np.einsum("hnm,nm->h", weights, np.clip(growth[:, :, 0], -0.3, 1))
    pace = (old.sizes - tracks.before.sizes)[:, 0] * np.where(tracks.days_before < 0, -1, 1)
    days, days_before = (np.maximum(np.abs(span), 0.01) for span in (tracks.days, tracks.days_before))
    longer = np.where(tracks.seen > 1, np.clip(days / days_before, 0.2, 3), 1)
    of_tracks = [
        onward,
        np.log(np.clip(days, 0.5, 10)),
        np.log(longer),
        np.arcsinh(4 * pace * longer),
        tracks.seen > 1,
        tracks.seen + tracks.missed <= tracks.turned + tracks.still,  # it appeared while we watched
        np.minimum(tracks.missed, 2),
        *old.standing,
        np.full(len(old), np.arcsinh(len(new) - (tracks.missed == 0).sum())),
        np.full(len(old), tracks.labelled),
        np.full(len(old), np.log(min(len(new), 20))),
    ]
    return [
        *np.arcsinh(6 * growth[i, a]).T,
        np.arcsinh(6 * (growth[i, a, 0] - usual[pose])),
        *np.arcsinh(6 * (new.sizes[a] - tracks.mean_sizes[i]) * onward[i, None])[:, ::2].T,
        np.arcsinh(6 * usual[pose]),
        *np.array(of_tracks)[:, i],
        *new.standing[:, a],
    ]


def _of_structure(
    old: Organs, new: Organs, plans: np.ndarray, pairs: tuple[np.ndarray, ...], size: float
) -> list[np.ndarray]:
    """Gromov-Wasserstein terms: how well a pair keeps its order and its distances to the other pairs of the plan."""
    _, i, a = pairs
    relations = []
    for organs in (old, new):
        keys = np.array([*(organs.ways.T * 8 / size), norm(organs.curves[:, 0]) * 8 / size, 4 * organs.sizes[:, 0]])
        bases, middles, ways = organs.curves[:, 0], organs.curves[:, 2], unit(organs.curves[:, 3] - organs.curves[:, 0])
        spans = [cdist(bases, bases) / size, cdist(middles, middles) / organs.size, cdist(ways, ways)]
        relations.append(np.concatenate([np.tanh(keys[:, :, None] - keys[:, None]), spans]))
    first, second = (relation[:, None] for relation in relations)
    others = [1 - np.eye(len(organs)) for organs in (old, new)]
    mass = others[0] @ plans @ others[1] + 0.1
    shared = first @ plans @ second.transpose(0, 1, 3, 2)
    strain = (first**2 @ plans @ others[1] + others[0] @ plans @ second**2 - 2 * shared) / mass
    orders = [relation[:4].sum(axis=2) for relation in relations]
    return [
        *(shared[:4] / mass)[:, pairs[0], i, a],
        *_soft_log(np.sqrt(np.maximum(strain[:, pairs[0], i, a], 0))),
        *(orders[0][::2, i] / len(old)),
        *(orders[1][::2, a] / len(new)),
        *np.arcsinh(5 * (new.ways[a] - old.ways[i]) / size).T,
        _soft_log(old.ways[i, 1] / size),
    ]


def _soft_log(shares: np.ndarray) -> np.ndarray:
    return np.log(np.minimum(shares, 10) + 0.05)


def _angle(cosines: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(2 - 2 * cosines, 0))
