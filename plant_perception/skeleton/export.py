"""Skeletons as GraphML, and as OpenAlea's multiscale tree graphs (MTG). Coordinates are the site's, in metres."""

from pathlib import Path

import networkx as nx

from plant_perception.model import NEW, STEM, Identity, Plant
from plant_perception.skeleton.branching import split_axes

MTG_HEADER = """CODE:\tFORM-A

CLASSES:
SYMBOL\tSCALE\tDECOMPOSITION\tINDEXATION\tDEFINITION
$\t0\tFREE\tFREE\tIMPLICIT
P\t1\tFREE\tFREE\tEXPLICIT
A\t2\tFREE\tFREE\tEXPLICIT
N\t3\tFREE\tFREE\tEXPLICIT

DESCRIPTION:
LEFT\tRIGHT\tRELTYPE\tMAX
A\tA\t+\t?
N\tN\t<\t1
N\tN\t+\t?

FEATURES:
NAME\tTYPE
XX\tREAL
YY\tREAL
ZZ\tREAL
radius\tREAL
leaf_id\tINT
branch_id\tINT

MTG:
"""


def to_networkx(plant: Plant, identity: Identity | None = None) -> nx.DiGraph:
    """Return the tree with edges from parent to child. Without an identity, leaves and branches go by number."""
    skeleton = plant.skeleton
    leaf_ids = [link.id for link in identity.leaves] if identity else range(1, len(plant.leaves) + 1)
    branch_ids = [link.id for link in identity.branches] if identity else range(1, len(plant.forks) + 1)
    starts = dict(zip((fork.node for fork in plant.forks), branch_ids, strict=True))
    graph = nx.DiGraph(plant_id=identity.plant.id if identity else NEW)
    columns = (plant.base + skeleton.nodes, skeleton.parents, skeleton.radii, skeleton.organs)
    for node, ((x, y, z), parent, radius, organ) in enumerate(zip(*(c.tolist() for c in columns), strict=True)):
        leaf_id = 0 if organ == STEM else leaf_ids[organ - 1]
        branch_id = starts.get(node, graph.nodes[parent]["branch_id"] if node else 0)
        graph.add_node(node, x=x, y=y, z=z, radius=radius, leaf_id=leaf_id, branch_id=branch_id)
        if node:
            graph.add_edge(parent, node)
    return graph


def write_graphml(path: Path, plant: Plant, identity: Identity | None = None) -> None:
    nx.write_graphml(to_networkx(plant, identity), path)


def write_mtg(path: Path, plant: Plant, identity: Identity | None = None) -> None:
    """Write three scales: the plant (P), its axes (A) and their nodes (N)."""
    graph, axes = to_networkx(plant, identity), split_axes(plant.skeleton)
    borne: dict[int, list[int]] = {}
    orders = [0]
    for index, axis in enumerate(axes[1:], 1):
        borne.setdefault(int(plant.skeleton.parents[axis.nodes[0]]), []).append(index)
        orders.append(orders[axis.parent] + 1)
    width = max(orders) + 1  # each order of branching has a column of its own
    lines = ["ENTITY-CODE" + "\t" * width + "XX\tYY\tZZ\tradius\tleaf_id\tbranch_id", f"/P{graph.graph['plant_id']}"]

    def write_axis(index: int) -> None:
        indent, padding = "\t" * orders[index], "\t" * (width - orders[index])
        lines.append(f"{indent}{'+' if index else '^/'}A{index}")
        for node in axes[index].nodes:
            cells = "{x:.6f}\t{y:.6f}\t{z:.6f}\t{radius:.6f}\t{leaf_id}\t{branch_id}".format(**graph.nodes[node])
            lines.append(f"{indent}^{'/' if node == axes[index].nodes[0] else '<'}N{node}{padding}{cells}")
            for side in borne.get(node, ()):
                write_axis(side)

    write_axis(0)
    Path(path).write_text(MTG_HEADER + "\n".join(lines) + "\n", encoding="ascii")
