"""A row of growing plants in soil, with weeds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from plant_perception.synthesis.scenery import Soil, weed
from plant_perception.synthesis.shoot import Shoot
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import Surfels, from_shoot, joined

HEADLAND = 0.6  # m of bare soil at either end


@dataclass(frozen=True)
class Row:
    """Plants along +X from the origin, with ids from 1. The same seed gives the same plants at every age."""

    species: str = "tobacco"
    plants: int = 6
    gap: float = 0.3  # m between plants
    seed: int = 0
    detail: float = 0.002  # m between the discs of a plant; the soil's are twice as far apart
    width: float = 1.2  # m of soil
    weeds: float = 4.0  # in a square metre
    pace: Mapping[int, float] = field(default_factory=dict)  # by plant id; 1.15 grows 15% faster than the others
    generated_leaves: bool = False

    @property
    def length(self) -> float:
        return (self.plants - 1) * self.gap

    @cached_property
    def soil(self) -> Soil:
        corners = np.array([[-HEADLAND, -self.width / 2], [self.length + HEADLAND, self.width / 2]])
        return Soil.tilled(np.random.default_rng([self.seed, 0]), corners, 2 * self.detail, 0.6, roughness=0.003)

    def base(self, plant_id: int) -> np.ndarray:
        scatter = np.random.default_rng([self.seed, 1, plant_id]).normal(0, [0.06 * self.gap, 0.012])
        return self.soil.under(scatter + np.array([(plant_id - 1) * self.gap, 0]))

    def shoot(self, plant_id: int, age: float) -> Shoot:
        """Return the plant at an age in days, with its exact traits; `base` says where it stands."""
        seed = self.seed * 100_003 + plant_id
        shoot = SPECIES[self.species](seed, age * self.pace.get(plant_id, 1.0))
        if not self.generated_leaves:
            return shoot
        from plant_perception.synthesis.wearing import with_generated_leaves  # imports PyTorch

        return with_generated_leaves(shoot, seed)

    def scene(self, age: float) -> Surfels:
        crop = [
            from_shoot(self.shoot(plant_id, age), self.detail).placed(self.base(plant_id)).as_plant(plant_id)
            for plant_id in range(1, self.plants + 1)
        ]
        rng, size = np.random.default_rng([self.seed, 2]), min(np.median([plant.size for plant in crop]), 0.6)
        count = round(self.weeds * self.width * self.length)
        places = rng.uniform([0, -self.width / 2], [self.length, self.width / 2], (count, 2))
        weeds = [weed(rng, size * rng.uniform(0.04, 0.13)).placed(self.soil.under(place)) for place in places]
        return joined([self.soil.surfels(), *crop, *weeds])


DEMO_ROW, DEMO_AGES = Row("tobacco", plants=5, seed=1), (22, 24, 26, 28)  # in days
