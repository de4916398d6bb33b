import numpy as np

from plant_perception.geometry.polylines import arc_lengths, evenly, points_along

CORNER = np.array([[0, 0], [3, 0], [3, 0], [3, 1]], float)


def test_points_along_a_curve_in_any_order_and_past_its_ends():
    assert arc_lengths(CORNER).tolist() == [0, 3, 3, 4]
    assert points_along(CORNER, np.array([3.5, 1, -2, 9])).tolist() == [[3, 0.5], [1, 0], [0, 0], [3, 1]]


def test_even_steps():
    assert evenly(CORNER, 3).tolist() == [[0, 0], [2, 0], [3, 1]]
    assert evenly(CORNER[-1:], 2).tolist() == [[3, 1], [3, 1]]
