import numpy as np
import pytest
from scipy.spatial import KDTree

from plant_perception.geometry.neighbours import nearest, spacing
from plant_perception.geometry.voxels import resample, voxelise


@pytest.mark.parametrize("seed", range(12))
def test_nearest_agrees_with_scipy_also_among_duplicates(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rng.integers(20, 3000), 3)).round(seed % 4) * [1, 1, seed % 2]
    queries, k = rng.normal(size=(50, 3)), int(rng.integers(2, 20))
    distances, indices = nearest(points, queries, k)
    assert distances == pytest.approx(KDTree(points).query(queries, k)[0], abs=1e-5)
    assert distances == pytest.approx(np.linalg.norm(points[indices] - queries[:, None], axis=2), abs=1e-5)


def test_too_few_points_repeat_the_farthest():
    assert nearest(np.eye(3)[:2], np.eye(3)[:1], 4)[1].tolist() == [[0, 1, 1, 1]]


def test_spacing_of_a_sheet_with_a_known_density():
    points = np.random.default_rng(0).random((40_000, 3)) * [1, 1, 0]
    assert spacing(points) == pytest.approx(1 / 200, rel=0.05)


def test_voxels_hold_the_means_of_their_cells():
    points = np.random.default_rng(0).normal(size=(5000, 3))
    means, voxels = voxelise(points, 0.5)
    assert len(means) == len(np.unique(np.floor(points / 0.5), axis=0))
    assert (np.floor(means[voxels] / 0.5) == np.floor(points / 0.5)).all()
    assert means[7] == pytest.approx(points[voxels == 7].mean(axis=0))


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_resampling_reaches_its_count_at_any_scale(scale):
    points = scale * np.random.default_rng(0).random((30_000, 3)) * [1, 0.2, 0]
    assert len(resample(points, 2000)[0]) == pytest.approx(2000, rel=0.07)
