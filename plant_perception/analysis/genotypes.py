"""Growth by genotype, with each compared to the first genotype under the same treatment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from plant_perception.analysis.growth import GrowthRow, growth_rows
from plant_perception.store.layout import plot_key
from plant_perception.store.records import Site
from plant_perception.store.visits import DAY

CLIP = 2.0  # robust standard deviations beyond which a leaf counts no further
SPIKE = 0.05  # of a plant's size; a visit that is off by less is always kept
LEVELS = 24  # sizes at which a plant's curve is read

Group = tuple[str, str]  # treatment, genotype


class Comparison(NamedTuple):
    trait: str
    genotype: str
    treatment: str
    mean: float  # geometric
    replicates: int
    reference: str
    difference: float | None  # 0.15 is 15% more than the reference
    difference_low: float | None  # its 95% interval
    difference_high: float | None


@dataclass(frozen=True, eq=False)
class _Plant:
    group: Group
    plot: tuple[str, ...]
    replicate: str
    days: np.ndarray
    sizes: np.ndarray  # the root of its leaf area on those days, which grows more evenly than the area
    leaves: list[GrowthRow]


def group_of(details: Mapping[str, str]) -> Group:
    return details.get("treatment", ""), details.get("genotype", "")


def compare_genotypes(
    sites: Iterable[Site], growth: Mapping[str, Sequence[GrowthRow]] | None = None
) -> list[Comparison]:
    """`growth` has each site's rows by its name, where they have been fitted already."""
    plants = [plant for site in sites for plant in _plants(site, growth[site.name] if growth else growth_rows(site))]
    logarithms = {
        "leaf_area_growth_m2_per_day": _at_equal_size(plants),
        "elongation_rate_m_per_day": _at_equal_rank(plants, _rate_of_whole_rise),
        "final_length_m": _at_equal_rank(plants, lambda leaf: leaf.final_length_m),
        "phyllochron_days": {
            plant: np.log(plant.leaves[0].phyllochron_days)
            for plant in plants
            if plant.leaves and plant.leaves[0].phyllochron_days
        },
    }
    return [comparison for trait, values in logarithms.items() for comparison in _compare(trait, values)]


def _plants(site: Site, growth: Sequence[GrowthRow]) -> Iterable[_Plant]:
    leaves = defaultdict(list)
    for row in growth:
        leaves[row.plant_id].append(row)
    for plant_id, track in site.tracks().items():
        details = track[max(track)].details
        if any(group_of(details)) and site.aligned(site.visits[min(track) - 1]):
            areas = [(site.visits[number - 1], record.plant.leaf_area_m2) for number, record in track.items()]
            curve = np.array([(visit.moment / DAY, area**0.5) for visit, area in areas if visit.dated and area])
            plot, replicate = (site.name, *plot_key(details)), details.get("replicate", "")
            days, sizes = _without_spikes(*curve.reshape(-1, 2).T)
            yield _Plant(group_of(details), plot, replicate, days, sizes, leaves[plant_id])


