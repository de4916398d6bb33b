"""Tomato, tobacco and sugar beet: two seed leaves, then a spiral of stalked leaves, simple or compound."""

from dataclasses import dataclass

import numpy as np

from plant_perception.synthesis.shoot import S, Shoot, arc, blade_slopes, grown

GOLDEN_ANGLE = 2.4
SMALLEST = 0.0018  # m; a shorter blade is still in the bud
IDS_PER_NODE = 7  # the most leaflets of one leaf; ids leave room for them all


@dataclass(frozen=True)
class Broadleaf:
    leaves: int
    phyllochron: float  # days
    hypocotyl: float  # m
    internode: float  # m
    seed_leaf: tuple[float, float]  # length in m, and width over length
    blade: tuple[float, float]  # of the largest leaf or leaflet, likewise
    stalk: float  # length of the petiole over the blade's
    outline: tuple[float, float]  # how pointed the blade is at its base and tip
    spread: float = 0.8  # radians by which a leaf leans out from the stem as it grows
    compound: bool = False

    def __call__(self, seed: int, age: float) -> Shoot:
        rng = np.random.default_rng([seed, 0])
        size, stretch, plane = rng.uniform(0.8, 1.2), rng.uniform(0.55, 1.6), rng.uniform(0, 2 * np.pi)
        hand, spread = rng.choice([-1, 1]), self.spread * rng.uniform(0.6, 1.4)
        births = self.phyllochron * (np.arange(self.leaves) + rng.uniform(-0.25, 0.25, self.leaves)) + 1
        scales = size * np.interp(np.arange(self.leaves), [0, 6], [0.3, 1])
        duration = 4 * self.phyllochron
        rises = [grown(age, birth, 1.3 * duration) * scale for birth, scale in zip(births, scales, strict=True)]
        nodes = stretch * np.cumsum([self.hypocotyl * grown(age, -10, 20), *(self.internode * np.array(rises))])
        radius = size * (0.0004 + self.blade[0] * 0.05 * grown(age, 0, 1.3 * births[-1])) * rng.uniform(0.8, 1.4)
        sway = rng.normal(0, 0.12) + rng.normal(0, 0.1) * np.cos(rng.uniform(2, 7) * S)
        stem = arc(np.zeros(3), nodes[-1], rng.uniform(0, 2 * np.pi), np.pi / 2 - sway)

        shoot = Shoot()
        shoot.add_tube(stem, radius * (1 - 0.4 * S**2))
        for node in range(self.leaves + 2):
            rng, rank = np.random.default_rng([seed, 1, node]), node - 2
            if rank < 0:
                growth, height = grown(age, -12, 24), nodes[0]
                length, breadth = size * self.seed_leaf[0] * growth, self.seed_leaf[1]
                azimuth = plane + np.pi * node
            else:
                growth, height = grown(age, births[rank] - 1, duration), nodes[rank + 1]
                length, breadth = scales[rank] * self.blade[0] * growth, self.blade[1]
                azimuth = plane + np.pi / 2 + hand * (GOLDEN_ANGLE * rank + 0.5 * (rank > 0))
            if length < SMALLEST or growth < 0.06:
                continue
            length, azimuth = length * rng.uniform(0.85, 1.15), azimuth + rng.normal(0, 0.15)
            elevation = np.pi / 2 - (0.25 + spread * growth * (1.2 - 0.04 * node)) * rng.uniform(0.8, 1.2)
            pairs = min(rank // 2 + 1, IDS_PER_NODE // 2) if self.compound and rank >= 0 else 0
            stalk = (
                length * (0.35 if rank < 0 else self.stalk * (1 + 0.55 * pairs)) * rng.uniform(0.75, 1.25) * growth**0.3
            )
            sag = growth * rng.uniform(0, 0.35 + 0.3 * pairs)
            petiole = arc(stem.at(height / nodes[-1]), stalk + radius, azimuth, elevation - sag * S)
            parent = shoot.add_tube(petiole, min(0.6 * radius, 0.03 * length + 0.0002) * (1 - 0.35 * S), 0)
            first_id = node + 1 if rank < 0 or not self.compound else 3 + rank * IDS_PER_NODE
            pointed = (0.7, 0.65) if rank < 0 else self.outline
            lobes = rng.uniform(0.05, 0.3) * (pairs > 0)
            tip = _Leaflet(length, breadth, azimuth, elevation - sag - growth * rng.uniform(0, 0.6), pointed, lobes)
            tip.add(shoot, rng, petiole.points[-1], parent, first_id)
            for leaflet in range(2 * pairs):
                share = 0.9 - 0.6 * (leaflet // 2) / max(pairs, 1.6) + rng.normal(0, 0.02)
                side, small = (-1) ** leaflet, length * rng.uniform(0.5, 0.85) * growth**0.4
                heading, pitch = azimuth + side * rng.uniform(0.9, 1.5), rng.normal(0.5 - 0.5 * growth, 0.25)
                if small > SMALLEST:
                    stub = arc(petiole.at(share), 0.15 * small + 0.4 * radius, heading, pitch)
                    holder = shoot.add_tube(stub, np.full_like(S, 0.02 * small), parent)
                    blade = _Leaflet(small, 0.85 * breadth, heading, pitch, pointed, lobes / 2)
                    blade.add(
                        shoot,
                        np.random.default_rng([seed, 2, node, leaflet]),
                        stub.points[-1],
                        holder,
                        first_id + 1 + leaflet,
                    )
        return shoot


@dataclass(frozen=True)
class _Leaflet:
    length: float
    breadth: float
    azimuth: float
    elevation: float
    pointed: tuple[float, float]
    lobes: float

    def add(self, shoot: Shoot, rng: np.random.Generator, start: np.ndarray, parent: int, leaf: int) -> None:
        azimuth, bend = self.azimuth + rng.normal(0, 0.15) * S, rng.uniform(0, 1.5) * S ** rng.uniform(0.8, 1.8)
        midrib = arc(start, self.length, azimuth, self.elevation - bend, rng.normal(0, 0.2) + rng.normal(0, 0.35) * S)
        at_base, at_tip = np.array(self.pointed) * rng.uniform(0.8, 1.25, 2)
        outline = (S + 0.005) ** at_base * (1 - S) ** at_tip * (1 - self.lobes * (S * rng.uniform(3, 5) % 1))
        half_widths = self.length * self.breadth * rng.uniform(0.85, 1.15) / 2 * outline / outline.max()
        slopes = blade_slopes(rng, rng.normal(-0.35, 0.75), rng.uniform(-0.1, 0.45), rng.uniform(0, 0.45))
        shoot.add_blade(midrib, half_widths, slopes, parent, leaf)


tomato = Broadleaf(10, 4.5, 0.026, 0.032, (0.026, 0.36), (0.085, 0.66), stalk=0.6, outline=(0.5, 0.85), compound=True)
tobacco = Broadleaf(14, 3.5, 0.014, 0.024, (0.01, 0.7), (0.11, 0.8), stalk=0.55, outline=(0.5, 0.5), spread=0.6)
sugar_beet = Broadleaf(18, 3.0, 0.008, 0.0006, (0.03, 0.25), (0.19, 0.58), stalk=0.7, outline=(0.45, 0.6))
