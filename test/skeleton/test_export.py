import networkx as nx
import numpy as np
import pytest

from plant_perception.config import Settings
from plant_perception.measuring import measure
from plant_perception.model import Cloud, Identity, Link, Stretch
from plant_perception.skeleton.export import write_graphml, write_mtg
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, spacing_for


@pytest.fixture(scope="module")
def plant():
    shoot = SPECIES["tomato"](0, 16)
    scan = from_shoot(shoot, spacing_for(shoot, 4000))
    cloud = Cloud(scan.points + np.array([500_000, 5_000_000, 40]), scan.organs)
    return measure(Stretch(cloud), Settings(single_plant=True, organs="organ")).plants[0]


def test_graphml_holds_the_tree_in_the_sites_frame_with_the_seasons_ids(plant, tmp_path):
    leaves, branches = (tuple(Link(100 + i, 1) for i in range(len(part))) for part in (plant.leaves, plant.forks))
    write_graphml(tmp_path / "plant.graphml", plant, Identity(Link(7, 1), leaves, branches, np.eye(4)))
    graph, skeleton = nx.read_graphml(tmp_path / "plant.graphml", node_type=int), plant.skeleton
    assert graph.graph["plant_id"] == 7
    assert set(graph.edges) == {(parent, node) for node, parent in enumerate(skeleton.parents) if node}
    nodes = [graph.nodes[node] for node in range(len(graph))]
    assert np.allclose([[node[axis] for axis in "xyz"] for node in nodes] - plant.base, skeleton.nodes, atol=1e-6)
    assert [node["leaf_id"] for node in nodes] == [organ and 99 + organ for organ in skeleton.organs]
    assert [nodes[fork.tip]["branch_id"] for fork in plant.forks] == [link.id for link in branches]


def test_mtg_columns_and_relations_give_the_tree_back(plant, tmp_path):
    write_mtg(tmp_path / "plant.mtg", plant)
    header, *rows = (line.split("\t") for line in (tmp_path / "plant.mtg").read_text().split("MTG:\n")[1].splitlines())
    latest, parents, places = {-1: -1}, {}, {}
    for row in rows:
        column, code = next((column, code) for column, code in enumerate(row) if code)
        if code[:3] in ("^/N", "^<N"):
            node = int(code[3:])
            parents[node], latest[column] = latest[column - (code[1] == "/")], node
            places[node] = [float(row[header.index(name)]) for name in ("XX", "YY", "ZZ")]
    assert parents == dict(enumerate(plant.skeleton.parents))
    assert np.allclose([places[node] for node in sorted(places)] - plant.base, plant.skeleton.nodes, atol=1e-5)
    assert sum("+A" in "".join(row) for row in rows) == len(plant.forks)
