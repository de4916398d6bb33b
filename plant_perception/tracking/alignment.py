"""Whether a visit lies where its poses say, so that its plants can be told by their places."""

import numpy as np

from plant_perception.geometry.neighbours import nearest
from plant_perception.tracking.plants import Planting, PlantMatches, likeness_of, match_near, peak_odds, scatter_of

PATCH = 24  # neighbouring plants by which a misplaced visit is sought
FLUKE = 0.03  # bounds the chance that other plants are taken for the known ones, misplaced
QUORUM = 4  # fewer plants than this can't show that a visit is misplaced
OTHER_FRAME = 50.0  # m; a visit this far from all known plants is not in the site's frame


def match_plants(known: Planting, seen: Planting, max_error: float) -> PlantMatches | None:
    """Match the plants of a visit, or return None if it can't be aligned."""
    origin = known.bases.mean(axis=0)
    old, new = (known.bases - origin) * [1, 1, 0], (seen.bases - origin) * [1, 1, 0]
    gaps = nearest(old, new, 1)[0]
    if gaps.min() > OTHER_FRAME:
        return None
    matches = match_near(known, seen, old, new, max_error)
    overlap = min((gaps < max_error).sum(), (nearest(new, old, 1)[0] < max_error).sum())
    if overlap >= QUORUM and matches.count < 0.4 * overlap:
        return None
    if len(new) >= QUORUM and _is_recognised_elsewhere(known, seen, old, new, matches, max_error):
        return None
    return matches


def _is_recognised_elsewhere(
    known: Planting, seen: Planting, old: np.ndarray, new: np.ndarray, matches: PlantMatches, max_error: float
) -> bool:
    """In even rows a misplaced visit lands on plants too, and only their looks give it away.

    So a few patches of the visit are laid on every known plant, and the best of those shifts is tried on all of it.
    """
    scatter, shifts, merits, fitting = scatter_of(old, new, max_error), [], [], 1
    anchors = new[np.argsort(new[:, np.ptp(new, axis=0).argmax()])[len(new) * np.array([1, 3, 5]) // 6]]
    for patch in nearest(new, anchors, min(PATCH, len(new)))[1]:
        shifts.append(old - new[patch[0]])
        gaps, near = nearest(old, (new[patch, None] + shifts[-1]).reshape(-1, 3), 1)
        likeness = likeness_of(known, seen, near.reshape(len(patch), -1), patch)
        misses = gaps.reshape(likeness.shape) / scatter
        merits.append(np.log1p(peak_odds(likeness) / (1 + misses**2) ** 2).sum(axis=0))
        fitting = max(fitting, ((misses < 2).sum(axis=0) >= max(QUORUM, len(patch) / 2)).sum())
    shift = np.concatenate(shifts)[np.argmax(merits)]
    if np.linalg.norm(shift) <= max_error:
        return False
    rival = match_near(known, seen, old, new + shift, max_error)
    if rival.count < QUORUM or rival.evidence <= matches.evidence:
        return False
    to_all = likeness_of(known, seen, np.tile(np.arange(len(old)), (len(patch), 1)), patch)
    chance = np.sort(to_all, axis=1)[:, :-1]  # less each plant's likeness to itself
    # Of many shifts that land on plants, the best looks alike by luck alone.
    luck = np.sqrt(2 * np.log(fitting / FLUKE)) * np.std(chance) / np.sqrt(rival.count)
    return rival.likeness > max(matches.likeness, np.median(chance)) + max(luck, 0.3)
