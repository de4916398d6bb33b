"""Two woody forms, beside the simulator's crops."""

import numpy as np

from plant_perception.synthesis.shoot import Curve, S, Shoot, Species, arc
from plant_perception.synthesis.species import SPECIES


def tree(seed: int, age: float) -> Shoot:
    """A leader with a bare bole under a crown, from a narrow conifer's to a broadleaf's."""
    rng, shoot = np.random.default_rng(seed), Shoot()
    trunk = arc(np.zeros(3), 0.2 * age, rng.uniform(0, 2 * np.pi), np.pi / 2 + rng.normal(0, 0.08) * S)
    girth = trunk.length * rng.uniform(0.004, 0.015)
    shoot.add_tube(trunk, girth * (1 - 0.8 * S))
    bole, spread, rise = rng.uniform(0.1, 0.65), rng.uniform(0.1, 0.5), rng.uniform(-0.2, 1)

    def branch(start: np.ndarray, length: float, azimuth: float, parent: int) -> tuple[Curve, int]:
        curve = arc(start, length, azimuth + rng.normal(0, 0.4) * S, rng.normal(rise, 0.25) + rng.normal(0, 0.4) * S)
        return curve, shoot.add_tube(curve, min(girth / 2, length / 70) * (1 - 0.5 * S), parent)

    for height in rng.random(rng.integers(10, 60)):
        length, azimuth = trunk.length * spread * (1.15 - height) * rng.uniform(0.5, 1.1), rng.uniform(0, 2 * np.pi)
        limb, number = branch(trunk.at(bole + (1 - bole) * height), length, azimuth, 0)
        for share in rng.uniform(0.2, 0.9, rng.integers(5)):
            branch(limb.at(share), length * rng.uniform(0.2, 0.5), azimuth + rng.normal(0, 1), number)
    return shoot


def defoliated(seed: int, age: float) -> Shoot:
    """A tomato's stem and leaf stalks."""
    return Shoot([part for part in SPECIES["tomato"](seed, max(age, 25)).parts if not part.is_blade])


FORMS: dict[str, Species] = {**SPECIES, "tree": tree, "defoliated": defoliated}
