"""The means of each plot on each visit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from plant_perception.store.layout import Layout, plot_key
from plant_perception.store.records import Site


class PlotRow(NamedTuple):
    plant_count: int
    mean_height_m: float | None
    mean_leaf_count: float | None
    mean_leaf_area_m2: float | None
    mean_leaf_length_m: float | None


def plot_rows(site: Site, layout: Layout) -> Iterator[tuple[int, dict[str, str], PlotRow]]:
    """Yield the visit's number, the plot's details and its row.

    Without a layout, the site is one plot. A plot that is drawn in several pieces gets one row.
    """
    pieces = layout.of_site(site.name)
    keys = {index: plot_key(piece.details) for index, piece in pieces.items()}
    plots = {keys[index]: piece.details for index, piece in pieces.items()} or {(): {}}
    for number, (visit, records) in enumerate(zip(site.visits, site.records, strict=True), 1):
        members = defaultdict(list)
        for record in records:
            members[keys.get(site.plots.get(record.plant.plant_id, -1), ())].append(record)
        for key, details in () if visit.damaged else plots.items():
            plants = [record.plant for record in members[key]]
            row = PlotRow(
                len(plants),
                _mean([plant.height_m for plant in plants]),
                _mean([plant.leaf_count for plant in plants]),
                _mean([plant.leaf_area_m2 for plant in plants]),
                _mean([leaf.length_m for record in members[key] for leaf in record.leaves]),
            )
            yield number, visit.details | details, row


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
