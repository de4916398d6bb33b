"""Carrying ids and keys over to a visit that was measured again. All its measurements share a frame, so place decides.

Each plant and leaf looks among all earlier measurements, so one with wrong options in between does no harm.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from plant_perception.geometry.pairs import cheapest_pairs, mutual_nearest
from plant_perception.model import NEW, Identity, Link, Plant
from plant_perception.store.measurements import EarlierPlant
from plant_perception.store.organs import organ_places

PLANT_REACH = 0.03  # m, plus a tenth of the plant's height
LEAF_REACH = 0.3  # of the leaf's extent
FORK_REACH = 0.1  # of the plant's height; also for a leaf of which only the attachment is known
HEIGHT_RATIO = 2.0  # two measurements of a plant that differ by more have another unit or another way up
UNIT_SCATTER = 0.05  # of the decimal log of two heights' ratio, around that of their units


@dataclass(frozen=True)
class Match:
    """A plant of the new measurement, and one of an earlier measurement that stands in its place."""

    index: int
    old: EarlierPlant
    leaves: dict[int, int]  # the index of the old leaf that lies where a new one does
    forks: dict[int, int]
    cost: float  # 0 where all organs are just where they were
    alike: bool  # if not, the two share only their spot or their pot
    rescaled: bool = False  # they were read in different units


class Inheritance:
    """What the plants of a new measurement take over from the earlier ones, which come from the latest back."""

    def __init__(self, plants: Sequence[Plant], earlier: Sequence[Sequence[EarlierPlant]], single_plant: bool) -> None:
        matches = (match for old in earlier for match in _matches(plants, old, single_plant))
        self._matches = sorted(matches, key=lambda match: (not match.alike, match.cost))
        self._earlier = [old for measurement in earlier for old in measurement]
        self.chain = next((match.old.chain for match in self._matches if match.alike), None)
        self.repeated = [match.old.row for match in self._matches if not match.cost]

    def identities(self, tracked: Sequence[Identity], chain: int, may_be_other: bool) -> list[Identity]:
        """Return the old ids wherever an organ lies where one of that chain did, and the tracker's for the others.

        Where the input `may_be_other` than before, a plant that is unlike the old one does not take its id.
        """
        sources: dict[int, list[tuple[Match, Identity]]] = defaultdict(list)
        taken, followed = set(), {identity.plant.id for identity in tracked}
        for match in self._matches:
            if (old := match.old.identity) and match.old.chain == chain:
                own = sources[match.index]
                is_vacant = tracked[match.index].plant.id == NEW and old.plant.id not in followed
                wanted = match.alike or (is_vacant and not may_be_other)
                if own[0][1].plant.id == old.plant.id if own else wanted and old.plant.id not in taken:
                    own.append((match, old))
                    taken.add(old.plant.id)
        return [
            _inherit(one, sources[index]) if sources[index] else as_new(one) if one.plant.id in taken else one
            for index, one in enumerate(tracked)
        ]

    def keys(self, identities: Sequence[Identity], chain: int) -> list[dict[int, int]]:
        """Return each plant's old keys by organ number: by its final ids, or by place where the old ids don't hold."""
        by_id = {
            ids: key
            for old in reversed(self._earlier)
            if old.identity
            for ids, key in zip(_organ_ids(old.identity), old.keys, strict=False)
        }
        keys = [
            {number: by_id[ids] for number, ids in enumerate(_organ_ids(one)) if ids in by_id} for one in identities
        ]
        taken = {key for own in keys for key in own.values()}
        for match in self._matches:
            if match.alike and not (match.old.identity and match.old.chain == chain):
                for new, old in [(-1, -1), *match.leaves.items()]:  # the stem's number comes before the first leaf's
                    if match.old.keys[old + 1] not in taken:
                        taken.add(keys[match.index].setdefault(new + 1, match.old.keys[old + 1]))
        return keys


def as_new(identity: Identity) -> Identity:
    """Return the identity with all its ids still to be handed out."""
    leaves, branches = (
        tuple(Link(NEW, link.confidence) for link in links) for links in (identity.leaves, identity.branches)
    )
    return replace(identity, plant=Link(NEW, identity.plant.confidence), leaves=leaves, branches=branches)


def _organ_ids(identity: Identity) -> list[tuple[int, int]]:
    return [(identity.plant.id, leaf_id) for leaf_id in (0, *(link.id for link in identity.leaves))]


def _inherit(tracked: Identity, sources: Sequence[tuple[Match, Identity]]) -> Identity:
    closest, old = sources[0]
    own = tracked if tracked.plant.id == old.plant.id else as_new(tracked)
    return Identity(
        old.plant,
        _merge([(match.leaves, one.leaves) for match, one in sources], own.leaves),
        _merge([(match.forks, one.branches) for match, one in sources], own.branches),
        old.pose if closest.alike and not closest.rescaled else tracked.pose,
    )


def _merge(sources: Sequence[tuple[dict[int, int], Sequence[Link]]], tracked: Sequence[Link]) -> tuple[Link, ...]:
    """Give each organ the first id that is offered to it and that no other has."""
    offers = [(index, links[old]) for pairs, links in sources for index, old in pairs.items() if old < len(links)]
    chosen: dict[int, Link] = {}
    taken = {NEW}
    for index, link in (*offers, *enumerate(tracked)):
        if link.id not in taken:
            taken.add(chosen.setdefault(index, link).id)
    return tuple(chosen.get(index, Link(NEW, link.confidence)) for index, link in enumerate(tracked))


def _matches(plants: Sequence[Plant], earlier: Sequence[EarlierPlant], single_plant: bool) -> Iterator[Match]:
    bases, old_bases = np.array([plant.base[:2] for plant in plants]), np.array([old.base[:2] for old in earlier])
    for index, (other, distance) in mutual_nearest(bases, old_bases).items():
        plant, old = plants[index], earlier[other]
        offset = distance / (PLANT_REACH + 0.1 * plant.height_m)
        if np.array_equal(organ_places(plant), old.places):
            leaves = {leaf: leaf for leaf in range(len(plant.leaves))}
            yield Match(index, old, leaves, _pair_forks(plant, old), 0.0, alike=True)
        elif single_plant or offset < 1:
            scale = _unit_between(plant, old.plant) if single_plant and old.plant else 1.0
            costs = _leaf_costs(plant, old, scale)
            leaves = cheapest_pairs(costs)
            saved = sum(1 - costs[pair] for pair in leaves.items()) / (max(costs.shape) + 1)
            heights = sorted((plant.height_m, (old.plant or plant).height_m))
            alike = bool(leaves) or (offset < 1 and heights[1] <= HEIGHT_RATIO * heights[0])
            yield Match(index, old, leaves, _pair_forks(plant, old), 1 - saved + min(offset, 1), alike, scale != 1)


def _unit_between(plant: Plant, old: Plant) -> float:
    """Return the power of ten that turns the old plant's height into the new one's, or 1 if none does."""
    decades = float(np.log10(max(plant.height_m, 1e-9) / max(old.height_m, 1e-9)))
    return 10.0 ** round(decades) if abs(decades - round(decades)) < UNIT_SCATTER else 1.0


def _leaf_costs(plant: Plant, old: EarlierPlant, scale: float) -> np.ndarray:
    """Return how far each new leaf lies from each old one. From 1 on, they are not the same."""
    if not old.plant:
        return cdist(organ_places(plant)[1:], old.places[1:]) / (FORK_REACH * plant.height_m + 1e-3)
    lines, old_lines = _midribs(plant, plant.base), [scale * line for line in _midribs(old.plant, plant.base / scale)]
    costs = np.empty((len(lines), len(old_lines)))
    for i, j in np.ndindex(costs.shape):
        gaps = cdist(lines[i], old_lines[j])
        extent = max(np.linalg.norm(np.ptp(line, axis=0)) for line in (lines[i], old_lines[j]))
        costs[i, j] = (gaps.min(axis=0).mean() + gaps.min(axis=1).mean()) / 2 / (LEAF_REACH * extent + 1e-9)
    return costs


def _midribs(plant: Plant, origin: np.ndarray) -> list[np.ndarray]:
    return [np.vstack([leaf.placement.attachment, leaf.blade.midrib]) + (plant.base - origin) for leaf in plant.leaves]


def _pair_forks(plant: Plant, old: EarlierPlant) -> dict[int, int]:
    """Branches that share a crotch are told apart by their first nodes."""
    if not old.plant:  # their places are lost, but the same measurement finds them in the same order
        same = np.array_equal(organ_places(plant), old.places)
        return {fork: fork for fork in range(len(plant.forks) * same)}
    places = [
        np.array(
            [(fork.crotch, one.skeleton.nodes[fork.node]) + (one.base - plant.base) for fork in one.forks]
        ).reshape(-1, 6)
        for one in (plant, old.plant)
    ]
    return cheapest_pairs(cdist(*places) / (FORK_REACH * plant.height_m + 1e-3))
