"""Which features decide the scores, by the impurity that a regression forest removes with each."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from plant_perception.realism.features import family, feature_names
from plant_perception.realism.scaling import fit_scaling, scaled
from plant_perception.realism.validation import Validation, cross_validate

DEPTHS = (9, 13)


def forest_importances(
    features: np.ndarray,
    scores: np.ndarray,
    trees: int = 200,
    splits: int = 8,
    seed: int = 0,
    on_progress: Callable[[float, float], None] = lambda done, total: None,
) -> tuple[np.ndarray, Validation]:
    """Return each column's share of the importance, averaged over the splits, and how well the forests predict."""
    rng, shares = np.random.default_rng(seed), []

    def predict(known: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        inputs, depth = scaled(features, fit_scaling(features[known])), int(rng.integers(*DEPTHS))
        forest = RandomForestRegressor(trees, max_depth=depth, n_jobs=-1, random_state=int(rng.integers(2**31)))
        shares.append(forest.fit(inputs[known], scores[known]).feature_importances_)
        on_progress(len(shares), splits)
        return forest.predict(inputs[unseen])

    validation = cross_validate(predict, scores, splits, seed)
    return np.mean(shares, axis=0), validation


def by_family(shares: np.ndarray) -> list[tuple[str, float]]:
    """Sum each feature's statistics, and put the most important first."""
    sums: Counter[str] = Counter()
    for name, share in zip(feature_names(), shares, strict=True):
        sums[family(name)] += share
    return list(sums.most_common())
