from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.spatial.transform import Rotation

from plant_perception.errors import InputError
from plant_perception.io.treeio import read_tree
from plant_perception.model import Skeleton
from plant_perception.realism.chains import base_radii, da_vinci_radii
from plant_perception.realism.features import (
    STATISTICS,
    feature_names,
    features_of,
    raw_features,
    shape_features,
    summarise,
)
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.votes import random_tree


def skeleton(nodes, parents, radii, organs=0):
    radii, organs = (np.broadcast_to(values, len(parents)) for values in (radii, organs))
    return Skeleton(np.array(nodes, float), np.array(parents), radii.astype(float), organs)


def named(tree):
    return dict(zip(feature_names(), features_of(tree), strict=True))


def sin(degrees):
    return np.sin(np.radians(degrees))


def cos(degrees):
    return np.cos(np.radians(degrees))


# A trunk of 2 m that forks into 2 m at 15 degrees from the vertical, and 1 m at 60 degrees on the other side.
FORK = skeleton(
    [[0, 0, 0], [0, 0, 2], [2 * sin(15), 0, 2 + 2 * cos(15)], [-sin(60), 0, 2 + cos(60)]],
    [-1, 0, 1, 1],
    [0.2, 0.2, 0.1, 0.05],
)


def test_a_fork_has_its_closed_form_features():
    local, whole = raw_features(FORK)
    volumes = np.pi * np.array([0.08, 0.02, 0.0025])
    expected = {
        "segment_width_m": np.repeat([0.4, 0.2, 0.1], [16, 16, 8]),
        "segment_volume_m3": np.repeat(volumes / [16, 16, 8], [16, 16, 8]),
        "chain_segments": [16, 16, 8],
        "chain_depth": [0, 1, 1],
        "chain_length_m": [2, 2, 1],
        "chain_total_length_m": [2, 2, 1],
        "chain_straightness": [1, 1, 1],
        "chain_internodes": [1, 1, 0.5],
        "chain_deformation_deg": [0, 0, 0],
        "chain_slope_deg": [90, 75, 30],
        "chain_least_width_m": [0.4, 0.2, 0.1],
        "chain_greatest_width_m": [0.4, 0.2, 0.1],
        "chain_tapering": [0, 0, 0],
        "tropism_bend_deg": [0, 0, 0],
        "tropism_horizontal": [0, sin(15), sin(60)],
        "tropism_outward": [0, 0, 0],
        "chain_start_slope_deg": [90, 75, 30],
        "chain_end_height_m": FORK.nodes[1:, 2],
        "chain_start_offset_m": [0, 0, 0],
        "chain_advance_m": [0, 2 * sin(15), sin(60)],
        "chain_blade_share": [0, 0, 0],
        "chain_gap_m": [0, 0, 0],
        "sibling_angle_deg": [75],
        "sibling_total_angle_deg": [75],
        "parent_length_ratio": [1, 0.5],
        "parent_angle_sum_deg": [0, 0],
        "continuation_deg": [15, 60],
        "preservation_deg": [15, 60],
        **{f"least_{name}_deg": [15] for name in ("continuation", "preservation", "fork_angle", "fork_total_angle")},
        **{f"greatest_{name}_deg": [60] for name in ("continuation", "preservation")},
        **{f"greatest_{name}_deg": [75] for name in ("fork_angle", "fork_total_angle")},
        "asymmetry_tips": [0],
        "asymmetry_length": [1 / 3],
        "asymmetry_volume": [7 / 9],
        "branching_monopodial": [1 / 3],
        "branching_monochasial": [1 / 6],
        "branching_dichasial": [1 / 2],
        "ramification_continuous": [1],
        "ramification_rhythmic": [0],
        "ramification_diffuse": [0],
    }
    assert local.keys() == expected.keys()
    for name, values in expected.items():
        assert local[name] == approx(values, abs=1e-9), name
    expected = {
        "internode_length_m.mean": 2,
        "internode_length_m.variance": 0,
        "trunk_length_m": 2,
        "tip_count": 2,
        "age": 2,
        "imprint_volume_m3": volumes.sum(),
        "imprint_width_m.at0": 0.4,
        "height_m": 2 + 2 * cos(15),
        "longest_path_m": 4,
        "total_length_m": 5,
        "centre_offset_m": abs(2 * sin(15) - sin(60) / 2) / 5,
    }
    assert {name: whole[name] for name in expected} == approx(expected)


