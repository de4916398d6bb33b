"""Partial optimal transport of unit masses: each row goes to at most one column, and may stay unmatched.

A pair's score is the log of its odds against leaving both its row and its column unmatched.
"""

import numpy as np
from numba import njit
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, logit

UNMATCHED = -1


def assign(gains: np.ndarray) -> np.ndarray:
    """Return each column's row, or UNMATCHED, in the matching of greatest total gain."""
    rows, columns = linear_sum_assignment(np.maximum(gains, 0), maximize=True)
    worthwhile = gains[rows, columns] > 0
    chosen = np.full(gains.shape[1], UNMATCHED)
    chosen[columns[worthwhile]] = rows[worthwhile]
    return chosen


def decide(plan: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's row or UNMATCHED, such that most are expected to be right, and the probability of each."""
    alone = np.clip(1 - plan.sum(axis=0), 0, 1)
    chosen = assign(plan - alone)
    return chosen, np.minimum(np.vstack([plan, alone])[chosen, np.arange(len(chosen))], 1)


def tempered(confidences: np.ndarray, slope: float, offset: float) -> np.ndarray:
    """Rescale the log odds of confidences whose costs were not learned, by values fitted on simulated seasons."""
    return expit(slope * logit(confidences.clip(1e-3, 1 - 1e-3)) + offset)


def soft_plans(scores: np.ndarray, rounds: int = 30) -> tuple[np.ndarray, np.ndarray]:
    """For (H, N, M) scores, return each pair's probability over all matchings, and the H logs of their summed odds.

    This is belief propagation: Sinkhorn's scaling, but with each pair left out of its own normaliser.
    """
    return _soft_plans(np.exp(np.clip(scores, -30, 25), dtype=np.float64), rounds)


@njit(cache=True, nogil=True)
def _soft_plans(odds: np.ndarray, rounds: int) -> tuple[np.ndarray, np.ndarray]:
    count, rows, columns = odds.shape
    plans, evidence = np.zeros(odds.shape), np.zeros(count)
    offers, room, demand = np.empty((rows, columns)), np.empty((rows, columns)), np.empty(columns)
    for h in range(count):
        room[:] = 1.0
        for _ in range(rounds):
            demand[:] = 1.0
            for i in range(rows):
                supply = 1.0
                for j in range(columns):
                    supply += odds[h, i, j] * room[i, j]
                for j in range(columns):
                    offers[i, j] = odds[h, i, j] / max(supply - odds[h, i, j] * room[i, j], 1.0)
                    demand[j] += offers[i, j]
            for i in range(rows):
                for j in range(columns):
                    room[i, j] = 1 / max(demand[j] - offers[i, j], 1.0)
        for i in range(rows):  # Bethe's free energy, from the messages
            supply = 1.0
            for j in range(columns):
                plans[h, i, j] = offers[i, j] / demand[j]
                supply += odds[h, i, j] * room[i, j]
                evidence[h] -= np.log1p(offers[i, j] * room[i, j])
            evidence[h] += np.log(supply)
        for j in range(columns):
            evidence[h] += np.log(demand[j])
    return plans, evidence
