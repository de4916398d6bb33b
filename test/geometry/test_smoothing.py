import numpy as np
import pytest

from plant_perception.geometry.smoothing import smooth

KNOTS = np.linspace(0, 1, 33)


def test_a_parabola_is_recovered_through_noise_and_across_a_gap():
    rng = np.random.default_rng(0)
    along = np.concatenate([rng.uniform(0, 0.35, 400), rng.uniform(0.65, 1, 400)])
    values = 4 * along * (1 - along) + rng.normal(0, 0.02, 800)
    fitted = smooth(along, np.ones((800, 1)), values[:, None].copy(), np.ones(800), 33, 0.08)
    assert fitted[:, 0, 0] == pytest.approx(4 * KNOTS * (1 - KNOTS), abs=0.02)


def test_each_term_gets_its_own_function_and_weightless_samples_count_for_nothing():
    along, across = np.random.default_rng(0).random((2, 500))
    values, weights = along + (2 - along) * across, np.ones(500)
    values[:50], weights[:50] = 100, 0
    fitted = smooth(along, np.column_stack([np.ones(500), across]), values[:, None].copy(), weights, 33, 0.1)
    assert fitted[:, :, 0] == pytest.approx(np.column_stack([KNOTS, 2 - KNOTS]), abs=0.01)
