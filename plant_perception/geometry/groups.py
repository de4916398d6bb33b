"""Numbered groups of rows, and their statistics."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components


def components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the connected component of each node, from 0."""
    return connected_components(coo_matrix((np.ones(len(first), bool), (first, second)), (count, count)), False)[1]


def members_of(groups: np.ndarray, count: int) -> list[np.ndarray]:
    """Return the rising rows of each group from 1 to `count`."""
    rows = np.flatnonzero(groups > 0)
    numbers = groups[rows].astype(np.min_scalar_type(count))  # NumPy sorts up to 16 bits in linear time
    ends = np.cumsum(np.bincount(numbers, minlength=count + 1)[1:])
    return np.split(rows[np.argsort(numbers, kind="stable")], ends)[:count]


def group_means(values: np.ndarray, groups: np.ndarray, count: int = 0) -> np.ndarray:
    """Return the mean of each group's rows of (N, D) values; zeros for an empty group."""
    sums = np.column_stack([np.bincount(groups, column, count) for column in values.T])
    return sums / np.maximum(np.bincount(groups, minlength=count), 1)[:, None]


def group_argmin(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the row of each group's least value. Groups count from 0 without gaps."""
    least = np.full(groups.max() + 1, np.inf, values.dtype)
    np.minimum.at(least, groups, values)
    rows = np.flatnonzero(values == least[groups])
    best = np.empty(len(least), int)
    best[groups[rows]] = rows
    return best
