"""Maize, sorghum and wheat: two ranks of long blades that unroll from a whorl on top of a stack of sheaths."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from plant_perception.synthesis.shoot import S, Shoot, arc, blade_slopes, grown

EXPANSION = 2.6  # phyllochrons from a blade's tip showing to its full length


@dataclass(frozen=True)
class Grass:
    leaves: int
    phyllochron: float  # days
    first_length: float  # m
    longest: float  # m
    slenderness: tuple[float, float]  # range of length over width
    droop: tuple[float, float]  # range of the bend of a grown blade, in radians
    has_ear: bool

    def __call__(self, seed: int, age: float) -> Shoot:
        rng = np.random.default_rng([seed, 0])
        size, slenderness, droop = rng.uniform(0.8, 1.2), rng.uniform(*self.slenderness), rng.uniform(*self.droop)
        plane, spiral, spread = rng.uniform(0, 2 * np.pi), rng.normal(0, 0.15), rng.uniform(0.25, 0.75)
        lean = arc(np.zeros(3), 1, rng.uniform(0, 2 * np.pi), np.pi / 2 - rng.normal(0, 0.06) - rng.normal(0, 0.08) * S)
        stage = age / self.phyllochron + 1.6

        ranks = np.arange(self.leaves)
        place = ranks / (0.62 * self.leaves)
        lengths = size * (self.first_length + (self.longest - self.first_length) * np.sin(np.pi / 2 * place) ** 1.3)
        internodes = lengths * np.interp(ranks, [0, 1, 4, 8], [0.6, 0.14, 0.1, 0.17]) * rng.uniform(0.65, 1.35)
        internodes *= rng.uniform(0.7, 1.3, self.leaves)
        rises = [grown(stage, rank + 0.6 if rank else -0.5, EXPANSION + 0.2 * rank) for rank in ranks]
        collars = np.cumsum(internodes * rises)
        radius = (
            size * np.interp(stage, [0, 4, 12], [0.0008, 0.0024, 0.012]) * rng.uniform(0.75, 1.3) * self.longest / 0.85
        )

        shoot = Shoot()
        stem = replace(lean, points=lean.points * collars[-1], length=collars[-1])
        radii = radius * (1 - np.interp(stage, [6, 16], [-0.1, 0.55]) * S)
        shoot.add_tube(stem, radii)
        for rank in ranks[ranks < stage - 0.35].tolist():
            rng = np.random.default_rng([seed, 1, rank])
            growth, maturity = grown(stage, rank - 0.2, EXPANSION), grown(stage, rank + 0.7, EXPANSION + 1)
            length, share = lengths[rank] * rng.uniform(0.88, 1.12) * growth, collars[rank] / collars[-1]
            azimuth = plane + rank * (np.pi + spiral) + rng.normal(0, 0.25)
            elevation = np.pi / 2 - 0.06 - maturity * spread * rng.uniform(0.6, 1.5) * (1.4 if rank < 2 else 1)
            bend = droop * rng.uniform(0.3, 1.4) * (0.45 * growth**2 + 0.55 * maturity) * (1 if rank else 0.3)
            knee = 1 / (1 + np.exp((rng.uniform(0.4, 0.85) - S) / rng.uniform(0.07, 0.3)))
            sheath = np.interp(share, S, radii)
            midrib = arc(
                stem.at(share) + sheath * (0.3 + 0.7 * growth) * np.array([np.cos(azimuth), np.sin(azimuth), 0]),
                length,
                azimuth + rng.normal(0, 0.4) * S,
                np.maximum(elevation - bend * (knee - knee[0]) / np.ptp(knee), -1.6),
                rng.normal(0, 0.9) * growth * S**2,
            )
            width = (
                lengths[rank] * growth**0.5 / (slenderness if rank else 0.35 * slenderness) * rng.uniform(0.85, 1.15)
            )
            outline = (S + rng.uniform(0.03, 0.2)) ** 0.55 * (1 - S) ** (rng.uniform(0.6, 0.95) if rank else 0.4)
            half_widths = width / 2 * outline / outline.max()
            wrapped = np.exp(-((S / (0.1 + 0.5 * (1 - maturity))) ** 2))  # a young blade is still rolled far up
            cup = wrapped * np.minimum(half_widths / sheath, 2.4) + (1 - wrapped) * rng.uniform(-0.2, 0.7)
            slopes = blade_slopes(rng, cup, rng.uniform(0, 0.45), rng.uniform(0.1, 1.1) * min(rank / 4, 1))
            shoot.add_blade(midrib, half_widths, slopes, 0, rank + 1)
        self._flower(shoot, np.random.default_rng([seed, 2]), size * grown(stage, self.leaves + 1, 3), plane)
        return shoot

    def _flower(self, shoot: Shoot, rng: np.random.Generator, size: float, plane: float) -> None:
        """Add the tassel and the ear, which count as leaves, since they have no class of their own."""
        if size < 0.2:
            return
        stem = shoot.parts[0].curve
        spike = arc(stem.points[-1], 0.35 * size, 0, np.pi / 2)
        axis = shoot.add_tube(spike, np.full_like(S, 0.003), 0, self.leaves + 1)
        for _ in range(rng.integers(4, 11)):
            elevation = rng.uniform(0.7, 1.3) - rng.uniform(0, 0.8) * S
            ray = arc(spike.at(rng.uniform(0.2, 0.5)), 0.17 * size, rng.uniform(0, 2 * np.pi), elevation)
            shoot.add_tube(ray, np.full_like(S, 0.0025), axis, self.leaves + 1)
        if self.has_ear:
            ear = arc(stem.at(rng.uniform(0.35, 0.5)), 0.26 * size, plane, rng.uniform(1.1, 1.35))
            shoot.add_tube(ear, 0.024 * size * np.sin(np.pi * (0.1 + 0.85 * S)), 0, self.leaves + 2)


maize = Grass(15, 3.5, first_length=0.055, longest=0.85, slenderness=(6.5, 12), droop=(0.7, 3.0), has_ear=True)
sorghum = Grass(13, 4.0, first_length=0.025, longest=0.6, slenderness=(9, 22), droop=(1.2, 4.2), has_ear=False)
_tiller = Grass(7, 7.0, first_length=0.1, longest=0.3, slenderness=(16, 28), droop=(0.3, 2.2), has_ear=False)


def wheat(seed: int, age: float) -> Shoot:
    """A tuft of tillers that come up one after the other, and lean outward."""
    rng, shoot = np.random.default_rng([seed, 3]), Shoot()
    for tiller in range(min(int(rng.integers(3, 9)), int(age / 5) + 1)):
        lean = Rotation.from_euler("yz", [rng.uniform(0.1, 0.55) * (tiller > 0), 2.4 * tiller]).as_matrix()
        shoot.graft(_tiller(seed * 10 + tiller, min(age - 5 * tiller, 40)), lean, ids=10 * tiller)
    return shoot