def test_a_tapering_quarter_circle():
    angles = np.linspace(0, 90, 3201)
    nodes = np.column_stack([1 - cos(angles), 0 * angles, sin(angles)])
    found = named(skeleton(nodes, np.arange(len(nodes)) - 1, np.linspace(0.02, 0.01, len(nodes))))
    half_step = 90 / 64
    expected = {
        "chain_length_m.mean": 2**0.5,
        "chain_total_length_m.mean": np.pi / 2,
        "chain_straightness.mean": 2**1.5 / np.pi,
        "chain_deformation_deg.mean": 90 - 2 * half_step,
        "chain_slope_deg.mean": 45,
        "chain_tapering.mean": 0.5,
        "tropism_bend_deg.mean": 2 * half_step - 90,
        "tropism_horizontal.mean": 2 / np.pi,
        "tropism_outward.mean": cos(half_step) - sin(half_step),
        "imprint_volume_m3": np.pi**2 / 6 * 7e-4,
        "centre_height_m": 2 / np.pi,
    }
    assert {name: found[name] for name in expected} == approx(expected, rel=2e-3)
    assert np.isnan(found["sibling_angle_deg.mean"])


def test_angles_at_a_fork_differ_from_those_of_whole_chains():
    # One limb goes straight on and then level; the other goes level the other way.
    nodes = [[0, 0, 0], [0, 0, 1], [0, 0, 2], [1, 0, 2], [-1, 0, 1]]
    local, _ = raw_features(skeleton(nodes, [-1, 0, 1, 2, 1], 0.1))
    assert [*local["sibling_angle_deg"], *local["sibling_total_angle_deg"]] == approx([90, 135])
    assert [*local["continuation_deg"], *local["preservation_deg"]] == approx([0, 90, 45, 90])
    assert local["parent_angle_sum_deg"] == approx([90, 0], abs=1e-6)


def test_whorls_and_uneven_internodes():
    nodes = [[0, 0, 0], [0, 0, 1], [1, 0, 1], [-1, 0, 1], [0, 0, 3], [1, 0, 3], [0, 0, 7]]
    local, whole = raw_features(skeleton(nodes, [-1, 0, 1, 1, 1, 4, 4], 0.1))
    assert sorted(local["sibling_angle_deg"]) == approx([90, 90, 90, 180])
    assert local["ramification_rhythmic"] == approx([1, 0])
    assert local["ramification_diffuse"] == approx([0, 0.5])
    assert local["asymmetry_tips"] == approx([1 / 3, 0])
    assert (whole["internode_length_m.variance"], whole["age"]) == approx((0.25, 2 + 1 / 1.5))


def test_a_loose_leaf_has_a_gap():
    nodes = [[0, 0, 0], [0, 0, 1], [1, 0, 1], [3, 0, 1]]
    found = named(skeleton(nodes, [-1, 0, 1, 2], [0.1, 0.1, 0, 0.3], [0, 0, 1, 1]))
    assert (found["chain_gap_m.max"], found["blade_share"]) == approx((1, 0.75))


def test_summaries_leave_out_unknowns():
    values = np.random.default_rng(0).uniform(1, 2, 17)
    full, empty = summarise([np.append(values, [np.nan, np.inf]), np.empty(0)])
    quantiles = np.quantile(values, [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])
    assert full == approx([*quantiles, values.mean(), values.var(), values.min() / values.max()])
    assert len(full) == len(STATISTICS)
    assert np.isnan(empty).all()


