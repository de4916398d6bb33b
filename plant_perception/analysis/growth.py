"""Growth over the season: each leaf's appearance, elongation rate and final length, and each plant's phyllochron."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import linear_regression
from typing import NamedTuple

import numpy as np

from plant_perception.analysis.elongation import fit_elongation
from plant_perception.analysis.ranks import season_ranks
from plant_perception.store.records import LeafRow, Record, Site
from plant_perception.store.visits import DAY, Visit


class GrowthRow(NamedTuple):
    plant_id: int
    leaf_id: int
    rank: int | None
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
    fits = np.column_stack(fit_elongation(days, lengths, sds))
    ranks = {plant_id: season_ranks(track) for plant_id, track in tracks.items()}
    phyllochrons = {
        plant_id: _phyllochron(site.visits, list(tracks[plant_id]), series[plant_id], ranks[plant_id])
        for plant_id in series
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
            plant_id, leaf_id, ranks[plant_id].get(leaf_id), first, last, len(seen),
            _midway(site.visits[before - 1], site.visits[first - 1]) if before else "", fit[0], fit[1], fit[2], fit[3],
            phyllochrons[plant_id], " ".join(name for name, holds in flags.items() if holds),
        ))  # fmt: skip
    return rows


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
    visits: Sequence[Visit], numbers: list[int], series: Mapping[int, Mapping[int, LeafRow]], ranks: Mapping[int, int]
) -> float | None:
    """Return the days from one new leaf to the next. An old leaf that was found late does not count."""
    gaps = {after: (visits[before - 1], visits[after - 1]) for before, after in pairwise(numbers)}
    rising = [min(series[leaf_id]) for leaf_id in sorted(ranks, key=ranks.__getitem__)]
    firsts = [first for index, first in enumerate(rising) if first <= min(rising[index:])]
    births = [gaps[first] for first in firsts if first in gaps]
    days = [(before.moment + after.moment) / 2 / DAY for before, after in births if before.dated and after.dated]
    return linear_regression(range(len(days)), days).slope if days and days[-1] - days[0] >= 1 else None
