"""Scores of instances, such as leaves, against true ones on the same points. Label 0 is no instance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_matrix, hstack, identity
from scipy.sparse.csgraph import min_weight_full_bipartite_matching


@dataclass(frozen=True)
class Agreement:
    """How the instances of one visit meet the true ones."""

    best_ious: np.ndarray  # one for each true instance
    hits: np.ndarray  # (H, 2) true and found labels of the pairs with an IoU over a half
    found: int


def agreement(truth: np.ndarray, found: np.ndarray, others: int = 0) -> Agreement:
    """`others` counts found instances that lie on none of these points."""
    (true_labels, true_sizes), (labels, sizes) = (np.unique(values, return_counts=True) for values in (truth, found))
    rows, columns = np.searchsorted(true_labels, truth), np.searchsorted(labels, found)  # sooner than unique's inverse
    both = (truth > 0) & (found > 0)
    pairs, shared = np.unique(rows[both] * len(labels) + columns[both], return_counts=True)
    rows, columns = np.divmod(pairs, len(labels))
    ious = shared / (true_sizes[rows] + sizes[columns] - shared)
    best = np.zeros(len(true_labels))
    np.maximum.at(best, rows, ious)
    hits = np.column_stack([true_labels[rows], labels[columns]])[ious > 0.5]
    return Agreement(best[true_labels > 0], hits, int((labels > 0).sum()) + others)


def instance_scores(sites: Sequence[Sequence[Agreement]]) -> dict[str, float]:
    """Return coverage, F1, and IDF1, in which a hit counts only under the one id that fits its whole season best."""
    visits = [visit for site in sites for visit in site]
    ious = np.concatenate([visit.best_ious for visit in visits])
    if not len(ious):
        return {}
    total = len(ious) + sum(visit.found for visit in visits)
    return {
        "coverage": float(ious.mean()),
        "f1": 2 * sum(len(visit.hits) for visit in visits) / total,
        "idf1": 2 * sum(_hits_under_one_id(np.vstack([visit.hits for visit in site])) for site in sites) / total,
    }


def _hits_under_one_id(hits: np.ndarray) -> int:
    if not len(hits):
        return 0
    rows, columns = (np.unique(labels, return_inverse=True)[1] for labels in hits.T)
    counts = coo_matrix((np.ones(len(hits)), (rows, columns))).tocsr()
    counts.data += 1  # so that a spare column of weight 1 stands for no partner
    weights = hstack([counts, identity(counts.shape[0])]).tocsr()
    return round(weights[min_weight_full_bipartite_matching(weights, maximize=True)].sum()) - counts.shape[0]
