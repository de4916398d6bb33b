"""Statistics of numbered groups of rows."""

import numpy as np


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
