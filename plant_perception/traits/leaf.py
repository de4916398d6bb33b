"""What the estimators take."""

from dataclasses import dataclass

import numpy as np

FEWEST_POINTS = 8  # below this a leaf has no size


@dataclass(frozen=True)
class LeafCloud:
    """The points of one blade, relative to its plant's stem base."""

    points: np.ndarray  # (N, 3) float32
    attachment: np.ndarray  # (3,) where the blade joins the rest of the plant

    @property
    def measurable(self) -> bool:
        sample = self.thinned(64)
        return len(sample) >= FEWEST_POINTS and bool(np.ptp(sample, axis=0).max() > 1e-6)

    def thinned(self, most: int) -> np.ndarray:
        """Return at most so many of the points, as float64."""
        if len(self.points) <= most:
            return self.points.astype(np.float64)
        # Golden-ratio steps never fall into step with a scanner's lines, as a fixed stride may.
        chosen = (np.arange(most) * 0.6180339887498949 % 1 * len(self.points)).astype(np.intp)
        if len(self.points) < 3 * most:  # those steps would repeat points
            chosen = np.linspace(0, len(self.points) - 1, most).astype(np.intp)
        return self.points[chosen].astype(np.float64)
