"""Who one plant's leaves and branches are."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import numpy as np

from plant_perception.config import Settings
from plant_perception.model import NEW, STEM, Link, Plant, Sighting
from plant_perception.tracking.graphs import Graph, match_graphs
from plant_perception.tracking.leaves import match, shipped_weights
from plant_perception.tracking.organs import Organs, Seen, Tracks, branches_of, leaves_of, tracks_of
from plant_perception.tracking.poses import rough_scores, turn_of
from plant_perception.tracking.transport import decide, soft_plans, tempered

Links = tuple[Link, ...]
RECENT = 2  # sightings that are always read; older ones only for a leaf that these leave unexplained
DOUBTFUL = 0.8
LEAFY_TEMPER, BARE_TEMPER = (0.6, -0.65), (0.35, 0.0)  # of the confidences of branches
SAME_LEAVES, OTHER_LEAVES = 5.0, -5.0  # log odds of two branches that carry just the same leaves, or none the same


def all_new(count: int, confidence: float = 1.0) -> Links:
    return (Link(NEW, confidence),) * count


def link_organs(
    sightings: Sequence[Sighting], plant: Plant, time: datetime, settings: Settings
) -> tuple[Links, Links, np.ndarray]:
    """Link the leaves and branches, given sightings nearest first. Also returns the rotation onto the nearest."""
    leaves, branches, rotation = all_new(len(plant.leaves)), all_new(len(plant.forks)), np.eye(3)
    recent = sightings[:RECENT]
    if leafy := bool(leaves and _leaf_ids(recent)):
        leaves, rotation = _link_leaves(recent, plant, time, settings)
    unexplained = any(link.id == NEW or link.confidence < DOUBTFUL for link in leaves)
    if unexplained and _leaf_ids(sightings) != _leaf_ids(recent):  # it may be a leaf that was hidden for longer
        recent, leafy = sightings, True
        leaves, rotation = _link_leaves(sightings, plant, time, settings)

    if (
        leafy
        and len(plant.forks) == len(recent[0].plant.forks)
        and {link.id for link in leaves} == _leaf_ids(recent[:1])
    ):
        recent = recent[:1]  # nothing came or went, so the nearest sighting holds every branch
    tracks = _tracks(recent, time, "branches", settings)
    if len(tracks.ids) and branches:
        if leafy:
            shapes = rough_scores(tracks.last, branches_of(plant), rotation[None])
            plan = soft_plans(0.6 * shapes + _kinship(tracks.ids, recent, plant, leaves))[0][0]
        else:
            plan, rotation = _learned(tracks, branches_of(plant), settings)
        chosen, confidences = decide(plan)
        branches = _links(tracks.ids, chosen, tempered(confidences, *(LEAFY_TEMPER if leafy else BARE_TEMPER)))
    return leaves, branches, rotation


def _leaf_ids(sightings: Sequence[Sighting]) -> set[int]:
    return {link.id for sighting in sightings for link in sighting.identity.leaves} - {NEW}


def _link_leaves(
    sightings: Sequence[Sighting], plant: Plant, time: datetime, settings: Settings
) -> tuple[Links, np.ndarray]:
    tracks = _tracks(sightings, time, "leaves", settings)
    if settings.matcher == "transport":
        plan, rotation = _learned(tracks, leaves_of(plant), settings)
    else:
        plan = _voted(tracks.ids, sightings[0], plant, settings)
        rotation = turn_of(tracks.last, leaves_of(plant), plan) if settings.single_plant else np.eye(3)
    return _links(tracks.ids, *decide(plan)), rotation


def _tracks(
    sightings: Sequence[Sighting], time: datetime, kind: Literal["leaves", "branches"], settings: Settings
) -> Tracks:
    views = [
        Seen(
            leaves_of(sighting.plant) if kind == "leaves" else branches_of(sighting.plant),
            np.array([link.id for link in getattr(sighting.identity, kind)], int),
            sighting.identity.pose[:3, :3],
            (time - sighting.time).total_seconds() / 86400,
        )
        for sighting in sightings
    ]
    return tracks_of(views, labelled=bool(settings.organs) and kind == "leaves")


def _links(ids: np.ndarray, chosen: np.ndarray, confidences: np.ndarray) -> Links:
    return tuple(map(Link, np.append(ids, NEW)[chosen].tolist(), confidences.tolist()))


def _learned(tracks: Tracks, organs: Organs, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    belief = match(tracks, organs, settings.single_plant, shipped_weights())
    return belief.plan, belief.rotation


def _voted(ids: np.ndarray, sighting: Sighting, plant: Plant, settings: Settings) -> np.ndarray:
    """Return a plan of leaves in which each matched pair of skeleton nodes has a vote."""
    earlier, later = sighting.plant.skeleton, plant.skeleton
    first, second = match_graphs(Graph.of(earlier), Graph.of(later), settings.matcher).pairs.T
    votes = np.zeros((len(sighting.plant.leaves) + 1, len(plant.leaves) + 1))
    np.add.at(votes, (earlier.organs[first], later.organs[second]), 1)
    votes = (ids[:, None] == [link.id for link in sighting.identity.leaves]) @ votes[1:, 1:]
    return votes / (votes.sum(axis=0) + 0.5)


def _kinship(ids: np.ndarray, sightings: Sequence[Sighting], plant: Plant, leaves: Links) -> np.ndarray:
    """Return the log odds of each known and each seen branch, from the leaves that they carry."""
    known: dict[int, set[int]] = {}
    for sighting in reversed(sightings):
        carried = _carried(sighting.plant, sighting.identity.leaves)
        known.update(zip((link.id for link in sighting.identity.branches), carried, strict=True))
    present = {link.id for link in leaves}
    scores = np.zeros((len(ids), len(plant.forks)))
    for column, new in enumerate(_carried(plant, leaves)):
        for row, old in enumerate(known[branch_id] for branch_id in ids.tolist()):
            if old and new:
                shared = len(old & new) / max(len((old & present | new) - {NEW}), 1)
                scores[row, column] = OTHER_LEAVES + (SAME_LEAVES - OTHER_LEAVES) * shared**0.5
            elif old or new:
                scores[row, column] = OTHER_LEAVES / 4
    return scores


def _carried(plant: Plant, leaves: Links) -> list[set[int]]:
    """Return the ids of the leaves on each fork's branch."""
    parents, organs = plant.skeleton.parents.tolist(), plant.skeleton.organs
    carried: dict[int, set[int]] = {fork.node: set() for fork in plant.forks}
    for number, node in zip(*(column.tolist() for column in np.unique(organs, return_index=True)), strict=True):
        while number != STEM and node > 0:
            if node in carried:
                carried[node].add(leaves[number - 1].id)
            node = parents[node]
    return [carried[fork.node] for fork in plant.forks]
