"""Matching problems with known answers, drawn from series of measured plants."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from plant_perception.learning.tracker.series import NO_LEAF, Observed
from plant_perception.tracking.identities import RECENT
from plant_perception.tracking.leaves import Belief, first_belief
from plant_perception.tracking.organs import STILL, Organs, Seen, Tracks, leaves_of, tracks_of
from plant_perception.tracking.poses import turn_of
from plant_perception.tracking.visit import HISTORY_DEPTH

Series = Sequence[Sequence[Observed]]  # for each visit, versions of one scan: the clean one first, then faulty ones
LONGEST = 6  # visits in an episode
FRAGMENTS = 10**6  # ids from here on are given to fragments of leaves


@dataclass(frozen=True)
class Example:
    tracks: Tracks
    organs: Organs
    truth: np.ndarray  # (tracks, organs) bool
    belief: Belief


def episode(rng: np.random.Generator, series: Series) -> Iterator[Example]:
    """Follow a plant over some of its visits, mirrored, turned, tipped, run backwards or shedding leaves by chance."""
    skip = rng.choice([0, 0.35, 0.6])
    visits = [versions for versions in series if rng.random() >= skip]
    visits = visits[rng.integers(max(len(visits) - 3, 1)) :][:LONGEST][:: -1 if rng.random() < 0.08 else 1]
    in_field, restless = rng.random() < 0.3, rng.choice([0, 0.25, 1], p=[0.65, 0.2, 0.15])
    faults = rng.choice([0, 0.5, 1], p=[0.4, 0.25, 0.35])
    labelled = rng.random() < (0.1 if faults else 0.75)
    heading = _yaw(rng.uniform(0, 2 * np.pi)) @ np.diag([rng.choice([-1, 1]), 1, 1])
    pace, shed = np.exp(rng.normal(0.2, 0.5)), {NO_LEAF - 1}
    views: list[Seen] = []
    for number, versions in enumerate(visits):
        seen = versions[int(rng.integers(len(versions)))] if rng.random() < faults else versions[0]
        if not seen.plant.leaves:
            continue
        if len(seen.ids) > 3 and rng.random() < 0.04:
            shed.add(seen.ids[seen.ids != NO_LEAF].min(initial=FRAGMENTS))
        ids = np.where(seen.ids == NO_LEAF, FRAGMENTS * (number + 1) + np.arange(len(seen.ids)), seen.ids)
        kept = ~np.isin(ids, list(shed))
        if not kept.any():
            continue
        if not in_field and rng.random() < restless:
            heading = _yaw(rng.uniform(0, 2 * np.pi)) @ heading
        tip = Rotation.from_rotvec(rng.normal(0, 1.0 if not in_field and rng.random() < 0.04 else 0.02, 3)).as_matrix()
        organs, ids = _jittered(rng, leaves_of(seen.plant)[kept]).turned(tip @ heading), ids[kept]
        rotation, day = np.eye(3), seen.day * pace
        if views:
            depth = HISTORY_DEPTH if rng.random() < 0.3 else RECENT
            tracks = tracks_of([replace(view, days=day - view.days) for view in views[::-1][:depth]], labelled)
            truth = tracks.ids[:, None] == ids
            turn = turn_of(tracks.last, organs, truth)
            if in_field:  # plants in the ground are never turned
                if turn[2, 2] < 0.7:
                    continue
                angle = np.arctan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1]) + rng.normal(0, 0.12)
                organs, turn = organs.turned(_yaw(angle)), np.eye(3)
            yield Example(tracks, organs, truth, first_belief(tracks, organs, may_turn=not in_field))
            rotation = views[-1].rotation @ (np.eye(3) if np.trace(turn) > STILL and rng.random() < 0.7 else turn)
        views.append(Seen(organs, ids, rotation, day))


def _jittered(rng: np.random.Generator, organs: Organs) -> Organs:
    """Add the errors of measuring, so that no single scan can be learned by heart."""
    lengths = np.exp(organs.sizes[:, :1, None])
    curves = organs.curves + lengths * rng.normal(0, 0.025, organs.curves.shape)
    ways = organs.ways * np.exp(rng.normal(0, 0.02, organs.ways.shape))
    return Organs(curves, organs.sizes + rng.normal(0, 0.02, organs.sizes.shape), ways)


def _yaw(angle: float) -> np.ndarray:
    return Rotation.from_rotvec([0, 0, angle]).as_matrix()
