"""The species that can be simulated."""

import numpy as np

from plant_perception.synthesis.broadleaves import sugar_beet, tobacco, tomato
from plant_perception.synthesis.grasses import maize, sorghum, wheat
from plant_perception.synthesis.shoot import S, Shoot, Species, arc, grown

SEASON = 65  # days until every species is fully grown


def leafless(seed: int, age: float) -> Shoot:
    """A branching stem without leaves, as of a ripe soybean or a young tree in winter."""
    shoot = Shoot()

    def branch(path: list[int], start: np.ndarray, length: float, radius: float, elevation: float, parent: int) -> None:
        rng = np.random.default_rng([seed, *path, len(path)])
        heading = elevation + (np.pi / 2 - elevation) * rng.uniform(0, 0.7) * S + 0.1 * np.sin(rng.uniform(3, 15) * S)
        curve = arc(start, length * grown(age, 8 * len(path) - 14, 45), rng.uniform(0, 2 * np.pi), heading)
        if curve.length < 5 * radius:
            return
        axis = shoot.add_tube(curve, radius * (1 - 0.5 * S), parent)
        for child, share in enumerate(rng.uniform(0.12, 0.85, rng.integers(*offspring[len(path)]))):
            size, angle = length * (1.1 - share) * rng.uniform(0.2, 0.7), rng.uniform(0.35, 1.2)
            branch([*path, child], curve.at(share), size, radius * (0.8 - 0.35 * share), np.pi / 2 - angle, axis)

    rng = np.random.default_rng(seed)
    offspring = ((12, 24), (2, 6), (0, 1)) if rng.random() < 0.25 else ((2, 9), (0, 3), (0, 1))  # by order of branch
    branch([], np.zeros(3), rng.uniform(0.5, 1), rng.uniform(0.002, 0.004), np.pi / 2 - rng.normal(0, 0.15), -1)
    return shoot


SPECIES: dict[str, Species] = {
    "maize": maize,
    "sorghum": sorghum,
    "wheat": wheat,
    "tomato": tomato,
    "tobacco": tobacco,
    "sugar_beet": sugar_beet,
    "leafless": leafless,
}
