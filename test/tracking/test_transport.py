from itertools import product

import numpy as np
import pytest

from plant_perception.tracking.transport import UNMATCHED, assign, decide, soft_plans


def enumerated(scores):
    rows, columns = scores.shape
    plan, total = np.zeros(scores.shape), 0.0
    for choice in product(range(-1, rows), repeat=columns):
        pairs = [(row, column) for column, row in enumerate(choice) if row >= 0]
        if len({row for row, _ in pairs}) == len(pairs):
            odds = np.exp(sum(scores[pair] for pair in pairs))
            total += odds
            for pair in pairs:
                plan[pair] += odds
    return plan / total, np.log(total)


@pytest.mark.parametrize("shape", [(1, 4), (4, 1), (3, 4), (4, 3)])
def test_plans_agree_with_a_count_of_all_matchings(shape):
    scores = np.random.default_rng(0).normal(-1, 2, (5, *shape))
    tolerance = 1e-9 if 1 in shape else 0.12  # exact where the rivals form no loop
    for one, plan, evidence in zip(scores, *soft_plans(scores), strict=True):
        true_plan, true_evidence = enumerated(one)
        assert plan == pytest.approx(true_plan, abs=tolerance)
        assert evidence == pytest.approx(true_evidence, abs=3 * tolerance)


def test_a_poor_pair_is_not_forced():
    assert assign(np.array([[5.0, 4, -1], [3, -9, -1]])).tolist() == [1, 0, UNMATCHED]
    chosen, confidences = decide(np.array([[0.9, 0.05], [0.0, 0.3]]))
    assert chosen.tolist() == [0, UNMATCHED]
    assert confidences == pytest.approx([0.9, 0.65])
