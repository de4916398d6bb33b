"""Splits a skeleton into botanical axes: the main stem, and the branches, petioles and leaves that leave it."""

from dataclasses import dataclass

import numpy as np

from plant_perception.geometry.polylines import unit
from plant_perception.model import STEM, Skeleton
from plant_perception.skeleton.tree import children_of, edge_lengths, path_to, sum_to_tips

LOOK = 8  # nodes over which a direction is taken
UP = np.array([0.0, 0.0, 1.0])
# A stalk that turns further from the main stem's course, and from the vertical, belongs to its leaf or leaflets.
PETIOLE_TURN, RACHIS_TURN = np.cos(np.radians([20, 35]))
MOST_LEAFLETS = 9
STALK_GIRTH = 0.7  # so does one that is this much thinner than the stem


@dataclass(frozen=True)
class Axis:
    nodes: list[int]  # from base to tip; a side axis starts at the first node off its parent
    parent: int  # the axis that it leaves; -1 for the main stem


def split_axes(skeleton: Skeleton) -> list[Axis]:
    """Return the main stem, then the other axes, each after its parent and in their order along it."""
    nodes, parents = skeleton.nodes, skeleton.parents
    children, is_stem = children_of(parents), (skeleton.organs == STEM).tolist()
    carried = sum_to_tips(edge_lengths(nodes, parents), parents).tolist()

    leaf_starts = (skeleton.organs != STEM) & (skeleton.organs[parents] == STEM)
    leaves = sum_to_tips(leaf_starts.astype(int), parents).tolist()
    ends = list(range(len(parents)))  # where the strongest stem from each node ends
    for node in reversed(ends):
        if stems := [child for child in children[node] if is_stem[child]]:
            ends[node] = ends[max(stems, key=carried.__getitem__)]

    is_tip = np.array([is_stem[node] and end == node for node, end in enumerate(ends)])
    tips = sum_to_tips(is_tip.astype(int), parents)
    crowns = np.column_stack([sum_to_tips(axis * is_tip, parents) for axis in nodes.T]) / np.maximum(tips, 1)[:, None]

    def incoming(node: int) -> np.ndarray:
        behind = node
        for _ in range(LOOK):
            behind = max(parents[behind], 0)
        return unit(nodes[node] - nodes[behind]) if node else UP

    def merit(node: int, child: int) -> float:
        ahead = child
        for _ in range(LOOK):
            ahead = max(children[ahead], key=carried.__getitem__, default=ahead)
        course = unit(nodes[[ahead, ends[child]]] - nodes[node]).mean(axis=0)
        return float(course @ incoming(node) + 0.25 * np.log(carried[child] + 1e-9))

    def is_stalk(node: int, child: int) -> bool:
        if not 0 < leaves[child] <= MOST_LEAFLETS or ends[child] == child:
            return False
        course = unit(crowns[child] - nodes[node])  # leaves stand around a stem, but leaflets along their stalk
        simple = leaves[child] == tips[child] == 1
        if max(course @ unit(nodes[node]), course[2]) < (PETIOLE_TURN if simple else RACHIS_TURN):
            return True
        path = path_to(ends[child], parents.tolist())
        below, above = np.split(skeleton.radii[path], [path.index(child)])
        if not simple:  # a stem tapers too, but not so suddenly
            unbranched = next((i for i, on in enumerate(path[len(below) :]) if len(children[on]) > 1), len(above))
            below, above = below[-2 * LOOK :], above[: unbranched + 1]
        return np.median(above) < STALK_GIRTH * np.median(below)

    def heir(node: int, main: bool) -> int | None:
        """Return the child that carries the axis on: a stem before a leaf, and the straightest and strongest."""
        options = [child for child in children[node] if is_stem[child]]
        if not main:
            options = options or children[node]
        elif len(children[node]) > 1:
            options = [child for child in options if not is_stalk(node, child)]
        if len(options) < 2:
            return options[0] if options else None
        return max(options, key=lambda child: merit(node, child))

    axes = [Axis([0], -1)]
    for index, axis in enumerate(axes):
        for node in axis.nodes:
            onward = heir(node, main=index == 0)
            if onward is not None:
                axis.nodes.append(onward)
            axes.extend(Axis([child], index) for child in children[node] if child != onward)
    return axes
