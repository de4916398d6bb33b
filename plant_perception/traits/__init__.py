"""Length, width and area of blades."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from plant_perception.geometry.sheets import midrib_of, size_of
from plant_perception.model import Blade
from plant_perception.traits.leaf import LeafCloud
from plant_perception.traits.ribbon import fit_ribbon

if TYPE_CHECKING:
    from plant_perception.config import Settings

__all__ = ["LeafCloud", "measure_blades", "model_name"]


def measure_blades(leaves: Sequence[LeafCloud], settings: "Settings") -> list[Blade]:
    return [_measure(leaf) for leaf in leaves]


def model_name(settings: "Settings") -> str:
    return settings.estimator


def _measure(leaf: LeafCloud) -> Blade:
    if not leaf.measurable:
        midrib = np.array([leaf.attachment, leaf.points[-1] if len(leaf.points) else leaf.attachment], np.float32)
        return Blade(midrib, None, None, None, None, None, None, None, ("sparse",))
    sheet = fit_ribbon(leaf).placed_sheet
    length, width, area = size_of(sheet).tolist()
    return Blade(midrib_of(sheet)[::2].astype(np.float32), length, width, area, None, None, None, None)
