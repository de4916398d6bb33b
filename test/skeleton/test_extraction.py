import numpy as np
import pytest

from plant_perception.config import Settings
from plant_perception.model import STEM, PlantCloud
from plant_perception.skeleton import skeletonize
from plant_perception.skeleton.architecture import describe
from plant_perception.skeleton.tree import root_distances

RADIUS = 0.003
BRANCHES = ((0.15, 35, 0), (0.27, 55, 140), (0.4, 75, 260))  # height, angle and azimuth


def heading(angle, azimuth):
    angle, azimuth = np.radians([angle, azimuth])
    return np.array([np.sin(angle) * np.cos(azimuth), np.sin(angle) * np.sin(azimuth), np.cos(angle)])


def tube(rng, start, way, length, radius=RADIUS):
    count = int(12_000 * length)
    around = np.cross(way, rng.normal(size=(count, 3)))
    around *= radius / np.linalg.norm(around, axis=1, keepdims=True)
    return start + rng.uniform(0, length, (count, 1)) * way + around + rng.normal(0, 0.0003, (count, 3))


def blade(rng, start, way, length, width):
    along, across = rng.uniform([[0], [-1]], 1, (2, 1500))
    side = np.cross(way, [0, 0, 1]) / np.hypot(*way[:2])
    return start + np.outer(along * length, way) + np.outer(across * np.sin(np.pi * along) * width / 2, side)


def plant_of(stems, leaves=()):
    parts = [np.vstack(stems), *leaves]
    organs = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return PlantCloud(np.zeros(3), np.vstack(parts).astype(np.float32), organs)


def bare_stems(rng):
    sides = [tube(rng, [0, 0, height], heading(angle, azimuth), 0.12) for height, angle, azimuth in BRANCHES]
    return np.vstack([tube(rng, np.zeros(3), heading(0, 0), 0.55), *sides])


def analysed(plant, method="axes"):
    skeleton = skeletonize(plant, Settings(skeleton_method=method))
    return skeleton, describe(plant, skeleton)


@pytest.mark.parametrize("scale", [0.1, 1, 20])
def test_forks_of_a_bare_plant_at_any_scale(scale):
    skeleton, architecture = analysed(plant_of([scale * bare_stems(np.random.default_rng(0))]))
    heights, angles, _ = np.transpose(BRANCHES)
    forks = architecture.forks
    assert [fork.angle_deg for fork in forks] == pytest.approx(angles, abs=4)
    assert [fork.length_m / scale for fork in forks] == pytest.approx([0.12] * 3, abs=0.01)
    assert [fork.internode_m / scale for fork in forks] == pytest.approx(np.diff(heights, prepend=0), abs=0.01)
    crotches = heights + RADIUS / np.tan(np.radians(angles / 2))
    assert [fork.crotch[2] / scale for fork in forks] == pytest.approx(crotches, abs=0.006)
    assert architecture.stem_length_m / scale == pytest.approx(0.55, rel=0.02)
    assert np.median(skeleton.radii) / scale == pytest.approx(RADIUS, rel=0.15)


@pytest.mark.parametrize("radius", [0.002, 0.015])
def test_the_skeleton_runs_through_the_middle_of_thin_and_thick_stems(radius):
    skeleton, architecture = analysed(plant_of([tube(np.random.default_rng(1), 0, heading(0, 0), 0.3, radius)]))
    assert not architecture.forks
    assert np.median(np.hypot(*skeleton.nodes[:, :2].T)) < 0.2 * radius
    assert np.median(skeleton.radii) == pytest.approx(radius, rel=0.15)


def test_gaps_are_crossed_and_strays_and_bumps_make_no_spurs():
    rng = np.random.default_rng(2)
    points = bare_stems(rng)
    points = points[(np.abs(points[:, 2] - 0.08) > 0.015) & (np.linalg.norm(points - [0.01, 0, 0.165], axis=1) > 0.008)]
    bump = tube(rng, [0, 0, 0.48], heading(90, 0), 0.008, 0.001)
    _, architecture = analysed(plant_of([points, bump, rng.uniform([-0.1, -0.1, 0], [0.1, 0.1, 0.6], (15, 3))]))
    assert [fork.angle_deg for fork in architecture.forks] == pytest.approx([35, 55, 75], abs=7)
    assert architecture.stem_length_m == pytest.approx(0.55, rel=0.04)


