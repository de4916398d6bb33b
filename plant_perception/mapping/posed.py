"""What the intake hands on."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(order=True)
class Posed:
    """A frame's real returns, and where tf puts them."""

    stamp: int
    topic: str
    frame_id: str = field(compare=False)  # empty for a cloud that came registered, and so has no viewpoint
    xyz: np.ndarray = field(compare=False)  # (3, N) float32 in the sensor's frame
    keep: np.ndarray = field(compare=False)  # (N,) which of them are real returns
    width: int = field(compare=False)  # points in a row; N where they lie on no grid
    colours: np.ndarray | None = field(compare=False)  # as in Frame
    pose: np.ndarray = field(compare=False)  # (4, 4) of the sensor in the frame of the map
