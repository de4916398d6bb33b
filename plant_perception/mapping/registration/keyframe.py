"""A frame on its way through registration."""

from dataclasses import dataclass, field

import numpy as np

from plant_perception.mapping.registration.features import STILL_OUTLINE, View


@dataclass(eq=False)
class Keyframe:
    sensor: str  # its tf frame
    stamp: int
    view: View
    stated: np.ndarray  # (4, 4) the sensor's pose as tf gives it
    pose: np.ndarray  # as registration has it so far
    heading: np.ndarray = field(default_factory=lambda: np.zeros(3))  # the unit direction of travel
    is_unsteady: bool = False  # tf's position has leapt, or may have, since the frame before
    travelled: float = 0.0  # m that the robot had driven in this visit
    surface_misfit: float = 0.0  # m against the sensor's frame before; see Alignment
    outline_misfit: float = 0.0

    @property
    def middle(self) -> np.ndarray:
        """The middle of what it shows, in the map."""
        return self.pose[:3, :3] @ self.view.middle + self.pose[:3, 3]

    @property
    def unrest(self) -> float:
        """The standard deviation, in m, by which plants have moved from their place in this frame alone."""
        return float(np.sqrt(max(self.outline_misfit**2 - (STILL_OUTLINE * self.view.footprint) ** 2, 0) / 2))

    def apart(self, other: "Keyframe") -> float:
        """Return how far from this view's middle another's lies, in this one's radii. At 2 they barely overlap."""
        return float(np.linalg.norm(self.middle - other.middle)) / self.view.radius