def test_leaves_are_ranked_and_followed_to_their_tips():
    rng = np.random.default_rng(3)
    stems, leaves, tips = [tube(rng, 0, heading(0, 0), 0.55)], [], []
    for height, angle, azimuth in (BRANCHES[2], BRANCHES[0], BRANCHES[1]):
        start, way = np.array([0, 0, height]), heading(angle, azimuth + 20)
        stems.append(tube(rng, start, way, 0.06, 0.0015))
        leaves.append(blade(rng, start + 0.06 * way, way, 0.12, 0.04))
        tips.append(start + 0.18 * way)
    skeleton, architecture = analysed(plant_of(stems, leaves))
    placements = architecture.placements
    assert [one.rank for one in placements] == [3, 1, 2]
    assert [one.insertion_angle_deg for one in placements] == pytest.approx([75, 35, 55], abs=5)
    assert [one.inclination_deg for one in placements] == pytest.approx([15, 55, 35], abs=3)
    assert [one.azimuth_deg for one in placements] == pytest.approx([280, 20, 160], abs=5)
    assert [one.petiole_length_m for one in placements] == pytest.approx([0.06] * 3, abs=0.01)
    assert [one.along_stem_m for one in placements] == pytest.approx([0.4, 0.15, 0.27], abs=0.012)
    for number, tip in enumerate(tips, 1):
        assert np.linalg.norm(skeleton.nodes[skeleton.organs == number][-1] - tip) < 0.008


def test_the_main_stem_does_not_run_on_into_a_seed_leafs_stalk():
    rng, top = np.random.default_rng(4), np.array([0, 0, 0.2])
    ways = heading(45, 0), heading(50, 180)
    stems = [tube(rng, 0, heading(0, 0), 0.2), *(tube(rng, top, way, 0.06, 0.002) for way in ways)]
    _, architecture = analysed(plant_of(stems, [blade(rng, top + 0.06 * way, way, 0.1, 0.04) for way in ways]))
    assert architecture.stem_length_m == pytest.approx(0.2, abs=0.012)
    assert len(architecture.forks) == 2


def test_the_twigs_of_a_dense_crown_are_told_apart():
    rng, stems, tips = np.random.default_rng(6), [], []
    stems.append(tube(rng, 0, heading(0, 0), 3, 0.012))
    for index in range(60):
        start, way = np.array([0, 0, 1.5 + index / 45]), heading(70, 137.5 * index)
        stems.append(tube(rng, start, way, 0.5, 0.002)[::10])
        tips.append(start + 0.5 * way)
    skeleton, _ = analysed(plant_of(stems))
    assert np.mean([np.linalg.norm(skeleton.nodes - tip, axis=1).min() < 0.04 for tip in tips]) > 0.9


def test_pandeys_skeleton_has_his_clusters_and_reaches_each_tip():
    skeleton, _ = analysed(plant_of([bare_stems(np.random.default_rng(5))]), "pandey")
    assert 35 < len(skeleton.nodes) < 60
    assert skeleton.nodes[0, 2] == skeleton.nodes[:, 2].min()
    assert root_distances(skeleton).max() == pytest.approx(0.53, abs=0.04)
    ends = np.delete(skeleton.nodes, skeleton.parents[1:], axis=0)
    for height, angle, azimuth in BRANCHES:
        assert np.linalg.norm(ends - [0, 0, height] - 0.12 * heading(angle, azimuth), axis=1).min() < 0.03


@pytest.mark.parametrize("method", ["axes", "pandey"])
@pytest.mark.parametrize("seed", range(24))
def test_any_cloud_gives_a_rooted_tree_and_a_place_for_each_leaf(method, seed):
    rng = np.random.default_rng(seed)
    count = (1, 2, 9, 40, 300, 600)[seed % 6]
    points = rng.normal(size=(count, 3)) * ([1, 1, 1], [0, 0, 1], [1, 1, 0], [0, 0, 0])[seed // 6]
    numbers = rng.integers(rng.integers(2), rng.integers(2, 6), count)
    organs = np.searchsorted(np.union1d(numbers, [STEM]), numbers)
    plant = PlantCloud(np.zeros(3), points.astype(np.float32), organs)
    skeleton, architecture = analysed(plant, method)
    assert skeleton.parents[0] == -1
    assert ((skeleton.parents[1:] >= 0) & (skeleton.parents[1:] < np.arange(1, len(skeleton.nodes)))).all()
    assert np.isfinite(skeleton.nodes).all() and (skeleton.radii >= 0).all()
    assert sorted(one.rank for one in architecture.placements) == list(range(1, plant.leaf_count + 1))
    assert all(np.isfinite(fork.crotch).all() and fork.internode_m >= 0 for fork in architecture.forks)
