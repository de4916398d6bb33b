"""Tracks a visit: first its plants, then the leaves and branches of each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from plant_perception.config import Settings
from plant_perception.model import NEW, Identity, Link, Plant, Sighting
from plant_perception.tracking.alignment import match_plants
from plant_perception.tracking.habit import STRANGER, USUAL, chance_of_same, habit_of, mismatch
from plant_perception.tracking.identities import RECENT, all_new, link_organs
from plant_perception.tracking.organs import nearest_first
from plant_perception.tracking.plants import Planting
from plant_perception.tracking.transport import UNMATCHED

HISTORY_DEPTH = 4  # sightings of a plant that are looked at
CROP_SAMPLE = 100  # plants that are enough to tell one crop from another


@dataclass(frozen=True)
class Tracking:
    identities: tuple[Identity, ...]  # one for each plant
    aligned: (
        bool  # if not, the visit could not be placed among the others or is another crop, and its plants are all NEW
    )


def track(
    history: Mapping[int, Sequence[Sighting]],
    plants: Sequence[Plant],
    time: datetime,
    settings: Settings,
    dated: bool = True,
) -> Tracking:
    """Identify some or all plants of a visit, given each known plant's sightings nearest in time.

    Unless `dated`, the times only give the order, and a plant may have grown by any amount.
    """
    known = {plant_id: nearest_first(sightings, time) for plant_id, sightings in sorted(history.items()) if sightings}
    if not known or not plants:
        return Tracking(tuple(_newcomer(plant, 1.0, np.zeros(3)) for plant in plants), aligned=True)
    if settings.single_plant and len(plants) == 1:
        return Tracking((_track_single(list(known.values()), plants[0], time, settings, dated),), aligned=True)

    anchors = [np.mean([_agreed_base(sighting) for sighting in own[:RECENT]], axis=0) for own in known.values()]
    matches = match_plants(
        Planting.of([sightings[0].plant for sightings in known.values()], anchors),
        Planting.of(plants, [plant.base for plant in plants]),
        settings.max_localisation_error,
    )
    if matches is None or _is_another_crop(list(known.values()), plants, matches.known, time, dated):
        return Tracking(tuple(_newcomer(plant, 0.0, np.zeros(3)) for plant in plants), aligned=False)
    ids, identities = list(known), []
    for plant, index, confidence, shift in zip(
        plants, matches.known, matches.confidences.tolist(), matches.shifts, strict=True
    ):
        if index == UNMATCHED:
            identities.append(_newcomer(plant, confidence, shift))
        else:
            link = Link(ids[index], confidence)
            identities.append(_follow(link, known[link.id], plant, plant.base + shift, time, settings))
    return Tracking(tuple(identities), aligned=True)


def track_organs(sightings: Sequence[Sighting], plant: Plant, time: datetime, settings: Settings) -> Identity:
    """Identify the leaves and branches of a plant that is known to be the one in `sightings`."""
    sightings = sorted(sightings, key=lambda sighting: abs(sighting.time - time))
    link = Link(sightings[0].identity.plant.id, 1.0)
    return _follow(link, sightings, plant, _agreed_base(sightings[0]), time, settings)


def _track_single(
    known: Sequence[Sequence[Sighting]], plant: Plant, time: datetime, settings: Settings, dated: bool
) -> Identity:
    """Take the plant for the latest of those that it matches well, or else for the one that it matches best."""
    latest_first = sorted(known, key=lambda sightings: abs(sightings[0].time - time))
    mismatches = [max(_mismatch(sightings, plant, time, dated), USUAL) for sightings in latest_first]
    best = int(np.argmin(mismatches))
    sightings, chance = latest_first[best], chance_of_same(mismatches[best])
    if mismatches[best] > STRANGER:
        return _newcomer(plant, 1 - chance, np.zeros(3))
    link = Link(sightings[0].identity.plant.id, chance)
    return _follow(link, list(sightings), plant, _agreed_base(sightings[0]), time, settings)


def _is_another_crop(
    known: Sequence[Sequence[Sighting]], plants: Sequence[Plant], matched: np.ndarray, time: datetime, dated: bool
) -> bool:
    """Rows that are sown alike match by their places. Most plants decide, since any one may be badly seen."""
    pairs = [(known[index], plant) for index, plant in zip(matched, plants, strict=True) if index != UNMATCHED]
    sample = pairs[:: len(pairs) // CROP_SAMPLE + 1]
    return sum(_mismatch(sightings, plant, time, dated) > STRANGER for sightings, plant in sample) > len(sample) / 2


def _mismatch(sightings: Sequence[Sighting], plant: Plant, time: datetime, dated: bool) -> float:
    """Compare a plant with its nearest sighting, and with the next in case that one was badly segmented."""
    habit, least = habit_of(plant), math.inf
    for sighting in sightings[:RECENT]:
        pair = (habit_of(sighting.plant), habit) if sighting.time <= time else (habit, habit_of(sighting.plant))
        least = min(least, mismatch(*pair, abs(time - sighting.time) / timedelta(1) if dated else math.inf))
        if least <= USUAL:
            break
    return least


def _newcomer(plant: Plant, confidence: float, shift: np.ndarray) -> Identity:
    leaves, branches = all_new(len(plant.leaves), confidence), all_new(len(plant.forks), confidence)
    return Identity(Link(NEW, confidence), leaves, branches, _pose(np.eye(3), plant.base, plant.base + shift))


def _follow(
    link: Link, sightings: Sequence[Sighting], plant: Plant, anchor: np.ndarray, time: datetime, settings: Settings
) -> Identity:
    *organs, rotation = link_organs(sightings, plant, time, settings)
    leaves, branches = (tuple(Link(one.id, one.confidence * link.confidence) for one in links) for links in organs)
    return Identity(link, leaves, branches, _pose(sightings[0].identity.pose[:3, :3] @ rotation, plant.base, anchor))


def _pose(rotation: np.ndarray, base: np.ndarray, anchor: np.ndarray) -> np.ndarray:
    """Return the pose that turns a plant about its base, and sets that on the anchor."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, anchor - rotation @ base
    return pose


def _agreed_base(sighting: Sighting) -> np.ndarray:
    return sighting.identity.pose[:3, :3] @ sighting.plant.base + sighting.identity.pose[:3, 3]
