"""Who one plant's leaves and branches are."""

from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter

import numpy as np

from plant_perception.config import Settings
from plant_perception.model import NEW, Link, Plant, Sighting
from plant_perception.tracking.matching import weigh
from plant_perception.tracking.organs import branches_of, leaves_of, tracks_of
from plant_perception.tracking.poses import guess_rotations
from plant_perception.tracking.transport import decide

Links = tuple[Link, ...]


def all_new(count: int, confidence: float = 1.0) -> Links:
    return (Link(NEW, confidence),) * count


def link_organs(
    sightings: Sequence[Sighting], plant: Plant, time: datetime, settings: Settings
) -> tuple[Links, Links, np.ndarray]:
    """Link the leaves and branches, given sightings nearest first. Also returns the rotation onto the nearest."""
    rotation = None if settings.single_plant else np.eye(3)
    links = []
    for organs_of, kind in ((leaves_of, "leaves"), (branches_of, "branches")):
        tracks, organs = tracks_of(sightings, time, organs_of, attrgetter(kind)), organs_of(plant)
        if not len(tracks.ids) or not len(organs):
            links.append(all_new(len(organs)))
            continue
        plan, rotation = weigh(
            tracks, organs, guess_rotations(tracks.last, organs) if rotation is None else rotation[None]
        )
        links.append(_links(tracks.ids, plan))
    return links[0], links[1], np.eye(3) if rotation is None else rotation


def _links(ids: np.ndarray, plan: np.ndarray) -> Links:
    chosen, confidences = decide(plan)
    return tuple(map(Link, np.append(ids, NEW)[chosen].tolist(), confidences.tolist()))
