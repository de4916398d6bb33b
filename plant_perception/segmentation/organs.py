"""Stems and leaves of single plants."""

from collections.abc import Sequence

import numpy as np
import torch

from plant_perception.model import NOT_PLANT, STEM
from plant_perception.networks.pyramid import Pyramid
from plant_perception.segmentation.classes import classify
from plant_perception.segmentation.grouping import group
from plant_perception.segmentation.labels import absorb, renumbered, spread
from plant_perception.segmentation.network import LEAF_CLASS, NEAR, OTHER, Network, Opinion
from plant_perception.segmentation.views import PLANT_POINTS, View, plant_view

# Voxels of a leaf that stands free, and of one that clings to others; doubtful ones count less.
LEAST_EVIDENCE = (5, 16)
SAME_LEAF = 0.55  # affinity
CLASS_BIAS = torch.tensor([0, 0.4, 0])  # gives back to the stem what the extra weight of small leaves took in training
LEAF_VOXELS = 330  # wanted for the average leaf
MOST_VOXELS = 12_000
PUZZLED = 0.8  # mean chance of the classes; on a familiar plant it is about 0.98
SECOND_LOOK = 1.3  # the gain in voxels for which a plant is looked at again


def find_organs(plants: Sequence[np.ndarray], network: Network, is_crop: bool = False) -> list[np.ndarray]:
    """Return the organ number of each point of each plant: NOT_PLANT, STEM, or a leaf's from 1.

    A plant gets a second, closer look if it has many leaves, or if its pot took up much of the first.
    One that puzzles the network, such as a hollow mesh, is looked at from farther away.
    `is_crop` says that the plants have been parted from their pots already.
    """
    views = [plant_view(points) for points in plants]
    organs, puzzling = [], set()
    for index, look in enumerate(zip(views, network.consult(views), strict=True)):
        if _certainty(look, is_crop) < PUZZLED:
            farther = [plant_view(plants[index], PLANT_POINTS // factor) for factor in (2, 4)]
            look = max(
                [look, *zip(farther, network.consult(farther), strict=True)], key=lambda one: _certainty(one, is_crop)
            )
            puzzling.add(index)
        organs.append(_label(plants[index], look[0], *look[1]))
    again = {}
    for index, (points, view, found) in enumerate(zip(plants, views, organs, strict=True)):
        on_plant = np.bincount(view.voxels, found >= STEM) > 0
        wanted = int(np.clip(found.max() * LEAF_VOXELS, PLANT_POINTS, MOST_VOXELS))
        gain = min(wanted, 0.8 * (found >= STEM).sum()) / max(on_plant.sum(), 1)
        if gain > SECOND_LOOK and on_plant.sum() > 50 and index not in puzzling:
            members = np.flatnonzero(on_plant[view.voxels])
            again[index] = members, plant_view(points[members], wanted)
    closer = network.consult([view for _, view in again.values()])
    for (index, (members, view)), said in zip(again.items(), closer, strict=True):
        organs[index][members] = _label(plants[index][members], view, *said)
    return [renumbered(found) for found in organs]


def _certainty(look: tuple[View, tuple[Pyramid, Opinion]], is_crop: bool) -> float:
    """Return the mean chance of the voxels' classes, or 0 for a look that finds too little plant."""
    _, (_, opinion) = look
    chances, classes = opinion.classes.softmax(1).max(1)
    return float(chances.mean()) if (classes != OTHER).float().mean() > (0.8 if is_crop else 0.05) else 0.0


def _label(points: np.ndarray, view: View, pyramid: Pyramid, opinion: Opinion) -> np.ndarray:
    chances = (opinion.classes + CLASS_BIAS).softmax(1).numpy()
    trust, classes = np.maximum(2 * chances.max(axis=1) - 1, 0.02), classify(chances, pyramid[0])
    organs = group(pyramid, opinion, classes == LEAF_CLASS, SAME_LEAF)
    crumbs = _crumbs(organs, chances[:, LEAF_CLASS], pyramid[0].neighbours.numpy())
    organs[crumbs] = STEM
    organs = absorb(view.points, np.where(classes == OTHER, NOT_PLANT, organs), crumbs)
    return spread(
        view.local(points), view.voxels, view.points, pyramid[0].neighbours.numpy(), renumbered(organs), trust
    )


def _crumbs(organs: np.ndarray, chances: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Return the voxels of instances that are too small or too doubtful to be leaves."""
    sizes, around = np.maximum(np.bincount(organs), 1), organs[neighbours[:, :NEAR]]
    clinging = np.bincount(organs, ((around > STEM) & (around != organs[:, None])).any(axis=1)) / sizes
    evidence = sizes * np.maximum(2 * np.bincount(organs, chances) / sizes - 1, 0.3) ** 2
    needed = np.interp(clinging, (0, 0.5), LEAST_EVIDENCE) * min(len(organs) / PLANT_POINTS, 1) ** 0.5
    return (organs > STEM) & (evidence < needed)[organs]