def refined(tree, rng):
    """Put a new node at a random place on every edge."""
    count, parents = len(tree.nodes), np.maximum(tree.parents, 0)
    shares = rng.uniform(0.1, 0.9, count)
    nodes = tree.nodes[parents] + shares[:, None] * (tree.nodes - tree.nodes[parents])
    near = base_radii(tree, tree.radii)
    return Skeleton(
        np.stack([nodes, tree.nodes], axis=1).reshape(-1, 3)[1:],
        np.column_stack([2 * parents, 2 * np.arange(count) - 1]).ravel()[1:],
        np.column_stack([near + shares * (tree.radii - near), tree.radii]).ravel()[1:],
        np.repeat(tree.organs, 2)[1:],
    )


@pytest.mark.parametrize("kind", [*range(4), "maize", "tomato", "leafless"])
def test_features_ignore_turns_sampling_and_for_shapes_size(kind):
    rng = np.random.default_rng(len(str(kind)))
    tree = SPECIES[kind](1, 30).skeleton() if kind in SPECIES else random_tree(np.random.default_rng(kind))
    tree = replace(tree, nodes=tree.nodes.astype(float))
    turned = replace(tree, nodes=Rotation.from_euler("z", rng.uniform(0, 6)).apply(tree.nodes))
    larger = replace(tree, nodes=40 * tree.nodes, radii=40 * tree.radii)
    expected = approx(named(tree), rel=1e-5, abs=1e-7, nan_ok=True)
    assert named(turned) == expected
    assert named(refined(refined(tree, rng), rng)) == expected
    assert shape_features(larger) == approx(shape_features(tree), rel=1e-5, abs=1e-7, nan_ok=True)


def test_missing_radii_follow_da_vinci():
    def filled(radii):
        return da_vinci_radii(replace(FORK, radii=np.array(radii, float)))

    nan = np.nan
    assert filled([1, nan, nan, nan]) == approx([1, 1, 0.5**0.5, 0.5**0.5])
    assert filled([nan, nan, 3, 4]) == approx([5, 5, 3, 4])
    assert filled([0, 0, 0, 0]) == approx(0.06 * np.array([1, 1, 0.5**0.5, 0.5**0.5]))


def test_the_published_tree_agrees_with_the_statistics_in_its_own_header(shared):
    found = named(read_tree(shared / "scans/as_published/generated.tree"))
    expected = {
        "tip_count": 359,
        "trunk_length_m": 1.8357,
        "height_m": 11.8532,
        "chain_total_length_m.mean": 0.7638,
        "parent_length_ratio.mean": 2.924,
        "chain_depth.mean": 24.55,
        "sibling_angle_deg.mean": np.degrees(0.6197),
    }
    assert {name: found[name] for name in expected} == approx(expected, rel=3e-3)


def test_treeio_brackets_axes_and_missing_radii(tmp_path):
    (path := tmp_path / "a.tree").write_bytes(b"head\r\n#####\r\n(1,0,0,0.2)(1,2,0,0)[(1,3,1)] (2,3,0,1e-1)\r\n")
    tree = read_tree(path)
    assert tree.nodes.tolist() == [[0, 0, 0], [0, 0, 2], [0, -1, 3], [1, 0, 3]]
    assert tree.parents.tolist() == [-1, 0, 1, 1]
    assert tree.radii == approx([0.2, np.nan, np.nan, 0.1], nan_ok=True)


@pytest.mark.parametrize("body", ["", "(0,0,0)[(0,1,0)", "(0,0,0)]", "(0,0,0)(0,1", "(0,0)", "(0,nan,0)", "(a,b,c)"])
def test_a_damaged_tree_file_is_named(tmp_path, body):
    (path := tmp_path / "bad.tree").write_text("#####\n" + body)
    with pytest.raises(InputError, match=r"bad\.tree: this is not a whole"):
        read_tree(path)
