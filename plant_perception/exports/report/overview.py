"""What the report shows of a whole study: maps, growth curves, and the list to review."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from plant_perception.analysis.genotypes import group_of
from plant_perception.store.layout import Layout
from plant_perception.store.records import LeafRow, Record, Site

DOUBTFUL = 0.7  # a match with less confidence is listed
SHRINKING = 0.85  # of its last length; leaves don't shrink, so one that does was mismatched or mismeasured
MOST_LISTED = 5000
CURVES = ("leaf_area_m2", "height_m", "leaf_count")


def group_name(details: dict[str, str]) -> str:
    return ", ".join(filter(None, reversed(group_of(details))))


def site_map(site: Site, layout: Layout) -> dict[str, Any]:
    details = site.details()
    return {
        "name": site.name,
        "visits": [visit.stamp for visit in site.visits],
        "plants": [
            [plant_id, round(x, 3), round(y, 3), group_name(details[plant_id]), details[plant_id].get("plot", "")]
            for plant_id, (x, y) in sorted(site.positions.items())
        ],
        "outlines": [
            ring.tolist() for plot in layout.of_site(site.name).values() for rings in plot.polygons for ring in rings
        ],
    }


def curves(sites: Sequence[Site]) -> dict[str, Any]:
    """Return, for each group, the mean of its plants on each day with the half-width of its 95% interval."""
    dated = all(visit.dated for site in sites for visit in site.visits)
    values: dict[str, dict[str | int, list]] = defaultdict(lambda: defaultdict(list))
    for site in sites:
        for number, (visit, records) in enumerate(zip(site.visits, site.records, strict=True), 1):
            for record in records:
                traits = [getattr(record.plant, column) for column in CURVES]
                values[group_name(record.details)][visit.stamp[:10] if dated else number].append(traits)
    return {
        group: {
            "days": sorted(days),
            **{
                column: [_mean([row[i] for row in days[day]]) for day in sorted(days)]
                for i, column in enumerate(CURVES)
            },
        }
        for group, days in sorted(values.items())
    }


def _mean(values: list[float | None]) -> tuple[float | None, float]:
    known = np.array([value for value in values if value is not None])
    if len(known) < 2:
        return (float(known[0]) if len(known) else None), 0.0
    margin = stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / np.sqrt(len(known))
    return float(f"{known.mean():.4g}"), float(f"{margin:.3g}")


def review_list(sites: Sequence[Site]) -> dict[str, Any]:
    """Return what deserves a look, worst first, as rows of site, plant, leaf (0 for none), visit and reason."""
    found = sorted(
        (rank, index, plant_id, *entry)
        for index, site in enumerate(sites)
        for plant_id, track in site.tracks().items()
        for rank, *entry in _doubts(track)
    )
    return {"total": len(found), "rows": [row[1:] for row in found[:MOST_LISTED]]}


def _doubts(track: dict[int, Record]) -> Iterator[tuple[float, int, int, str]]:
    """Yield a rank for sorting, the leaf_id, the visit and the reasons. What the user has corrected is settled."""
    last: dict[int, LeafRow] = {}
    told: dict[int, set[str]] = defaultdict(set)  # a leaf's flag is listed only where it first shows
    for number, record in track.items():
        plant = record.plant
        unsure = plant.match_confidence < DOUBTFUL
        reasons = [f"plant matched with confidence {plant.match_confidence:.2f}"] * unsure + _flags(plant.flags)
        if reasons:
            yield plant.match_confidence - 1 if unsure else 2, 0, number, "; ".join(reasons)
        for leaf in record.leaves:
            rank, reasons, before = 2.0, [], last.get(leaf.leaf_id)
            if leaf.match_confidence < DOUBTFUL and not unsure:
                rank = leaf.match_confidence
                reasons.append(f"{'matched' if before else 'taken as new'} with confidence {rank:.2f}")
            if before and (share := _shrunk_to(before, leaf)) and "corrected" not in leaf.flags:
                rank = min(rank, share)
                reasons.append(f"shrank by {1 - share:.0%}")
            flags = [flag for flag in _flags(leaf.flags) if flag != "unaligned"]
            if reasons or not told[leaf.leaf_id].issuperset(flags):
                told[leaf.leaf_id].update(flags)
                yield rank, leaf.leaf_id, number, "; ".join(reasons + flags)
            last[leaf.leaf_id] = leaf


def _shrunk_to(before: LeafRow, leaf: LeafRow) -> float | None:
    if not before.length_m or not leaf.length_m or leaf.length_m >= SHRINKING * before.length_m:
        return None
    noise = np.hypot(before.length_sd_m or 0, leaf.length_sd_m or 0)
    return leaf.length_m / before.length_m if before.length_m - leaf.length_m > 2 * noise else None


def _flags(flags: str) -> list[str]:
    return [flag.replace("_", " ") for flag in flags.split() if flag != "corrected"]
