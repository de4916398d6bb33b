import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from plant_perception.geometry.polylines import arc_lengths
from plant_perception.geometry.sheets import midrib_of, scatter, size_of
from plant_perception.synthesis.leaves.generated import generate, generate_sheets
from plant_perception.synthesis.leaves.procedural import procedural_sheet
from plant_perception.synthesis.leaves.scanning import scan
from plant_perception.synthesis.leaves.skeletons import POINTS, build, extract, surround
from plant_perception.traits.leaf import LeafCloud
from plant_perception.traits.learned import estimate_all
from plant_perception.traits.models import SHIPPED
from plant_perception.traits.ribbon import fit_ribbon


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.mark.parametrize("breadth", [0.05, 0.9])
def test_built_skeletons_have_the_requested_arcs(rng, breadth):
    for skeleton in (build(breadth, rng) for _ in range(20)):
        assert [arc_lengths(skeleton.main)[-1], skeleton.breadth] == pytest.approx([1, breadth], rel=0.005)


def test_the_mixture_has_a_gaussian_for_the_blade_and_one_for_the_petiole(rng):
    skeleton = build(0.5, rng, petiole=True)
    points, features, guesses = surround(skeleton, rng)
    on_skeleton, on_petiole = features[:, :2].T > 0
    assert len(points) == POINTS
    assert points[on_skeleton] == pytest.approx(
        np.vstack([skeleton.main, skeleton.lateral, skeleton.petiole]), abs=1e-6
    )
    assert not guesses[on_skeleton].any()
    assert points[on_petiole].mean(axis=0) == pytest.approx(skeleton.petiole.mean(axis=0), abs=0.06)
    assert points[~on_petiole, 0].mean() == pytest.approx(0.47, abs=0.12)


def test_the_three_axes_are_read_from_a_leaf_in_any_pose(rng):
    x, y = rng.uniform([-0.3, -0.25], [1, 0.25], (8000, 2)).T
    inside = (np.hypot(x - 0.5, 2 * y) < 0.5) | ((x < 0.1) & (np.abs(y) < 0.015))
    turn = 0.08 * Rotation.from_rotvec([1, 2, 0.5]).as_matrix()
    skeleton = extract(LeafCloud(np.column_stack([x, y, 0 * x])[inside] @ turn, [-0.3, 0, 0] @ turn), rng).skeleton
    assert skeleton.main[-1] == pytest.approx([1, 0, 0], abs=0.01)
    assert skeleton.lateral[[0, -1], 1] == pytest.approx([-0.25, 0.25], abs=0.03)
    assert arc_lengths(skeleton.petiole)[-1] == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize(("kind", "length", "width"), [("narrow", 0.6, 0.07), ("broad", 0.05, 0.03)])
def test_the_points_of_generated_leaves_have_the_requested_size(rng, kind, length, width):
    sheets = [length * one for one in generate_sheets(SHIPPED, [width / length] * 12, rng, torch.device("cpu"))]
    assert np.array([size_of(sheet)[:2] for sheet in sheets]) / [length, width] == pytest.approx(1, abs=1e-3)
    clouds = [LeafCloud(scatter(sheet, 2500, rng)[0], midrib_of(sheet)[0]) for sheet in sheets]
    measured = np.array([size_of(fit_ribbon(cloud).placed_sheet)[:2] for cloud in clouds])
    assert np.abs(measured / [length, width] - 1).mean(axis=0).max() < 0.02


def test_one_skeleton_gives_different_leaves_and_one_seed_the_same():
    def grown():
        rng = np.random.default_rng(0)
        return [leaf.sheet for leaf in generate(SHIPPED, [build(0.5, rng)] * 2, rng, torch.device("cpu"))]

    first, second = grown()
    assert np.linalg.norm(first - second, axis=2).mean() > 0.01
    assert np.array_equal(grown()[0], first)


@pytest.mark.parametrize("hidden", [False, True])
def test_two_standard_deviations_hold_the_truth_on_fresh_scans(rng, hidden):
    scans = [scan(procedural_sheet(rng), rng, hidden) for _ in range(400)]
    found = estimate_all([one.leaf for one in scans], SHIPPED, "cpu")
    misses = np.array([np.abs(a.size - b.size) / a.deviations for a, b in zip(found, scans, strict=True)])
    assert (misses < 2).mean() == pytest.approx(0.93, abs=0.055)
    assert np.mean([abs(a.completeness - b.completeness) for a, b in zip(found, scans, strict=True)]) < 0.1
