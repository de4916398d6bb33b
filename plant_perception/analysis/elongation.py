"""Elongation rate and final length, from an S-curve through a leaf's lengths.

The curve is 3s² - 2s³ over the share s of the days that the leaf grows. Unlike a logistic curve it has an end.
"""

from typing import NamedTuple

import numpy as np

CURVE_ERROR = 0.02  # of a leaf's length: how far true growth strays from the curve
SHAPE_ERROR = 0.07  # of the rate: about what another S-curve, such as the logistic, would change
OUTLIER = 3.0  # standard deviations at which a length counts half
USUAL_DAYS = 15.0  # that a leaf grows; a weak prior, which decides only where two or three lengths can't
STEADY = (0.2, 0.8)  # shares of the final length between which the rate is taken
LEAST_RISE = 0.15  # of the final length, that must have been watched between those
BATCH = 4096  # leaves


class Elongation(NamedTuple):
    """For each leaf; NaN where its lengths don't tell."""

    rates: np.ndarray
    rate_sds: np.ndarray
    finals: np.ndarray
    final_sds: np.ndarray


def fit_elongation(days: np.ndarray, lengths: np.ndarray, sds: np.ndarray) -> Elongation:
    """Fit each row of (L, V) lengths. NaN stands for a visit that missed the leaf, or for an unknown deviation."""
    results = np.full((4, len(lengths)), np.nan)
    usable = np.flatnonzero((lengths > 0).sum(axis=1) >= 2)
    for start in range(0, len(usable), BATCH):
        rows = usable[start : start + BATCH]
        results[:, rows] = _measure(days, lengths[rows], sds[rows])
    return Elongation(*results)


def _measure(days: np.ndarray, lengths: np.ndarray, sds: np.ndarray) -> list[np.ndarray]:
    seen = lengths > 0
    size = np.nanmax(lengths, axis=1)
    precisions = seen / (np.nan_to_num(sds / size[:, None]) ** 2 + CURVE_ERROR**2)
    curves, covariances = _fit(days, np.where(seen, lengths / size[:, None], 0), precisions)

    first, last = np.where(seen, days, np.inf).min(axis=1), np.where(seen, days, -np.inf).max(axis=1)
    steady = curves[:, [1]] + np.exp(curves[:, [2]]) * np.sin(np.arcsin(2 * np.array(STEADY) - 1) / 3)
    watched = np.clip(steady, first[:, None], last[:, None])
    ends, slopes = _curve(curves, watched)
    span, final = np.maximum(watched[:, 1] - watched[:, 0], 1e-9), np.exp(curves[:, 0])
    gradient = (slopes[:, 1] - slopes[:, 0]) / span[:, None]
    rate_sd = np.sqrt(np.einsum("li,lij,lj->l", gradient, covariances, gradient))

    shares = np.where(seen, _curve(curves, days)[0] / final[:, None], np.nan)
    has_rate = (
        (ends[:, 1] - ends[:, 0] >= LEAST_RISE * final) & (last - first >= 0.5) & ((shares < 0.99).sum(axis=1) >= 2)
    )
    has_final = (np.nanmax(shares, axis=1) >= 0.97) & ((shares >= 0.9) & (days <= last[:, None] - 0.9)).any(axis=1)
    rate, final_sd = (ends[:, 1] - ends[:, 0]) / span, final * np.sqrt(covariances[:, 0, 0])
    return [
        np.where(known, value * size, np.nan)
        for known, value in (
            (has_rate, rate),
            (has_rate, np.hypot(rate_sd, SHAPE_ERROR * rate)),
            (has_final, final),
            (has_final, final_sd),
        )
    ]


def _curve(curves: np.ndarray, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lengths on those days, and their derivatives by log final length, middle day and log duration."""
    final, duration = np.exp(curves[:, [0]]), np.exp(curves[:, [2]])
    share = np.clip((days - curves[:, [1]]) / duration + 0.5, 0, 1)
    lengths, slopes = final * share**2 * (3 - 2 * share), final * 6 * share * (1 - share)
    return lengths, np.stack([lengths, -slopes / duration, slopes * (0.5 - share)], axis=2)


def _fit(days: np.ndarray, lengths: np.ndarray, precisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return curves and their covariances: the best of a grid, refined by Gauss-Newton under a Cauchy loss."""
    curves = _search_grid(days, lengths, precisions)
    curves = _search_grid(days, lengths, precisions / (1 + _misfits(curves, days, lengths, precisions)))
    prior, prior_precisions = np.tile([0, 0, np.log(USUAL_DAYS)], (len(curves), 1)), np.array([1, 1e-4, 1])
    prior[:, 1] = curves[:, 1]

    def cost(curves: np.ndarray) -> np.ndarray:
        loss = OUTLIER**2 * np.log1p(_misfits(curves, days, lengths, precisions)).sum(axis=1)
        return loss + (curves - prior) ** 2 @ prior_precisions

    best, damping = cost(curves), np.full(len(curves), 0.01)
    for _ in range(12):
        fitted, slopes = _curve(curves, days)
        weights = precisions / (1 + (lengths - fitted) ** 2 * precisions / OUTLIER**2)
        weighted = (slopes * weights[..., None]).transpose(0, 2, 1)
        normal = weighted @ slopes + np.diag(prior_precisions)
        pull = weighted @ (lengths - fitted)[..., None] - (prior_precisions * (curves - prior))[..., None]
        step = np.linalg.solve(normal * (1 + damping[:, None, None] * np.eye(3)), pull)[..., 0]
        trial = curves + np.clip(step, [-0.5, -5, -0.5], [0.5, 5, 0.5])
        better = (costs := cost(trial)) < best
        curves[better], best[better], damping = trial[better], costs[better], damping * np.where(better, 0.2, 10)
    freedom = np.maximum((precisions > 0).sum(axis=1) - 3, 1)
    scatter = np.maximum((weights * (lengths - fitted) ** 2).sum(axis=1) / freedom, 1)
    return curves, np.linalg.inv(normal) * scatter[:, None, None]


def _misfits(curves: np.ndarray, days: np.ndarray, lengths: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    return (lengths - _curve(curves, days)[0]) ** 2 * precisions / OUTLIER**2


def _search_grid(days: np.ndarray, lengths: np.ndarray, weights: np.ndarray) -> np.ndarray:
    middles = np.concatenate([days[0] - [20, 8, 3], days, (days[1:] + days[:-1]) / 2, days[-1] + [2, 5]])
    middles, durations = (axis.ravel() for axis in np.meshgrid(middles, np.log(USUAL_DAYS * 1.6 ** np.arange(-3, 4))))
    shapes = _curve(np.column_stack([np.zeros(len(middles)), middles, durations]), days)[0].T
    overlap = (weights * lengths) @ shapes
    finals = np.clip(overlap / (weights @ shapes**2 + 1e-9), 0.1, 10)
    gains = finals * (2 * overlap - finals * (weights @ shapes**2))
    best = (gains - np.log(finals) ** 2 - (durations - np.log(USUAL_DAYS)) ** 2).argmax(axis=1)
    return np.column_stack([np.log(finals[np.arange(len(best)), best]), middles[best], durations[best]])
