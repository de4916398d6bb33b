"""Cross-validation by plant, so that no view or vote of a tested plant is trained on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from plant_perception.errors import InputError

FEWEST_PLANTS = 15  # of which a fifth is enough for a correlation


@dataclass(frozen=True)
class Agreement:
    pearson: float
    spearman: float
    rmse: float  # JOD


Validation = dict[str, Agreement]  # of the model, the constant predictor and the random one


def cross_validate(
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray], scores: np.ndarray, splits: int = 8, seed: int = 0
) -> Validation:
    """Average over random 80:20 splits. `predict(known, unseen)` learns from some plants and scores the others."""
    rng, rated = np.random.default_rng(seed), np.flatnonzero(np.isfinite(scores))
    if len(rated) < FEWEST_PLANTS:
        raise InputError(
            f"only {len(rated)} plants have votes, and learning needs {FEWEST_PLANTS}. Survey more plants."
        )
    rows = []
    for _ in range(splits):
        unseen, known = np.split(rng.permutation(rated), [len(rated) // 5])
        constant, random = np.full(len(unseen), scores[known].mean()), rng.choice(scores[known], len(unseen))
        rows.append([_agreement(guess, scores[unseen]) for guess in (predict(known, unseen), constant, random)])
    means = np.mean(rows, axis=0).tolist()
    return {name: Agreement(*row) for name, row in zip(("model", "constant", "random"), means, strict=True)}


def _agreement(guess: np.ndarray, truth: np.ndarray) -> tuple[float, float, float]:
    rmse = float(np.sqrt(np.mean((guess - truth) ** 2)))
    if not np.ptp(guess) or not np.ptp(truth):  # a constant follows nothing
        return 0.0, 0.0, rmse
    return np.corrcoef(guess, truth)[0, 1], np.corrcoef(rankdata(guess), rankdata(truth))[0, 1], rmse
