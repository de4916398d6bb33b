"""Simulated plants that wear the leaf generator's blades."""

from dataclasses import replace

import numpy as np
import torch

from plant_perception.geometry.polylines import unit
from plant_perception.geometry.sheets import midrib_of
from plant_perception.synthesis.leaves.generated import generate_sheets
from plant_perception.synthesis.shoot import ACROSS, ALONG, Shoot
from plant_perception.synthesis.surfels import regridded
from plant_perception.traits.models import SHIPPED


def with_generated_leaves(shoot: Shoot, seed: int) -> Shoot:
    """Swap each blade for a generated one of the same length and width, which points the same way."""
    parts, truth = list(shoot.parts), shoot.leaves()
    for index, part in enumerate(parts):
        if part.is_blade:
            leaf = truth[part.organ]
            rng = np.random.default_rng([seed, part.organ])  # so that a leaf keeps its shape as it grows
            (sheet,) = generate_sheets(SHIPPED, [leaf.width_m / leaf.length_m], rng, torch.device("cpu"))
            chord = unit(part.curve.points[-1] - part.curve.points[0])
            upward = unit(np.cross(chord, part.curve.sides[0]))
            frame = np.array([chord, np.cross(upward, chord), upward])
            grid = part.curve.points[0] + regridded(sheet * leaf.length_m, ALONG, ACROSS) @ frame
            parts[index] = replace(part, grid=grid, curve=replace(part.curve, points=midrib_of(grid)))
    return Shoot(parts)
