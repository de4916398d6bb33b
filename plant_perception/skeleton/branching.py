"""Splits a skeleton into botanical axes: the main stem, and the branches, petioles and leaves that leave it."""

from dataclasses import dataclass

import numpy as np

from plant_perception.geometry.polylines import unit
from plant_perception.model import STEM, Skeleton
from plant_perception.skeleton.tree import children_of, edge_lengths, sum_to_tips

LOOK = 5  # nodes over which a direction is taken
PETIOLE_TURN = np.cos(np.radians(25))  # a last stalk that turns more than this is not the main stem


@dataclass(frozen=True)
class Axis:
    nodes: list[int]  # from base to tip; a side axis starts at the first node off its parent
    parent: int  # the axis that it leaves; -1 for the main stem


def split_axes(skeleton: Skeleton) -> list[Axis]:
    """Return the main stem, then the other axes, each after its parent and in their order along it."""
    nodes, parents = skeleton.nodes, skeleton.parents
    children, is_stem = children_of(parents), (skeleton.organs == STEM).tolist()
    carried = sum_to_tips(edge_lengths(nodes, parents), parents).tolist()

    def ahead(node: int, steps: int) -> int:
        while steps and children[node]:
            node, steps = max(children[node], key=carried.__getitem__), steps - 1
        return node

    def straightness(node: int, child: int) -> float:
        behind = node
        for _ in range(LOOK):
            behind = max(parents[behind], 0)
        incoming = nodes[node] - nodes[behind] if node else np.array([0, 0, 1.0])
        return float(unit(incoming) @ unit(nodes[ahead(child, LOOK)] - nodes[node]))

    def is_petiole(node: int, child: int) -> bool:
        end = child
        while is_stem[end] and len(children[end]) == 1:
            end = children[end][0]
        return not is_stem[end] and straightness(node, child) < PETIOLE_TURN

    def heir(node: int, main: bool) -> int | None:
        """Return the child that carries the axis on: a stem before a leaf, and the straightest and strongest."""
        options = [child for child in children[node] if is_stem[child]]
        if not main:
            options = options or children[node]
        elif len(children[node]) > 1:
            options = [child for child in options if not is_petiole(node, child)]
        if len(options) < 2:
            return options[0] if options else None
        return max(options, key=lambda child: straightness(node, child) + 0.25 * np.log(carried[child] + 1e-9))

    axes = [Axis([0], -1)]
    for index, axis in enumerate(axes):
        for node in axis.nodes:
            onward = heir(node, main=index == 0)
            if onward is not None:
                axis.nodes.append(onward)
            axes.extend(Axis([child], index) for child in children[node] if child != onward)
    return axes
