"""Smooth functions along an axis, fitted to scattered samples (Whittaker's smoother on evenly spaced knots)."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def smooth(
    along: np.ndarray, terms: np.ndarray, values: np.ndarray, weights: np.ndarray, knots: int, reach: float
) -> np.ndarray:
    """Fit `values[i] = terms[i] @ f(along[i])`, and return f at the knots as (knots, T, D).

    `along` is (N,) in [0, 1], `terms` (N, T) and `values` (N, D), all float64. Detail much finer than `reach` is
    lost, but parabolas pass, so that a curve keeps its bend at its ends and across gaps.
    """
    count, depth = terms.shape[1], values.shape[1]
    band = np.zeros((knots * count, 4 * count))  # row i holds the normal matrix from its diagonal onwards
    fitted = np.zeros((knots * count, depth))
    row, total = np.empty(2 * count), 1e-30
    for i in range(len(along)):
        place = min(max(along[i], 0.0), 1.0 - 1e-9) * (knots - 1)
        knot = int(place)
        for j in range(count):
            row[j], row[count + j] = terms[i, j] * (knot + 1 - place), terms[i, j] * (place - knot)
        total += weights[i]
        for j in range(2 * count):
            weighted = weights[i] * row[j]
            for k in range(j, 2 * count):
                band[knot * count + j, k - j] += weighted * row[k]
            for k in range(depth):
                fitted[knot * count + j, k] += weighted * values[i, k]
    _stiffen(band, count, total / knots, reach * (knots - 1))
    _solve_banded(band, fitted)
    return fitted.reshape(knots, count, depth)


@njit(cache=True, nogil=True)
def _stiffen(band: np.ndarray, count: int, weight: float, reach: float) -> None:
    """Penalise third differences, and lower ones just enough to tame knots that no sample holds."""
    stencils = ((1.0, 0.0, 0.0, 0.0), (1.0, -1.0, 0.0, 0.0), (1.0, -2.0, 1.0, 0.0), (1.0, -3.0, 3.0, -1.0))
    strengths = (1e-7, 1e-5, 2e-3 * reach**4, reach**6)
    for order in range(4):
        for i in range(len(band) - order * count):
            for j in range(order + 1):
                for k in range(j, order + 1):
                    penalty = weight * strengths[order] * stencils[order][j] * stencils[order][k]
                    band[i + j * count, (k - j) * count] += penalty


@njit(cache=True, nogil=True)
def _solve_banded(band: np.ndarray, sides: np.ndarray) -> None:
    """Solve a positive definite banded system in place, which compiled code can't ask of SciPy."""
    size, width = band.shape
    for i in range(size):
        for j in range(1, min(width, size - i)):
            factor = band[i, j] / band[i, 0]
            for k in range(j, width):
                band[i + j, k - j] -= factor * band[i, k]
            for k in range(sides.shape[1]):
                sides[i + j, k] -= factor * sides[i, k]
    for i in range(size - 1, -1, -1):
        for k in range(sides.shape[1]):
            for j in range(1, min(width, size - i)):
                sides[i, k] -= band[i, j] * sides[i + j, k]
            sides[i, k] /= band[i, 0]
