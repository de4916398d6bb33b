"""How like the real `test` leaves generated ones are (Roggiolani's tables), how varied, and how true to their size.

The embeddings come from an encoder that the generator's training never saw. Give a path to get a picture too.
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from real_leaves import real_leaves

from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.sheets import scatter, size_of
from plant_perception.learning.leaves.distributions import cmmd, fid, precision_recall, realism, whitener
from plant_perception.learning.leaves.generating import chamfer
from plant_perception.synthesis.leaves.generated import GeneratedLeaf, grow
from plant_perception.synthesis.leaves.generator import Generator, LeafEncoder
from plant_perception.synthesis.leaves.procedural import procedural_sheet
from plant_perception.synthesis.leaves.skeletons import KINDS, POINTS, RealLeaf, build, extract_all, kind_of, pose_of
from plant_perception.traits.leaf import LeafCloud
from plant_perception.traits.models import SHIPPED, leaf_network
from plant_perception.traits.ribbon import fit_ribbon

OWN, CPU = Path(__file__).parent / "weights", torch.device("cpu")
COUNT = 300
rng = np.random.default_rng(0)


def tensor(clouds: list[np.ndarray]) -> torch.Tensor:
    return torch.from_numpy(np.stack(clouds)).float()


def posed_procedural(breadth: float) -> np.ndarray:
    sheet = procedural_sheet(rng, breadth)
    base, matrix = pose_of(sheet)
    return (scatter(sheet, POINTS, rng)[0] - base) @ matrix


def likeness(kind: str, train: list[RealLeaf], test: list[RealLeaf]) -> list[GeneratedLeaf]:
    judge = leaf_network(LeafEncoder, OWN, "judge", CPU)
    breadths = rng.choice([leaf.skeleton.breadth for leaf in train], COUNT)
    skeletons = [build(breadth, rng) for breadth in breadths]
    plain = grow(leaf_network(Generator, OWN, f"{kind}_plain", CPU), skeletons, rng)
    whole = grow(leaf_network(Generator, SHIPPED, kind, CPU), skeletons, rng)
    sources = {
        "real `train` leaves": [train[index].points for index in rng.permutation(len(train))[:COUNT]],
        "procedural": [posed_procedural(breadth) for breadth in breadths],
        "no distribution losses": [leaf.raw for leaf in plain],
        "whole generator": [leaf.raw for leaf in whole],
        "the same, brought to size": [scatter(leaf.sheet, POINTS, rng)[0] for leaf in whole],
    }
    mean, whitening = whitener(judge(tensor([leaf.points for leaf in train])))
    real = (judge(tensor([leaf.points for leaf in test])) - mean) @ whitening
    for name, clouds in sources.items():
        made = (judge(tensor(clouds)) - mean) @ whitening
        figures = (fid(real, made), cmmd(real, made), *precision_recall(real, made), realism(real, made).median())
        print(f"| {kind} | {name} | " + " | ".join(f"{figure:.2f}" for figure in figures) + " |")
    return whole


def variety(kind: str, breadth: float) -> str:
    """Compare ten leaves on one skeleton, ten times, by Chamfer distance and by their distances to random probes."""
    chamfers, meshes = [], []
    for _ in range(10):
        leaves = grow(leaf_network(Generator, SHIPPED, kind, CPU), [build(breadth, rng)] * 10, rng)
        surfaces = [scatter(leaf.sheet, 4000, rng)[0] for leaf in leaves]
        probes = rng.uniform(np.min(surfaces, axis=(0, 1)), np.max(surfaces, axis=(0, 1)), (300, 3))
        to_mesh = [nearest(surface, probes, 1)[0] for surface in surfaces]
        meshes += [np.abs(first - second).mean() for first, second in combinations(to_mesh, 2)]
        clouds = tensor([leaf.raw for leaf in leaves])
        chamfers += chamfer(clouds, clouds.roll(1, 0)).tolist()
    return ", ".join(
        f"{name} {100 * np.mean(one):.2f} ± {100 * np.std(one):.2f}"
        for name, one in (("Chamfer", chamfers), ("point to mesh", meshes))
    )


def trueness(kind: str, breadth: float) -> str:
    """Measure the points that come out, with the plain geometric fit, against the size that was asked for."""
    leaves = grow(leaf_network(Generator, SHIPPED, kind, CPU), [build(breadth, rng) for _ in range(100)], rng)
    texts = []
    for name, clouds in (
        ("raw", [one.raw for one in leaves]),
        ("finished", [scatter(one.sheet, 2500, rng)[0] for one in leaves]),
    ):
        sizes = [size_of(fit_ribbon(LeafCloud(cloud, np.zeros(3))).placed_sheet)[:2] for cloud in clouds]
        errors = np.abs(np.array(sizes) / [1, breadth] - 1)
        mean, worst = errors.mean(axis=0).round(4), np.quantile(errors, 0.95, axis=0).round(4)
        texts.append(f"{name} mean {mean} and 95th percentile {worst}")
    return "; ".join(texts)


def draw(rows: dict[str, list[np.ndarray]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 1.1 * len(rows)), layout="constrained")
    for (name, clouds), row in zip(rows.items(), figure.subplots(len(rows), 8, sharex=True), strict=True):
        row[0].set_title(name, loc="left", fontsize=9)
        for cloud, axes in zip(clouds, row, strict=False):
            axes.scatter(cloud[:, 0], cloud[:, 1], c=cloud[:, 2], s=2.5, lw=0, cmap="summer")
            axes.set_aspect("equal")
            axes.axis("off")
    figure.savefig(path, dpi=80)


def main() -> None:
    splits, pictured = [extract_all(real_leaves(split), rng) for split in ("train", "test")], {}
    print("| leaves | source | FID | CMMD | precision | recall | realism |\n" + "| --- " * 7 + "|")
    for kind in KINDS:
        train, test = ([leaf for leaf in split if kind_of(leaf.skeleton.breadth) == kind] for split in splits)
        made = likeness(kind, train, test)
        pictured[f"real, {kind}"] = [leaf.points for leaf in train[:: len(train) // 8]]
        pictured[f"generated, {kind}"] = [scatter(leaf.sheet, POINTS, rng)[0] for leaf in made[:8]]
    for kind, breadth in zip(KINDS, (0.12, 0.5), strict=True):
        print(f"{kind}, variety in mm on a leaf of 100 mm: {variety(kind, breadth)}")
        print(f"{kind}, error of length and width: {trueness(kind, breadth)}")
    if sys.argv[1:]:
        draw(pictured, sys.argv[1])


if __name__ == "__main__":
    main()