def _without_spikes(days: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop up to a quarter of the visits, where they lie far off a smooth curve, as when two leaves were merged."""
    for _ in range(len(days) // 4 if len(days) > 5 else 0):
        basis = np.vander(days - days.mean(), 3)
        misfits = np.abs(sizes - basis @ np.linalg.lstsq(basis, sizes, rcond=None)[0])
        worst = misfits.argmax()
        if misfits[worst] < max(3 * 1.4826 * np.median(misfits), SPIKE * sizes[worst]):
            break
        days, sizes = np.delete(days, worst), np.delete(sizes, worst)
    return days, sizes


def _at_equal_size(plants: Sequence[_Plant]) -> dict[_Plant, float]:
    """Time each plant's growth through the sizes that nearly all plants under its treatment pass through.

    On equal dates a faster plant is also a larger one, which would count its lead twice.
    """
    plants = [plant for plant in plants if len(plant.days) > 1 and plant.days[-1] - plant.days[0] >= 1]
    spans = defaultdict(list)
    for plant in plants:
        spans[plant.group[0]].append((plant.sizes.min(), plant.sizes.max()))
    shared = {treatment: _shared_span(np.array(ends)) for treatment, ends in spans.items()}
    rates = {}
    for plant in plants:
        sizes, (least, most) = np.sort(plant.sizes), shared[plant.group[0]]  # sorted, so that the curve only rises
        low, high = np.clip([least, most], sizes[0], sizes[-1])
        if plant.sizes[-1] > plant.sizes[0] and high - low > 0.25 * (most - least) > 0:
            levels = np.linspace(low, high, LEVELS)
            rates[plant] = np.log(
                (least + most) / np.polyfit(levels, np.interp(levels, sizes, plant.days - plant.days[0]), 1)[0]
            )
    return rates


def _shared_span(spans: np.ndarray) -> tuple[float, float]:
    """Return the part of (N, 2) spans that most hold. Fewer must do where that would leave too little to time."""
    for share in (0.95, 0.85, 0.7, 0.5):
        least, most = np.quantile(spans[:, 0], share), np.quantile(spans[:, 1], 1 - share)
        if most - least >= 0.5 * np.median(np.ptp(spans, axis=1)):
            break
    return float(least), float(most)


def _rate_of_whole_rise(leaf: GrowthRow) -> float | None:
    return leaf.elongation_rate_m_per_day if leaf.appearance_time and leaf.final_length_m else None


def _at_equal_rank(plants: Sequence[_Plant], trait: Callable[[GrowthRow], float | None]) -> dict[_Plant, float]:
    """Fit the leaves' logarithms as a group's effect plus a rank's, and take the rank's away. Outliers are pulled in.

    A faster genotype shows later and larger leaves in the same weeks, which must not count as faster leaves.
    """
    measured = [
        (index, leaf.rank, value)
        for index, plant in enumerate(plants)
        for leaf in plant.leaves
        if leaf.rank and (value := trait(leaf))
    ]
    if not measured:
        return {}
    owners, ranks, values = map(np.array, zip(*measured, strict=True))
    groups = np.unique(np.array([repr(plant.group) for plant in plants])[owners], return_inverse=True)[1]
    ranks, values = np.unique(ranks, return_inverse=True)[1], np.log(values)
    clipped, by_group = values, np.zeros(groups.max() + 1)
    for step in range(60):
        by_rank = np.bincount(ranks, clipped - by_group[groups]) / np.bincount(ranks)
        by_group = np.bincount(groups, clipped - by_rank[ranks]) / np.bincount(groups)
        fitted = by_group[groups] + by_rank[ranks]
        limit = CLIP * 1.4826 * np.median(np.abs(values - fitted))
        if step >= 20 and limit > 1e-6:
            clipped = fitted + np.clip(values - fitted, -limit, limit)
    sums, counts = np.bincount(owners, clipped - by_rank[ranks] + by_rank[ranks].mean()), np.bincount(owners)
    return {plants[index]: sums[index] / counts[index] for index in np.flatnonzero(counts).tolist()}


def _compare(trait: str, values: Mapping[_Plant, float]) -> Iterable[Comparison]:
    members: dict[Group, dict[_Plant, float]] = defaultdict(dict)
    for plant, value in values.items():
        members[plant.group][plant] = value
    replicates = {group: _replicates(members[group]) for group in sorted(members)}
    for group, own in replicates.items():
        reference = next(other for other in replicates if other[0] == group[0])
        contrast = (None, None, None) if group == reference else _contrast(own, replicates[reference])
        mean = float(np.exp(np.mean(list(own.values()))))
        yield Comparison(trait, group[1], group[0], mean, len(own), reference[1], *contrast)


def _replicates(values: Mapping[_Plant, float]) -> dict[object, float]:
    """Average one group's plants by named replicate, or else by plot; where there is only one of each, not at all."""
    keys: list[Callable[[_Plant], object]] = [lambda plant: plant.replicate or plant.plot, lambda plant: plant.plot, id]
    key = next((key for key in keys if len(set(map(key, values))) > 1), id)
    units = defaultdict(list)
    for plant, value in values.items():
        units[key(plant)].append(value)
    return {unit: float(np.mean(members)) for unit, members in units.items()}


def _contrast(
    own: Mapping[object, float], reference: Mapping[object, float]
) -> tuple[float, float | None, float | None]:
    """Return the relative difference and its interval: paired within named replicates if both have them, or Welch's."""
    blocks = [unit for unit in own if isinstance(unit, str) and unit in reference]
    if len(blocks) > 1:
        samples = [np.array([own[block] - reference[block] for block in blocks])]
    else:
        samples = [np.array(list(own.values())), -np.array(list(reference.values()))]
    gap, counts = sum(sample.mean() for sample in samples), np.array([len(sample) for sample in samples])
    if counts.min() < 2:
        return float(np.expm1(gap)), None, None
    variances = np.array([sample.var(ddof=1) for sample in samples]) / counts + 1e-18
    margin = stdtrit(variances.sum() ** 2 / (variances**2 / (counts - 1)).sum(), 0.975) * np.sqrt(variances.sum())
    return float(np.expm1(gap)), float(np.expm1(gap - margin)), float(np.expm1(gap + margin))
