"""The colour of a leaf id, the same in RViz, the report and pictures."""

import numpy as np
from numpy.typing import ArrayLike

STEM_COLOUR = (120, 100, 80)
LEAF_COLOURS = (
    (230, 159, 0), (0, 114, 178), (0, 158, 115), (213, 94, 0), (204, 121, 167), (86, 180, 233),
    (128, 78, 188), (150, 190, 40), (200, 30, 80), (0, 190, 190), (225, 200, 30), (60, 70, 150),
)  # fmt: skip


def leaf_colours(leaf_ids: ArrayLike) -> np.ndarray:
    """Return (..., 3) uint8 colours. Id 0 is the stem."""
    ids = np.asarray(leaf_ids, np.int64)
    return np.array([STEM_COLOUR, *LEAF_COLOURS], np.uint8)[np.where(ids > 0, (ids - 1) % len(LEAF_COLOURS) + 1, 0)]
