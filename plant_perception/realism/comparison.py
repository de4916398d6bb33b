"""In which features two sets of plants differ most."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import false_discovery_control, mannwhitneyu

from plant_perception.errors import InputError
from plant_perception.realism.features import family, feature_names

FEWEST_PLANTS = 5


@dataclass(frozen=True)
class Difference:
    feature: str
    first_median: float
    second_median: float
    effect: float  # Cliff's delta, from -1 (always less in the second set) to 1 (always greater)
    q_value: float  # of a Mann-Whitney test, adjusted for the number of features


def differences(first: np.ndarray, second: np.ndarray) -> list[Difference]:
    """Compare (N, F) and (M, F) features, and return those that both sets have, the most different first."""
    found = []
    for name, *columns in zip(feature_names(), first.T, second.T, strict=True):
        one, other = (_rounded(column[np.isfinite(column)]) for column in columns)
        if min(len(one), len(other)) >= FEWEST_PLANTS:
            test = mannwhitneyu(other, one, method="asymptotic")
            effect = 2 * test.statistic / (len(one) * len(other)) - 1
            found.append((name, np.median(one), np.median(other), effect, np.nan_to_num(test.pvalue, nan=1)))
    if not found:
        raise InputError(f"the sets have {len(first)} and {len(second)} plants. Give {FEWEST_PLANTS} or more in each.")
    adjusted = false_discovery_control([row[-1] for row in found])
    rows = [Difference(row[0], *map(float, (*row[1:4], q))) for row, q in zip(found, adjusted, strict=True)]
    return sorted(rows, key=lambda row: (-abs(row.effect), row.q_value, not row.feature.endswith(".median")))


def leading(rows: list[Difference]) -> list[Difference]:
    """Keep the first statistic of each feature."""
    firsts: dict[str, Difference] = {}
    for row in rows:
        firsts.setdefault(family(row.feature), row)
    return list(firsts.values())


def _rounded(values: np.ndarray) -> np.ndarray:
    """Make ties of values that differ by rounding errors alone, which ranks would magnify."""
    fractions, exponents = np.frexp(values.round(14))
    return np.ldexp(fractions.round(5), exponents)
