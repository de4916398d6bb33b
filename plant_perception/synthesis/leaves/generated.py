"""Leaves of a requested size from the trained generator, with labels that are true of what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from plant_perception.geometry.sheets import midrib_of, size_of
from plant_perception.geometry.smoothing import smooth
from plant_perception.synthesis.leaves.generator import STYLE, Generator, sow
from plant_perception.synthesis.leaves.skeletons import LeafSkeleton, build, kind_of, pose_of
from plant_perception.traits.leaf import LeafCloud
from plant_perception.traits.models import leaf_network
from plant_perception.traits.ribbon import fit_ribbon

BATCH = 32


@dataclass(frozen=True)
class GeneratedLeaf:
    """A leaf posed like its skeleton, and like it 1 long."""

    raw: np.ndarray  # (N, 3) the blade's points as the network left them, off in size
    sheet: np.ndarray  # the surface through them, at exactly the skeleton's size
    petiole: np.ndarray  # (M, 3) points, or none


def generate_sheets(
    folder: Path, breadths: Sequence[float], rng: np.random.Generator, device: torch.device
) -> list[np.ndarray]:
    """Return blades that are 1 long and as wide as the breadths, as posed sheets."""
    return [leaf.sheet for leaf in generate(folder, [build(breadth, rng) for breadth in breadths], rng, device)]


def generate(
    folder: Path, skeletons: Sequence[LeafSkeleton], rng: np.random.Generator, device: torch.device
) -> list[GeneratedLeaf]:
    """Grow each skeleton with the model's generator for its kind."""
    kinds = [kind_of(skeleton.breadth) for skeleton in skeletons]
    grown = {}
    for kind in sorted(set(kinds)):
        some = [skeleton for skeleton, its_kind in zip(skeletons, kinds, strict=True) if its_kind == kind]
        grown[kind] = iter(grow(leaf_network(Generator, folder, kind, device), some, rng))
    return [next(grown[kind]) for kind in kinds]


@torch.no_grad()
def grow(generator: Generator, skeletons: Sequence[LeafSkeleton], rng: np.random.Generator) -> list[GeneratedLeaf]:
    device, leaves = next(generator.parameters()).device, []
    for start in range(0, len(skeletons), BATCH):
        some = skeletons[start : start + BATCH]
        seeds = sow(some, rng, device)
        styles = torch.from_numpy(rng.standard_normal((len(some), STYLE), np.float32).clip(-1.5, 1.5)).to(device)
        clouds = (seeds.points + generator(seeds, styles)).cpu().numpy()
        for skeleton, points, on_petiole in zip(some, clouds, seeds.on_petiole.cpu().numpy() > 0, strict=True):
            blade = points[~on_petiole]
            leaves.append(GeneratedLeaf(blade, _finish(blade, skeleton.breadth), points[on_petiole]))
    return leaves


def _finish(points: np.ndarray, breadth: float) -> np.ndarray:
    """Lay a smooth sheet through the points, close its tip, and bring it to size."""
    sheet = fit_ribbon(LeafCloud(points, np.zeros(3))).placed_sheet
    rows, ones = np.linspace(0, 1, len(sheet)), np.ones(len(sheet))
    sheet = smooth(rows, ones[:, None].copy(), sheet.reshape(len(sheet), -1), ones, len(sheet), 0.04).reshape(
        sheet.shape
    )
    sheet[-1] += 0.9 * (midrib_of(sheet)[-1] - sheet[-1])
    base, matrix = pose_of(sheet)
    sheet = (sheet - base) @ matrix
    midrib = midrib_of(sheet)[:, None]
    sheet = midrib + (sheet - midrib) * breadth / size_of(sheet)[1]
    return np.ascontiguousarray(sheet if (sheet[:, -1] - sheet[:, 0])[:, 1].sum() > 0 else sheet[:, ::-1])
