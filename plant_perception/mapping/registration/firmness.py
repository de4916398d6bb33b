"""Which directions an overlap fixes, and what a twist amounts to on the scene."""

import numpy as np

from plant_perception.geometry.twists import recentring
from plant_perception.mapping.registration.alignment import Alignment
from plant_perception.mapping.registration.keyframe import Keyframe

FIRM = 0.2  # of the patches' spacing: the standard deviation up to which a direction counts as fixed


def in_metres(frame: Keyframe) -> np.ndarray:
    """Return the (6, 6) matrix that turns a twist of a frame into how far it moves the view's points."""
    return np.repeat([1, frame.view.radius], 3)[:, None] * recentring(frame.pose[:3, 3], frame.middle)


def firm_directions(frame: Keyframe, found: Alignment) -> np.ndarray:
    """Return them as the columns of a (6, K) matrix, in metres."""
    back = np.linalg.inv(in_metres(frame))
    strengths, directions = np.linalg.eigh(back.T @ found.information @ back)
    return directions[:, strengths > (FIRM * frame.view.spacing) ** -2]


def firm_part(frame: Keyframe, found: Alignment, twist: np.ndarray) -> np.ndarray:
    """Leave out of a twist the directions that an overlap does not fix."""
    scaling, directions = in_metres(frame), firm_directions(frame, found)
    return np.linalg.solve(scaling, directions @ directions.T @ scaling @ twist)
