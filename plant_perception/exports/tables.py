"""The rows of each table, for one site."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from plant_perception.analysis.coverage import blind_to
from plant_perception.analysis.growth import GrowthRow, growth_rows
from plant_perception.analysis.plots import PlotRow, plot_rows
from plant_perception.store.calibrations import errors_of
from plant_perception.store.layout import Layout
from plant_perception.store.records import BranchRow, LeafRow, PlantRow, Record, Site
from plant_perception.store.visits import Visit
from plant_perception.tracking.events import correspondences

VISIT = ("site", "visit", "time")
MOUNT = ("x_m", "y_m", "z_m", "roll_rad", "pitch_rad", "yaw_rad")
ERRORS = (
    *((f"shift_{axis}", "m") for axis in "xyz"),
    *((f"turn_{axis}", "rad") for axis in "xyz"),
    ("delay", "s"),
)


@dataclass(frozen=True)
class Block:
    """Rows that share their first cells and their details."""

    head: tuple
    rows: Sequence[tuple]
    details: Mapping[str, str]


@dataclass(frozen=True)
class Sources:
    """What the tables tell of beside the study's file."""

    layout: Layout
    cloud: Callable[[Visit], Path]  # relative to the tables


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    blocks: Callable[[Site, Sources], Iterator[Block]]
    detailed: bool = True  # whether the columns of the scan list and the layout follow


def _visits(site: Site, sources: Sources) -> Iterator[Block]:
    for number, (visit, records) in enumerate(zip(site.visits, site.records, strict=True), 1):
        counts = (None, None) if visit.damaged else (len(records), sum(len(record.leaves) for record in records))
        blurred = any("blurred" in leaf.flags.split() for record in records for leaf in record.leaves)
        flags = " ".join(
            visit.flags.split()
            + ["blurred"] * blurred
            + ["unaligned"] * (not site.aligned(visit))
            + ["damaged"] * visit.damaged
        )
        row = (
            visit.source,
            sources.cloud(visit).as_posix(),
            visit.key,
            visit.model,
            *counts,
            flags,
            site.blurs[number - 1],
        )
        yield Block((site.name, number, visit.stamp), [row], visit.details)


def _calibrations(site: Site, sources: Sources) -> Iterator[Block]:
    for number, (visit, calibrations) in enumerate(zip(site.visits, site.calibrations, strict=True), 1):
        for one in calibrations:
            deviations = [deviation if math.isfinite(deviation) else None for deviation in one.deviations]
            row = (one.sensor, one.parent, *one.found, *errors_of(one).tolist(), *deviations)
            yield Block((site.name, number, visit.stamp), [row], {})


def _by_plant(rows: Callable[[Record], Sequence[tuple]]) -> Callable[[Site, Sources], Iterator[Block]]:
    def blocks(site: Site, sources: Sources) -> Iterator[Block]:
        for number, (visit, records) in enumerate(zip(site.visits, site.records, strict=True), 1):
            head = (site.name, number, visit.stamp)
            yield from (Block(head, rows(record), record.details) for record in records)

    return blocks


def _correspondences(site: Site, sources: Sources) -> Iterator[Block]:
    chains = defaultdict(list)
    for number, visit in enumerate(site.visits, 1):
        chains[visit.chain].append(number)
    blind = {
        number: blind_to(visit, {record.plant.plant_id for record in records}, site.positions)
        for number, (visit, records) in enumerate(zip(site.visits, site.records, strict=True), 1)
    }
    for plant_id, track in site.tracks().items():
        identities = {number: record.identity for number, record in track.items()}
        numbers = [number for number in chains[site.visits[min(track) - 1].chain] if plant_id not in blind[number]]
        events = correspondences(plant_id, identities, numbers)
        rows = [
            (plant_id, one.kind, one.organ_id, one.from_visit, one.to_visit, one.event, one.confidence)
            for one in events
        ]
        yield Block((site.name,), rows, {})


def _growth(site: Site, sources: Sources) -> Iterator[Block]:
    details = site.details()
    return (Block((site.name,), [row], details[row.plant_id]) for row in growth_rows(site))


def _plots(site: Site, sources: Sources) -> Iterator[Block]:
    for number, details, row in plot_rows(site, sources.layout):
        yield Block((site.name, number, site.visits[number - 1].stamp), [row], details)


TABLES = {
    "visits": Table(
        (*VISIT, "source", "cloud", "visit_id", "model", "plant_count", "leaf_count", "flags", "blur_m"), _visits
    ),
    "plants": Table((*VISIT, *PlantRow._fields), _by_plant(lambda record: [record.plant])),
    "leaves": Table((*VISIT, *LeafRow._fields), _by_plant(lambda record: record.leaves)),
    "branches": Table((*VISIT, *BranchRow._fields), _by_plant(lambda record: record.branches), detailed=False),
    "correspondences": Table(
        ("site", "plant_id", "kind", "organ_id", "from_visit", "to_visit", "event", "confidence"),
        _correspondences,
        detailed=False,
    ),
    "plots": Table((*VISIT, *PlotRow._fields), _plots),
    "growth": Table(("site", *GrowthRow._fields), _growth),
    "calibrations": Table(
        (
            *(*VISIT, "sensor", "parent", *MOUNT),
            *(f"{name}_{unit}" for name, unit in ERRORS),
            *(f"{name}_sd_{unit}" for name, unit in ERRORS),
        ),
        _calibrations,
        detailed=False,
    ),
}
