"""Two views laid onto each other, with an honest account of what their overlap does not fix.

This is symmetric point-to-plane ICP with two changes. Noise in a normal looks like relief, which would make flat soil
seem to fix all six degrees of freedom; so the information is taken from the product of the two views' normals, whose
noise is independent. And neighbouring residuals share their ripples and their wind, so the noise is measured between
tiles of the view, not between points (a cluster-robust sandwich estimate).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import linalg, ndimage

from plant_perception.geometry.twists import moved, recentring, relative, turning, twist_between
from plant_perception.mapping.registration.features import STILL_OUTLINE, Features, View

SOURCE_OUTLINE = 500  # points that look for a partner
FEWEST_PAIRS = 25
ALIKE = 0.6  # least cosine between the normals of a pair
OUTLINE_REACH = 12  # pixel footprints within which an outline is found without a search
TILES = 3  # across a view's radius
CHANCE = 5.0  # over the root of the number of pairs: the share of relief on which noisy normals may agree by chance
DAMPING = 0.2  # of the apparent relief, lest noise take long steps in the directions that have none
MOST_ROUNDS = 8
SETTLED = 0.03  # of the patches' spacing; a smaller step would change no pair
FINEST = 5e-5  # m; no residual is trusted to be smaller
VOTE_CELLS = 12  # from the guess to the furthest shift that is voted on
# What no number of pairs averages out, since each view sees a leaf or a stem from its own side.
SHIFT_BIAS, TURN_BIAS = 0.005, 0.002  # of the patches' spacing; radians for each radian between the views
SLANT = 0.05  # by which noise may tilt the plane of bare soil, so that a slide along it would seem to change the height
CLEAR_VOTE = 1.25  # times the votes of the best other shift


@dataclass(frozen=True)
class Alignment:
    """Twists are about the sensor's origin, in the map's axes."""

    twist: np.ndarray  # from the guess to where the view fits best
    information: np.ndarray  # (6, 6) about it; nil in the directions that the scene leaves open
    pull: np.ndarray  # (6,) the information times the twist that the overlap alone asks for
    surface_misfit: float  # m between the patches that are left apart, as a standard deviation
    outline_misfit: float  # the same for the outlines; 0 without any


class Pairs(NamedTuple):
    """All in the frame of the view that is being placed."""

    rows: np.ndarray  # (N,) of its features
    residuals: np.ndarray  # (N,) from each to its partner, along their mean normal
    own: np.ndarray  # (N, 6) how a twist moves each along its own normal
    theirs: np.ndarray  # (N, 6) and along its partner's


def align(view: View, guess: np.ndarray, other: View, other_pose: np.ndarray, doubt: np.ndarray) -> Alignment | None:
    """Lay a view onto another, from a (4, 4) guess of its pose whose (6, 6) covariance is `doubt`."""
    try:
        return _align(view, guess, other, other_pose, doubt)
    except np.linalg.LinAlgError:  # a degenerate view keeps its guess
        return None


def _align(view: View, guess: np.ndarray, other: View, other_pose: np.ndarray, doubt: np.ndarray) -> Alignment | None:
    outline = view.outline.thinned(SOURCE_OUTLINE)
    middle = guess[:3, 3] + guess[:3, :3] @ view.middle
    to_middle = recentring(guess[:3, 3], middle)[:3]
    astray = float(np.sqrt(np.linalg.eigvalsh(to_middle @ doubt @ to_middle.T)[-1]))
    pose, prior, axes = guess, np.linalg.inv(doubt + FINEST**2 * np.eye(6)), turning(guess[:3, :3])
    reach = OUTLINE_REACH * view.footprint
    if min(len(outline), len(other.outline)) >= FEWEST_PAIRS and astray > reach / 2:
        shift = _voted_shift(outline, other.outline, relative(guess, other_pose), 3.5 * astray)
        if shift is None:
            outline = Features(outline.points[:0], outline.normals[:0])
        else:
            pose = moved(guess, np.append(other_pose[:3, :3] @ shift, np.zeros(3)))
    kinds = (view.patches, other.patches, view.spacing + 2 * min(astray, view.spacing)), (outline, other.outline, reach)
    for _ in range(MOST_ROUNDS):
        motion, twist = relative(pose, other_pose), twist_between(guess, pose)
        found = [(own, pair_up(own, theirs, motion, within)) for own, theirs, within in kinds]
        if len(found[0][1].rows) < FEWEST_PAIRS:
            return None
        sums = [_Sums(own, pairs, view) for own, pairs in found if len(pairs.rows) >= FEWEST_PAIRS]
        hessian = axes @ _positive(np.sum([each.hessian + DAMPING * each.apparent for each in sums], axis=0)) @ axes.T
        step = np.linalg.solve(hessian + prior, axes @ sum(each.gradient for each in sums) - prior @ twist)
        pose = moved(pose, step)
        if np.linalg.norm(to_middle @ step) + view.radius * np.linalg.norm(step[3:]) < SETTLED * view.spacing:
            break
    information, pull = (sum(parts) for parts in zip(*(each.evidence(axes.T @ step) for each in sums), strict=True))
    information = axes @ information @ axes.T
    pull = axes @ pull + information @ twist
    surface_misfit, outline_misfit = (*(each.misfit for each in sums), 0.0)[:2]
    parallax = np.linalg.norm(guess[:3, 3] - other_pose[:3, 3]) / np.linalg.norm(view.middle)
    wind = max(outline_misfit - STILL_OUTLINE * view.footprint, 0)  # it moves a plant's whole outline together
    shift_bias = SHIFT_BIAS * view.spacing * (1 + 3 * parallax) + wind + (0 if outline_misfit else SLANT * astray)
    bias = recentring(middle, guess[:3, 3]) * np.repeat([shift_bias, TURN_BIAS * parallax], 3)
    # The bias adds to the covariance, which is the inverse of the information.
    damping = np.linalg.inv(np.eye(6) + information @ bias @ bias.T)
    information, pull = damping @ information, damping @ pull
    return Alignment(np.linalg.solve(information + prior, pull), information, pull, surface_misfit, outline_misfit)


def pair_up(own: Features, theirs: Features, motion: np.ndarray, reach: float) -> Pairs:
    """Give features their nearest partners in another view, into whose frame the (4, 4) `motion` takes them."""
    if not len(own) or not len(theirs):
        return Pairs(np.empty(0, int), np.empty(0), np.empty((0, 6)), np.empty((0, 6)))
    turn, shift = motion[:3, :3].T.astype(np.float32), motion[:3, 3].astype(np.float32)
    queries = (own.points + np.float32(theirs.lift) * own.normals) @ turn + shift
    distances, partners = theirs.tree.nearest(queries, 1, reach)
    partners = np.where(distances[:, 0] < 0.999 * reach, partners[:, 0], -1)
    return Pairs(*_compare(own.points, own.normals, theirs.points, theirs.normals, partners, motion))


def spread_of(residuals: np.ndarray) -> float:
    """Return their standard deviation, unmoved by wrong pairs."""
    return 1.48 * float(np.partition(np.abs(residuals), len(residuals) // 2)[len(residuals) // 2]) + FINEST


def robust_weights(residuals: np.ndarray, spread: float) -> np.ndarray:
    """Return Cauchy's weights over the variance."""
    return 1 / (spread**2 + 0.2 * residuals**2)


