"""Growth over the season: each leaf's appearance, elongation rate and final length, and each plant's phyllochron."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import linear_regression, median_low
from typing import NamedTuple

import numpy as np

from plant_perception.study.records import LeafRow, Record, Site
from plant_perception.study.visits import DAY, Visit

CURVE_ERROR = 0.02  # of a leaf's length: how far true growth strays from a ramp and a plateau
LEAST_RISE = 0.15  # of a leaf's length; a leaf that grew less while watched was already about done
OUTLIER = 3.0  # standard deviations at which a length counts half


class GrowthRow(NamedTuple):
    plant_id: int
    leaf_id: int
    rank: int
    first_visit: int
    last_visit: int
    visits_seen: int
    appearance_time: str
    elongation_rate_m_per_day: float | None
    elongation_rate_sd_m_per_day: float | None
    final_length_m: float | None
    final_length_sd_m: float | None
    phyllochron_days: float | None
    flags: str


class Ramps(NamedTuple):
    """For each leaf; NaN where its lengths don't tell."""

    rates: np.ndarray
    rate_sds: np.ndarray
    finals: np.ndarray
    final_sds: np.ndarray


def growth_rows(site: Site) -> list[GrowthRow]:
    tracks = site.tracks()
    series = {plant_id: _leaf_series(track) for plant_id, track in tracks.items()}
    keys = [(plant_id, leaf_id) for plant_id, leaves in series.items() for leaf_id in leaves]
    lengths, sds = np.full((2, len(keys), len(site.visits)), np.nan)
    for index, (plant_id, leaf_id) in enumerate(keys):
        for number, leaf in series[plant_id][leaf_id].items():
            lengths[index, number - 1], sds[index, number - 1] = leaf.length_m, leaf.length_sd_m
    lengths[:, [not visit.dated for visit in site.visits]] = np.nan
    days = np.array([(visit.moment - site.visits[0].moment) / DAY for visit in site.visits])
    fits = np.column_stack(fit_ramps(days, lengths, sds))
    phyllochrons = {
        plant_id: _phyllochron(site.visits, list(tracks[plant_id]), series[plant_id]) for plant_id in series
    }

    rows = []
    for (plant_id, leaf_id), fit in zip(keys, np.where(np.isnan(fits), None, fits).tolist(), strict=True):  # type: ignore[call-overload]
        seen = series[plant_id][leaf_id]
        first, last = min(seen), max(seen)
        before = max((number for number in tracks[plant_id] if number < first), default=None)
        flags = {
            "mixed_models": len({site.visits[number - 1].model for number in seen}) > 1,
            "still_growing": fit[0] is not None and fit[2] is None,
            "corrected": any("corrected" in leaf.flags for leaf in seen.values()),
            "unaligned": "unaligned" in seen[first].flags,
        }
        rows.append(GrowthRow(
            plant_id, leaf_id, median_low(leaf.rank for leaf in seen.values()), first, last, len(seen),
            _midway(site.visits[before - 1], site.visits[first - 1]) if before else "", fit[0], fit[1], fit[2], fit[3],
            phyllochrons[plant_id], " ".join(name for name, holds in flags.items() if holds),
        ))  # fmt: skip
    return rows


def fit_ramps(days: np.ndarray, lengths: np.ndarray, sds: np.ndarray) -> Ramps:
    """Fit each row of (L, V) lengths with a steady rise that ends in a plateau, giving outliers little weight.

    NaN stands for a visit that did not see the leaf, or for an unknown standard deviation.
    """
    seen = np.isfinite(lengths)
    lengths = np.where(seen, lengths, 0.0)
    size = np.maximum(lengths.max(axis=1, initial=0.0), 1e-6)
    precisions = seen / (np.nan_to_num(sds) ** 2 + (CURVE_ERROR * size[:, None]) ** 2)
    ends = np.interp(np.arange(4 * len(days) - 3)[::-1] / 4, np.arange(len(days)), days)  # where the rise may end
    weights = precisions
    for _ in range(4):
        end, rate, final, rate_variance = _best_ramps(days, ends, lengths, weights)
        misfits = (lengths - final[:, None] - rate[:, None] * np.minimum(days - end[:, None], 0)) ** 2 * precisions
        weights = precisions / (1 + misfits / OUTLIER**2)

    first, last = np.where(seen, days, np.inf).min(axis=1), np.where(seen, days, -np.inf).max(axis=1)
    rising, level = seen & (days <= end[:, None]), seen & (days >= end[:, None])
    with np.errstate(invalid="ignore", divide="ignore"):
        grew = rate * (np.minimum(end, last) - first) > LEAST_RISE * size
        level = np.where(grew[:, None], level, seen)
        scatter = np.maximum(
            (misfits * weights / precisions.clip(1e-12)).sum(axis=1) / (seen.sum(axis=1) - 2).clip(1), 1
        )
        plateau = (weights * level).sum(axis=1)
        has_rate = grew & (np.where(rising, days, -np.inf).max(axis=1) - first >= 0.5)
        has_final = last - np.where(level, days, np.inf).min(axis=1) >= np.where(grew, 0.5, 2.0)
        return Ramps(
            np.where(has_rate, rate, np.nan),
            np.where(has_rate, np.sqrt(rate_variance * scatter), np.nan),
            np.where(has_final, (weights * level * lengths).sum(axis=1) / plateau, np.nan),
            np.where(has_final, np.sqrt(scatter / plateau), np.nan),
        )


def _best_ramps(days: np.ndarray, ends: np.ndarray, lengths: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Regress on the days left until each possible end of the rise, and keep the end that explains the most."""
    ahead = np.minimum(days[:, None] - ends, 0)
    total = weights.sum(axis=1, keepdims=True).clip(1e-12)
    mean_ahead, mean_length = weights @ ahead / total, (weights * lengths).sum(axis=1, keepdims=True) / total
    spread = np.maximum(weights @ ahead**2 - total * mean_ahead**2, 1e-6 * total)
    rates = np.maximum((weights * (lengths - mean_length)) @ ahead / spread, 0)
    explained = rates**2 * spread
    best = (explained >= explained.max(axis=1, keepdims=True) * (1 - 1e-7)).argmax(axis=1)  # of equals, the latest
    rows = np.arange(len(best))
    return [ends[best], rates[rows, best], (mean_length - rates * mean_ahead)[rows, best], 1 / spread[rows, best]]


def _leaf_series(track: Mapping[int, Record]) -> dict[int, dict[int, LeafRow]]:
    series: dict[int, dict[int, LeafRow]] = defaultdict(dict)
    for number, record in track.items():
        for leaf in record.leaves:
            series[leaf.leaf_id][number] = leaf
    return dict(sorted(series.items()))


def _midway(before: Visit, after: Visit) -> str:
    known = before.dated and after.dated
    return (before.time + (after.time - before.time) / 2).isoformat(timespec="seconds") if known else ""


def _phyllochron(
    visits: Sequence[Visit], numbers: list[int], series: Mapping[int, Mapping[int, LeafRow]]
) -> float | None:
    """Return the days from one new leaf to the next. A leaf that is gone after one sighting does not count."""
    gaps = {after: (visits[before - 1], visits[after - 1]) for before, after in pairwise(numbers)}
    firsts = sorted(min(seen) for seen in series.values() if len(seen) > 1 or numbers[-1] in seen)
    births = [gaps[first] for first in firsts if first in gaps]
    days = [(before.moment + after.moment) / 2 / DAY for before, after in births if before.dated and after.dated]
    return linear_regression(range(len(days)), days).slope if days and days[-1] - days[0] >= 1 else None
