"""Growth by genotype, with each compared to the first genotype under the same treatment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from plant_perception.study.growth import GrowthRow, growth_rows
from plant_perception.study.records import Site

CLIP = 2.0  # robust standard deviations beyond which a leaf counts no further


class Comparison(NamedTuple):
    trait: str
    genotype: str
    treatment: str
    mean: float  # geometric, and adjusted for the ranks of the leaves that were watched
    replicates: int  # plots, or plants where a genotype has only one plot
    reference: str
    difference: float | None  # 0.15 is 15% more than the reference
    difference_low: float | None  # its 95% interval
    difference_high: float | None


@dataclass(frozen=True)
class _Leaf:
    group: tuple[str, str]  # treatment, genotype
    plot: tuple[str, str]
    plant: tuple[str, int]
    growth: GrowthRow


def _whole_rise(row: GrowthRow) -> bool:
    """A leaf that was watched for only the slow start or end of its growth would seem slower than it is."""
    return bool(row.appearance_time and row.elongation_rate_m_per_day and row.final_length_m)


# Each gives a leaf's value or None, and the rank at which it is compared.
TRAITS: dict[str, Callable[[GrowthRow], tuple[float | None, int]]] = {
    "elongation_rate_m_per_day": lambda row: (row.elongation_rate_m_per_day if _whole_rise(row) else None, row.rank),
    "final_length_m": lambda row: (row.final_length_m, row.rank),
    "phyllochron_days": lambda row: (row.phyllochron_days, 0),
}


def group_of(details: dict[str, str]) -> tuple[str, str]:
    return details.get("treatment", ""), details.get("genotype", "")


def compare_genotypes(sites: Iterable[Site]) -> list[Comparison]:
    leaves = []
    for site in sites:
        details = site.details()
        for row in growth_rows(site):
            known = details[row.plant_id]
            if any(group_of(known)) and "unaligned" not in row.flags:
                leaves.append(
                    _Leaf(group_of(known), (site.name, known.get("plot", "")), (site.name, row.plant_id), row)
                )
    return [comparison for trait in TRAITS for comparison in _compare(trait, leaves)]


def _compare(trait: str, leaves: Sequence[_Leaf]) -> list[Comparison]:
    measured = [(leaf, value, rank) for leaf in leaves for value, rank in [TRAITS[trait](leaf.growth)] if value]
    if not measured:
        return []
    groups = sorted({leaf.group for leaf, _, _ in measured})
    index = {group: place for place, group in enumerate(groups)}
    adjusted = _without_rank(
        np.log([value for _, value, _ in measured]),
        np.array([index[leaf.group] for leaf, _, _ in measured]),
        np.unique([rank for _, _, rank in measured], return_inverse=True)[1],
    )
    plots: dict[tuple, dict[tuple, dict[tuple, list[float]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    for (leaf, _, _), value in zip(measured, adjusted.tolist(), strict=True):
        plots[leaf.group][leaf.plot][leaf.plant].append(value)
    replicates = {}
    for group in groups:
        plants = [[np.mean(values) for values in plot.values()] for plot in plots[group].values()]
        replicates[group] = np.array([np.mean(plot) for plot in plants] if len(plants) > 1 else plants[0])

    comparisons = []
    for group in groups:
        reference = next(other for other in groups if other[0] == group[0])
        own = replicates[group]
        contrast = (None, None, None) if group == reference else _contrast(own, replicates[reference])
        comparisons.append(
            Comparison(trait, group[1], group[0], float(np.exp(own.mean())), len(own), reference[1], *contrast)
        )
    return comparisons


def _without_rank(values: np.ndarray, groups: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Fit logarithms as a group's effect plus a rank's, and take the rank's away. Outliers are pulled in.

    A faster genotype shows later and larger leaves in the same weeks, which must not count as a faster leaf.
    """
    clipped, by_group, by_rank = values, np.zeros(groups.max() + 1), np.zeros(ranks.max() + 1)
    for step in range(60):
        by_rank = np.bincount(ranks, clipped - by_group[groups]) / np.bincount(ranks)
        by_group = np.bincount(groups, clipped - by_rank[ranks]) / np.bincount(groups)
        fitted = by_group[groups] + by_rank[ranks]
        if step >= 20:
            limit = CLIP * 1.4826 * np.median(np.abs(values - fitted))
            clipped = fitted + np.clip(values - fitted, -limit, limit) if limit > 1e-6 else values
    return clipped - by_rank[ranks] + by_rank[ranks].mean()


def _contrast(own: np.ndarray, reference: np.ndarray) -> tuple[float, float | None, float | None]:
    """Return the relative difference of two sets of logarithms, with Welch's interval."""
    gap = own.mean() - reference.mean()
    if min(len(own), len(reference)) < 2:
        return float(np.expm1(gap)), None, None
    counts = np.array([len(own), len(reference)])
    variances = np.array([own.var(ddof=1), reference.var(ddof=1)]) / counts + 1e-18
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    margin = stdtrit(freedom, 0.975) * np.sqrt(variances.sum())
    return float(np.expm1(gap)), float(np.expm1(gap - margin)), float(np.expm1(gap + margin))
