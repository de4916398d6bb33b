"""Whether tf's poses can be used as they are. Once overlaps have contradicted them, they are not for this visit."""

from collections import deque

import numpy as np

from plant_perception.geometry.twists import moved, twist_between
from plant_perception.mapping.registration.alignment import Alignment
from plant_perception.mapping.registration.firmness import firm_part, in_metres
from plant_perception.mapping.registration.keyframe import Keyframe

TOLERANCE = 0.07  # of the patches' spacing, about a voxel, by which tf may differ from an overlap
SIGNIFICANT = 30.0  # squared standard deviations
ENOUGH = 12  # overlaps
MOST_EXCESS, RECENT = 4.0, 24  # tolerances that the contradictions among so many overlaps may add up to


class Trust:
    def __init__(self) -> None:
        self.holds = True
        self._excesses: deque[float] = deque(maxlen=RECENT)

    @property
    def is_undoubted(self) -> bool:
        """Whether enough overlaps have borne tf out, and no recent one has contradicted it."""
        return self.holds and len(self._excesses) >= ENOUGH and not any(self._excesses)

    def weigh(self, frame: Keyframe, stated: np.ndarray, found: Alignment) -> None:
        """Compare an overlap with the (4, 4) pose that tf gives its frame."""
        if self.holds:
            error = twist_between(stated, moved(frame.pose, found.twist))
            size = float(np.linalg.norm(in_metres(frame) @ firm_part(frame, found, error)))
            excess = size / (TOLERANCE * frame.view.spacing)
            self._excesses.append(excess if excess > 1 and error @ found.information @ error > SIGNIFICANT else 0)
            self.holds = sum(self._excesses) < MOST_EXCESS
