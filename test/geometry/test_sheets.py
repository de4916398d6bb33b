import numpy as np
import pytest

from plant_perception.geometry.sheets import scatter, size_of


def trough(shear=0.0):
    """Half a pipe of radius 1 and length 5, with rows that are finer at one end."""
    along, angle = np.meshgrid(5 * np.linspace(0, 1, 40) ** 2, np.linspace(-np.pi / 2, np.pi / 2, 41), indexing="ij")
    return np.dstack([along + shear * np.abs(angle), np.sin(angle), -np.cos(angle)])


@pytest.mark.parametrize("shear", [0.0, 0.5])
def test_size_follows_the_surface_however_the_rows_are_swept(shear):
    assert size_of(trough(shear)) == pytest.approx([5, np.pi, 5 * np.pi], rel=1e-3)


def test_points_spread_by_area_and_carry_the_normal():
    points, normals, _ = scatter(trough(), 20_000, np.random.default_rng(0))
    assert np.histogram(points[:, 0], 5, (0, 5))[0] == pytest.approx(4000, rel=0.05)
    assert np.abs((normals[:, 1:] * points[:, 1:]).sum(axis=1)) == pytest.approx(1, abs=0.01)