class _Sums:
    """The normal equations of one kind of pairs."""

    def __init__(self, features: Features, pairs: Pairs, view: View) -> None:
        self._places = (features.points[pairs.rows] - view.middle) * (TILES / view.radius / 1.5)
        self._pairs, self._mean = pairs, (pairs.own + pairs.theirs) / 2
        self._weights = robust_weights(pairs.residuals, spread_of(pairs.residuals))
        self.misfit = 0.0
        crossed = (pairs.own.T * self._weights) @ pairs.theirs
        self.hessian = (crossed + crossed.T) / 2
        self.apparent = (self._mean.T * self._weights) @ self._mean  # the Hessian if all relief were real
        self.apparent += 1e-9 * self.apparent.trace() * np.eye(6)
        self.gradient = (self._weights * pairs.residuals) @ self._mean

    def evidence(self, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the information and its pull, given the step that was taken since the pairs were made."""
        weighted = self._mean.T * self._weights
        tiles = np.unique(np.floor(self._places) @ [1, 1e3, 1e6], return_inverse=True)[1]
        left = self._pairs.residuals - self._mean @ step
        self.misfit = spread_of(left)
        by_tile = np.array([np.bincount(tiles, row * left) for row in weighted])
        shares, directions = linalg.eigh(self.hessian, self.apparent, check_finite=False)  # of relief that is real
        real = directions[:, shares > CHANCE / np.sqrt(len(left))].T
        hessian, noise = real @ self.hessian, real @ (by_tile @ by_tile.T + self.apparent) @ real.T
        gain = np.linalg.solve(noise, hessian).T
        return gain @ hessian, gain @ real @ self.gradient


def _positive(matrix: np.ndarray) -> np.ndarray:
    values, axes = np.linalg.eigh(matrix)
    return (axes * np.abs(values)) @ axes.T


def _voted_shift(own: Features, theirs: Features, motion: np.ndarray, reach: float) -> np.ndarray | None:
    """Return the shift, in the other view's axes, at which most outline finds its like; None if none stands out."""
    points, normals = own.points @ motion[:3, :3].T + motion[:3, 3], own.normals @ motion[:3, :3].T
    theirs, cell = theirs.thinned(3 * SOURCE_OUTLINE), max(reach / VOTE_CELLS, theirs.lift)
    votes = ndimage.gaussian_filter(_vote(points, normals, theirs.points, theirs.normals, cell), 0.7, truncate=2)
    best = np.array(np.unravel_index(votes.argmax(), votes.shape))
    most = votes.max()
    votes[tuple(slice(max(index - 2, 0), index + 3) for index in best)] = 0
    shift = (best - VOTE_CELLS) * cell
    if cell > 2 * theirs.lift:  # too coarse to be sure, or to go on from
        finer = _voted_shift(own, theirs, moved(motion, np.append(shift, [0] * 3)), 3 * cell)
        return None if finer is None else shift + finer
    return shift if most > CLEAR_VOTE * votes.max() else None


@njit(cache=True, nogil=True)
def _vote(points: np.ndarray, normals: np.ndarray, others: np.ndarray, facing: np.ndarray, cell: float) -> np.ndarray:
    """Count for each shift the points that it brings onto an outline which faces their way."""
    side = 2 * VOTE_CELLS + 1
    votes, voter = np.zeros((side, side, side), np.float32), np.full((side, side, side), -1, np.int32)
    for i in range(len(points)):
        for j in range(len(others)):
            if normals[i, 0] * facing[j, 0] + normals[i, 1] * facing[j, 1] + normals[i, 2] * facing[j, 2] > ALIKE:
                x = (others[j, 0] - points[i, 0]) / cell + side / 2
                y = (others[j, 1] - points[i, 1]) / cell + side / 2
                z = (others[j, 2] - points[i, 2]) / cell + side / 2
                if 0 <= x < side and 0 <= y < side and 0 <= z < side and voter[int(x), int(y), int(z)] != i:
                    voter[int(x), int(y), int(z)] = i
                    votes[int(x), int(y), int(z)] += 1
    return votes


@njit(cache=True, nogil=True)
def _compare(
    points: np.ndarray,
    normals: np.ndarray,
    others: np.ndarray,
    facing: np.ndarray,
    partners: np.ndarray,
    motion: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rows, residuals, count = np.empty(len(points), np.int64), np.empty(len(points)), 0
    effects = np.empty((2, len(points), 6))
    for i in range(len(points)):
        j = partners[i]
        if j < 0:
            continue
        cosine = residual = 0.0
        for axis in range(3):
            place = normal = 0.0
            for k in range(3):
                place += (others[j, k] - motion[k, 3]) * motion[k, axis]
                normal += facing[j, k] * motion[k, axis]
            effects[0, count, axis], effects[1, count, axis] = normals[i, axis], normal
            cosine += normal * normals[i, axis]
            residual += (place - points[i, axis]) * (normal + normals[i, axis]) / 2
        for side in range(2):
            for axis in range(3):
                a, b = (axis + 1) % 3, (axis + 2) % 3
                effect = points[i, a] * effects[side, count, b] - points[i, b] * effects[side, count, a]
                effects[side, count, 3 + axis] = effect
        rows[count], residuals[count] = i, residual
        count += cosine > ALIKE
    return rows[:count], residuals[:count], effects[0, :count], effects[1, :count]
