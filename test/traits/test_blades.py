"""Blades with sizes known in closed form, which share nothing with the leaves that the default is trained on."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.mapping.voxel_map import VoxelMap
from plant_perception.networks.weights import save_weights
from plant_perception.traits import edges
from plant_perception.traits.blades import measure_blades, model_name
from plant_perception.traits.leaf import LeafCloud, split_leaves
from plant_perception.traits.models import SHIPPED

ESTIMATORS = ["learned", "geodesic", "polynomial", "template"]
LENGTH = 0.12


def ellipse(width=0.04, bend=1.2, count=1500, noise=0.0002, seen=lambda x, y: x > -1, seed=0):
    """An ellipse rolled onto a cylinder, which keeps its size. `seen` picks by shares of its length and width."""
    rng = np.random.default_rng(seed)
    radii, angles = np.sqrt(rng.random(count)) / 2, rng.uniform(0, 2 * np.pi, count)
    x, y = 0.5 + radii * np.cos(angles), radii * np.sin(angles)
    points = np.column_stack([np.sin(bend * x) * LENGTH / bend, y * width, (np.cos(bend * x) - 1) * LENGTH / bend])
    points = (points + rng.normal(0, noise, points.shape))[seen(x, y)].astype(np.float32)
    leaf = LeafCloud(points, points[np.linalg.norm(points, axis=1).argmin()], np.zeros(3))
    return leaf, np.array([LENGTH, width, np.pi / 4 * LENGTH * width])


def measure(leaf, **settings):
    return measure_blades([leaf], Settings(device="cpu", **settings))[0]


def size(blade):
    return np.array([blade.length_m, blade.width_m, blade.area_m2])


def deviations(blade):
    return np.array([blade.length_sd_m, blade.width_sd_m, blade.area_sd_m2])


@pytest.mark.parametrize(("width", "bend"), [(0.012, 3.0), (0.04, 1.2), (0.11, 0.6)])
def test_a_whole_blade_is_measured_along_its_surface(width, bend):
    leaf, truth = ellipse(width, bend)
    blade = measure(leaf)
    assert size(blade) == pytest.approx(truth, rel=0.03)
    assert blade.completeness > 0.95
    assert blade.flags == ()
    tip = np.array([np.sin(bend), 0, np.cos(bend) - 1]) * LENGTH / bend
    assert np.linalg.norm(blade.midrib[[0, -1]] - [np.zeros(3), tip], axis=1).max() < 0.1 * LENGTH


@pytest.mark.parametrize("estimator", ESTIMATORS[1:])
def test_the_classical_estimators_measure_a_whole_blade(estimator):
    leaf, truth = ellipse()
    blade = measure(leaf, estimator=estimator)
    assert blade.length_m == pytest.approx(truth[0], rel=0.06)
    assert size(blade) == pytest.approx(truth, rel=0.15)
    assert (np.abs(size(blade) - truth) < 2 * deviations(blade)).all()


@pytest.mark.parametrize(
    "seen",
    [
        lambda x, y: x < 0.7,
        lambda x, y: x > 0.3,
        lambda x, y: np.abs(x - 0.5) > 0.17,
        lambda x, y: np.hypot(2 * (x - 0.5), y - 0.4) > 0.5,
    ],
    ids=["tip", "base", "middle", "bite"],
)
def test_a_partly_hidden_blade_gets_its_whole_size_and_a_wider_interval(seen):
    whole, truth = ellipse()
    part, _ = ellipse(seen=seen)
    blade = measure(part)
    assert size(blade) == pytest.approx(truth, rel=0.12)
    assert (np.abs(size(blade) - truth) < 3 * deviations(blade)).all()
    assert blade.area_sd_m2 > 1.5 * measure(whole).area_sd_m2
    assert blade.completeness == pytest.approx(len(part.points) / len(whole.points), abs=0.1)


def test_a_thick_shell_counts_as_one_side():
    leaf, truth = ellipse(count=8000, noise=0)
    around = np.random.default_rng(0).uniform(leaf.points.min(0) - 0.005, leaf.points.max(0) + 0.005, (60_000, 3))
    skin = around[np.abs(KDTree(leaf.points).query(around)[0] - 0.003) < 0.0005]
    assert size(measure(replace(leaf, points=skin))) == pytest.approx(truth, rel=0.1)


def in_a_map(blur, voxel_size=0.004, **settings):
    """Measure a blade whose points were blurred by a third of a voxel and fused by the mapper."""
    (leaf, truth), voxels = ellipse(width=0.03, count=20_000, noise=voxel_size / 3), VoxelMap(voxel_size, np.zeros(3))
    voxels.add(leaf.points.T.astype(np.float32, order="C"), np.ones(len(leaf.points), bool), np.eye(4), 0)
    means = voxels.surface(np.ones(len(voxels), bool)).points.astype(np.float32)
    fused = replace(leaf, points=means)
    blade, _ = measure_blades(
        [fused, LeafCloud(means[:1], means[0])], Settings(device="cpu", **settings), voxel_size, blur
    )
    return blade, truth


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_blade_in_a_map_gets_its_width_to_a_voxel_and_the_intervals_hold(estimator):
    blade, truth = in_a_map(0.0013, estimator=estimator)
    assert blade.width_m == pytest.approx(truth[1], abs=0.004)
    assert (np.abs(size(blade) - truth) < 2 * deviations(blade)).all()


@pytest.mark.parametrize("estimator", ["learned", "geodesic"])
def test_more_blur_gives_wider_intervals(estimator):
    blades = [in_a_map(blur, estimator=estimator)[0] for blur in (0.0005, 0.0015, 0.003)]
    assert (np.diff([deviations(blade) / size(blade) for blade in blades], axis=0) > 0).all()


@pytest.mark.parametrize("limits", [(1.0, 1.0), (10.0, 0.12)], ids=["to the voxel", "to the width"])
def test_past_the_blur_that_was_learned_sizes_are_empty_and_flagged(tmp_path, monkeypatch, limits):
    network = edges.EdgeCorrector()
    network.most_blur = torch.tensor(limits)
    monkeypatch.setattr(edges, "WEIGHTS", tmp_path / "edges.safetensors")
    save_weights(network, edges.WEIGHTS)
    sharp, blurred = (in_a_map(blur)[0] for blur in (0.003, 0.006))
    assert sharp.area_m2 > 0
    assert "blurred" not in sharp.flags
    assert (blurred.length_m, blurred.width_m, blurred.area_m2, blurred.area_sd_m2) == (None,) * 4
    assert "blurred" in blurred.flags
    assert np.array_equal(blurred.midrib, sharp.midrib)


def test_stray_points_and_a_scrap_of_a_neighbour_are_ignored():
    (leaf, truth), rng = ellipse(), np.random.default_rng(0)
    strays = np.vstack([rng.uniform(-0.1, 0.2, (15, 3)), rng.normal([0.05, 0, 0.06], 0.003, (60, 3)), [[30, 0, 0]]])
    assert size(measure(replace(leaf, points=np.vstack([strays, leaf.points])))) == pytest.approx(truth, rel=0.04)


@pytest.mark.parametrize(("count", "tolerance"), [(10, 0.6), (100, 0.1), (1_000_000, 0.03)])
def test_any_number_of_points_will_do(count, tolerance):
    leaf, truth = ellipse(count=count)
    blade = measure(leaf)
    assert size(blade) == pytest.approx(truth, rel=tolerance)
    assert ("sparse" in blade.flags) == (count == 10)


@pytest.mark.parametrize("scale", [0.01, 30])
def test_pose_and_scale_do_not_matter(scale):
    leaf, truth = ellipse()
    turn = Rotation.from_rotvec([0.4, 2.0, -1.1]).as_matrix()
    moved = LeafCloud(*((one + 0.5) @ turn * scale for one in (leaf.points, leaf.attachment, leaf.stem)))
    assert size(measure(moved)) == pytest.approx(truth * [scale, scale, scale**2], rel=0.03)


def test_flags_mark_the_mostly_hidden_and_what_is_no_leaf():
    assert "hidden" in measure(ellipse(seen=lambda x, y: np.abs(x - 0.5) > 0.27)[0]).flags
    lump = np.random.default_rng(0).uniform(0, 0.03, (1500, 3))
    assert "unfamiliar" in measure(LeafCloud(lump, lump[0])).flags


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_no_points_however_odd_raise_or_spoil_the_batch(estimator):
    rng = np.random.default_rng(0)
    clouds = [
        np.empty((0, 3)),
        np.ones((1, 3)),
        np.ones((50, 3)),
        np.outer(np.arange(50), [1, 2, 3]),
        np.full((9, 3), np.nan),
    ]
    for count in rng.integers(8, 80, 40):  # lumps, slivers, and a few places many times over
        cloud = rng.normal(size=(count, 3)) * 10 ** rng.uniform(-4, 1, 3)
        clouds.append(cloud[rng.integers(rng.integers(2, count), size=count)])
    good = ellipse()[0]
    leaves = [LeafCloud(cloud.astype(np.float32), np.zeros(3)) for cloud in clouds]
    *blades, last = measure_blades([*leaves, good], Settings(estimator=estimator, device="cpu"))
    assert all(blade.length_m is None and blade.flags for blade in blades[:5])
    assert all(np.isfinite(blade.midrib).all() for blade in blades)
    assert all((size(blade) > 0).all() and np.isfinite(deviations(blade)).all() for blade in blades if blade.length_m)
    assert size(last) == pytest.approx(size(measure(good, estimator=estimator)), rel=1e-5)


def test_a_plant_is_split_into_leaves_that_know_the_nearest_stem_point():
    points = np.array([[9, 9, 9], [0, 0, 0], [0, 0, 1], [1, 0, 1], [2, 0, 1], [0, 1, 0]], np.float32)
    first, second = split_leaves(points, np.array([-1, 0, 0, 2, 2, 1]), [points[5], points[3]])
    assert (first.points.tolist(), first.stem.tolist()) == ([[0, 1, 0]], [0, 0, 0])
    assert (second.points.tolist(), second.stem.tolist()) == ([[1, 0, 1], [2, 0, 1]], [0, 0, 1])
    assert split_leaves(points[3:5], np.ones(2, int), [points[3]])[0].stem is None


@pytest.mark.parametrize(("estimator", "name"), [("learned", "corrector.safetensors"), ("geodesic", "geodesic.json")])
def test_a_model_is_named_by_its_content_and_refused_when_damaged(tmp_path, estimator, name):
    settings = Settings(estimator=estimator, leaf_model=str(tmp_path / "beets"))
    with pytest.raises(InputError, match="beets is no leaf model"):
        model_name(settings)
    path = shutil.copytree(SHIPPED, tmp_path / "beets") / name
    assert model_name(settings) == model_name(Settings(estimator=estimator)).replace("shipped", "beets")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=name):
        model_name(settings)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_agrees_with_the_cpu():
    leaf = ellipse(seen=lambda x, y: x < 0.7)[0]
    assert size(measure_blades([leaf], Settings(device="cuda"))[0]) == pytest.approx(size(measure(leaf)), rel=1e-4)
