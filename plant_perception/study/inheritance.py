"""Carrying ids over to a visit that was measured again. Both measurements share a frame, so position decides."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from plant_perception.geometry.pairs import cheapest_pairs, mutual_nearest
from plant_perception.model import NEW, Identity, Link, Plant, Sighting

PLANT_REACH = 0.03  # m, plus a tenth of the plant's height
LEAF_REACH = 0.3  # of the leaf's extent
FORK_REACH = 0.1  # of the plant's height


def pair_plants(plants: Sequence[Plant], old: Sequence[Plant], single_plant: bool) -> dict[int, int]:
    """Return the index of the old plant that stands where each new one does."""
    pairs = mutual_nearest(*(np.array([plant.base[:2] for plant in group]) for group in (plants, old)))
    return {
        index: other
        for index, (other, distance) in pairs.items()
        if single_plant or distance < PLANT_REACH + 0.1 * plants[index].height_m
    }


def inherit(plant: Plant, tracked: Identity, old: Sighting) -> Identity:
    """Return the old ids wherever an organ lies where an old one did, and the tracker's for the other organs."""
    same = tracked.plant.id == old.identity.plant.id
    return replace(
        old.identity,
        leaves=_merge(pair_leaves(plant, old.plant), old.identity.leaves, tracked.leaves, same),
        branches=_merge(_pair_forks(plant, old.plant), old.identity.branches, tracked.branches, same),
    )


def as_new(identity: Identity) -> Identity:
    """Return the identity with all its ids still to be handed out."""
    leaves, branches = (
        tuple(Link(NEW, link.confidence) for link in links) for links in (identity.leaves, identity.branches)
    )
    return replace(identity, plant=Link(NEW, identity.plant.confidence), leaves=leaves, branches=branches)


def pair_leaves(plant: Plant, old: Plant) -> dict[int, int]:
    """Return the index of the old leaf that lies where each new one does."""
    lines, old_lines = _midribs(plant, plant.base), _midribs(old, plant.base)
    costs = np.empty((len(lines), len(old_lines)))
    for i, j in np.ndindex(costs.shape):
        gaps = cdist(lines[i], old_lines[j])
        extent = max(np.linalg.norm(np.ptp(line, axis=0)) for line in (lines[i], old_lines[j]))
        costs[i, j] = (gaps.min(axis=0).mean() + gaps.min(axis=1).mean()) / 2 / (LEAF_REACH * extent + 1e-9)
    return cheapest_pairs(costs)


def _midribs(plant: Plant, origin: np.ndarray) -> list[np.ndarray]:
    return [np.vstack([leaf.placement.attachment, leaf.blade.midrib]) + (plant.base - origin) for leaf in plant.leaves]


def _pair_forks(plant: Plant, old: Plant) -> dict[int, int]:
    """Branches that share a crotch are told apart by their first nodes."""
    places = [
        np.array(
            [(fork.crotch, one.skeleton.nodes[fork.node]) + (one.base - plant.base) for fork in one.forks]
        ).reshape(-1, 6)
        for one in (plant, old)
    ]
    return cheapest_pairs(cdist(*places) / (FORK_REACH * plant.height_m + 1e-3))


def _merge(pairs: dict[int, int], old: Sequence[Link], tracked: Sequence[Link], trusted: bool) -> tuple[Link, ...]:
    taken = {old[index].id for index in pairs.values()}
    kept = (link if trusted and link.id not in taken else Link(NEW, link.confidence) for link in tracked)
    return tuple(old[pairs[index]] if index in pairs else link for index, link in enumerate(kept))
