"""Pairing two sets of things one to one, by where they lie."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree


def mutual_nearest(places: np.ndarray, others: np.ndarray) -> dict[int, tuple[int, float]]:
    """Return the other's index and its distance, for each place that is its nearest other's nearest too."""
    if not len(places) or not len(others):
        return {}
    distances, nearest = KDTree(others).query(places)
    mutual = np.flatnonzero(KDTree(places).query(others[nearest])[1] == np.arange(len(places)))
    return {index: (int(nearest[index]), float(distances[index])) for index in mutual.tolist()}


def cheapest_pairs(costs: np.ndarray) -> dict[int, int]:
    """Return each row's column in the cheapest assignment, where it costs less than 1."""
    rows, columns = linear_sum_assignment(np.fmin(costs, 1))
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if costs[row, column] < 1}
