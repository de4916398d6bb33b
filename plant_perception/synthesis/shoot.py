"""A simulated plant as curves and surfaces, from which its exact traits and skeleton are read."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from plant_perception.geometry.sheets import size_of
from plant_perception.model import STEM, Skeleton

ALONG, ACROSS = 41, 11
S, T = np.linspace(0, 1, ALONG), np.linspace(-1, 1, ACROSS)  # from base to tip, and from margin to margin


@dataclass(frozen=True)
class Curve:
    """An arc with its moving frame, at the ALONG stations S."""

    points: np.ndarray
    tangents: np.ndarray
    sides: np.ndarray
    normals: np.ndarray
    length: float

    def at(self, share: float) -> np.ndarray:
        return np.array([np.interp(share, S, axis) for axis in self.points.T])


def arc(
    start: np.ndarray,
    length: float,
    azimuth: float | np.ndarray,
    elevation: float | np.ndarray,
    roll: float | np.ndarray = 0,
) -> Curve:
    """Follow a heading in radians, which is constant or given at each station."""
    azimuth, elevation, roll = (np.broadcast_to(angle, ALONG)[:, None] for angle in (azimuth, elevation, roll))
    east, north, rise, run = np.cos(azimuth), np.sin(azimuth), np.sin(elevation), np.cos(elevation)
    tangents = np.hstack([run * east, run * north, rise])
    level, upward = np.hstack([-north, east, 0 * east]), np.hstack([-rise * east, -rise * north, run])
    steps = tangents[1:] + tangents[:-1]
    steps *= length / (ALONG - 1) / np.linalg.norm(steps, axis=1, keepdims=True)
    points = start + np.vstack([np.zeros(3), np.cumsum(steps, axis=0)])
    sides, normals = level * np.cos(roll) + upward * np.sin(roll), upward * np.cos(roll) - level * np.sin(roll)
    return Curve(points, tangents, sides, normals, length)


@dataclass(frozen=True)
class Part:
    """A stem, petiole or blade: a surface around a curve that starts on its parent's."""

    curve: Curve
    grid: np.ndarray  # (ALONG, ACROSS, 3)
    radii: np.ndarray  # (ALONG,) half the width, for a blade
    parent: int  # an earlier part, or -1
    organ: int  # STEM, or the leaf's id for the season
    is_blade: bool


@dataclass(frozen=True)
class TrueLeaf:
    length_m: float
    width_m: float
    area_m2: float
    rank: int
    inclination_deg: float  # of the chord from blade base to tip
    azimuth_deg: float


@dataclass
class Shoot:
    """One plant on one day, with its stem base at the origin."""

    parts: list[Part] = field(default_factory=list)

    def add_tube(self, curve: Curve, radii: np.ndarray, parent: int = -1, organ: int = STEM) -> int:
        around = np.pi * T[:, None]
        rings = np.cos(around) * curve.sides[:, None] + np.sin(around) * curve.normals[:, None]
        self.parts.append(
            Part(curve, curve.points[:, None] + radii[:, None, None] * rings, radii, parent, organ, False)
        )
        return len(self.parts) - 1

    def add_blade(self, midrib: Curve, half_widths: np.ndarray, slopes: np.ndarray, parent: int, leaf: int) -> None:
        """`slopes` (ALONG, ACROSS - 1) are the angles at which the blade's strips rise towards the left margin."""
        strips = np.cos(slopes)[..., None] * midrib.sides[:, None] + np.sin(slopes)[..., None] * midrib.normals[:, None]
        across = np.cumsum(np.pad(strips, ((0, 0), (1, 0), (0, 0))), axis=1) * (T[1] - T[0])
        grid = midrib.points[:, None] + half_widths[:, None, None] * (across - across[:, [ACROSS // 2]])
        self.parts.append(Part(midrib, grid, half_widths, parent, leaf, True))

    def graft(self, other: "Shoot", rotation: np.ndarray, ids: int) -> None:
        """Add a turned shoot at the stem base, with its leaves' ids raised by `ids`."""
        first = len(self.parts)
        for part in other.parts:
            turned = {name: rows @ rotation.T for name, rows in vars(part.curve).items() if name != "length"}
            curve = replace(part.curve, **turned)
            parent = part.parent + first if part.parent >= 0 else min(first - 1, 0)
            organ = part.organ + ids if part.organ > STEM else STEM
            self.parts.append(replace(part, curve=curve, grid=part.grid @ rotation.T, parent=parent, organ=organ))

    def leaves(self) -> dict[int, TrueLeaf]:
        """Return each blade's exact traits by its id. Blades are added from the stem base up."""
        blades = [part for part in self.parts if part.is_blade]
        return {part.organ: _true_leaf(part, rank) for rank, part in enumerate(blades, 1)}

    def skeleton(self) -> Skeleton:
        """Return the exact skeleton; its organs are the leaves' ids."""
        parents = np.arange(len(self.parts) * ALONG) - 1
        for index, part in enumerate(self.parts[1:], 1):
            distances = np.linalg.norm(self.parts[part.parent].curve.points - part.curve.points[0], axis=1)
            parents[index * ALONG] = part.parent * ALONG + distances.argmin()
        nodes = np.vstack([part.curve.points for part in self.parts]).astype(np.float32)
        radii = np.concatenate([part.radii for part in self.parts])
        return Skeleton(nodes, parents, radii, np.repeat([part.organ for part in self.parts], ALONG))


Species = Callable[[int, float], Shoot]  # from a seed and an age in days


def grown(age: float, birth: float, duration: float) -> float:
    """Return the share of its final size that an organ has reached, on an S-curve."""
    share = min(max((age - birth) / duration, 0.0), 1.0)
    return share * share * (3 - 2 * share)


def blade_slopes(rng: np.random.Generator, cup: float | np.ndarray, fold: float, ruffle: float) -> np.ndarray:
    """Return strip angles for a blade that is cupped, folded along its midrib, and wavy at its margins."""
    t = (T[1:] + T[:-1]) / 2
    waves = np.sin(rng.uniform(8, 32) * S[:, None] + np.where(t > 0, *rng.uniform(0, 2 * np.pi, 2)))
    return np.reshape(cup, (-1, 1)) * t + fold * np.sign(t) + ruffle * waves * np.abs(t) * np.sqrt(S)[:, None]


def _true_leaf(part: Part, rank: int) -> TrueLeaf:
    length, width, area = size_of(part.grid).tolist()
    x, y, z = part.curve.points[-1] - part.curve.points[0]
    return TrueLeaf(
        length_m=length,
        width_m=width,
        area_m2=area,
        rank=rank,
        inclination_deg=float(np.degrees(np.arctan2(z, np.hypot(x, y)))),
        azimuth_deg=float(np.degrees(np.arctan2(y, x)) % 360),
    )
