"""Traits against a table of measurements, such as a ruler's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from plant_perception.errors import InputError
from plant_perception.evaluation.occasions import visit_at
from plant_perception.geometry.overlay import laid_onto
from plant_perception.geometry.pairs import cheapest_pairs
from plant_perception.io.scan_list import time_text
from plant_perception.io.tables import Columns, Row, read_table
from plant_perception.io.times import column_formats, parse_time
from plant_perception.io.writing import replacing
from plant_perception.store.records import LeafRow, Record, Site
from plant_perception.store.sightings import read_sighting
from plant_perception.study.reader import Study, choose_site

LENGTHS, AREAS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}, {"m2": 1.0, "cm2": 1e-4, "mm2": 1e-6}
TRAITS = {"length_m": LENGTHS, "width_m": LENGTHS, "area_m2": AREAS, "height_m": LENGTHS}
WHEN: Columns = {"time": ("date", "datetime", "visit")}
WHO: Columns = {"plant_id": ("plant",), "leaf_id": ("leaf",), "rank": ("leaf_rank",), "x_m": ("x",), "y_m": ("y",)}
LEAF_POINT = ("leaf_x_m", "leaf_y_m", "leaf_z_m")
UNMEASURED = ("", "na", "n/a", "nan", "-", ".")
PLANT_REACH = 0.1  # m
LEAF_REACH = 0.3  # of its length, from its midrib


@dataclass(frozen=True)
class Accuracy:
    """One trait's pairs of values, in its unit. `missed` counts the measurements that the study has no value for."""

    measured: np.ndarray
    estimated: np.ndarray
    missed: int

    @property
    def bias(self) -> float:
        return float(np.mean(self.estimated - self.measured))

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean((self.estimated - self.measured) ** 2)))

    @property
    def r2(self) -> float | None:
        """The share of variance explained by the estimates as they are, with no line fitted."""
        return float(1 - self.rmse**2 / self.measured.var()) if np.ptp(self.measured) else None


def evaluate_measurements(
    folder: str | Path, table: str | Path, plot: str | Path | None = None, *, align: bool = False
) -> dict[str, Accuracy]:
    """Compare a study with a table of measurements, and draw them against each other into `plot`."""
    rows = read_table(Path(table), WHEN, WHO)
    columns = _trait_columns(rows[0], Path(table))
    formats = column_formats([time_text(row) for row in rows])
    pairs = defaultdict(list)
    with Study(folder) as study:
        study.require_whole()
        sites, plants = {site.name: site for site in study.sites()}, []
        for row in rows:
            site = sites[choose_site(study.visits, row.cells.get("site"), f"Give {row.where} a `site`")]
            filled = [trait for trait, (name, _) in columns.items() if row.cells[name].casefold() not in UNMEASURED]
            if filled:
                plants.append((row, filled, _find_plant(site.records[_visit_index(site, row, formats)], row)))
        leaves = _find_leaves(
            study, [(row, record) for row, filled, record in plants if record and filled != ["height_m"]], align
        )
    for row, filled, record in plants:
        for trait in filled:
            subject = record and record.plant if trait == "height_m" else leaves.get(row.where)
            pairs[trait].append((row.number(columns[trait][0]) * columns[trait][1], getattr(subject, trait, None)))
    results = {}
    for trait in filter(pairs.__contains__, TRAITS):
        known = np.array([pair for pair in pairs[trait] if pair[1] is not None]).reshape(-1, 2)
        if len(known):
            results[trait] = Accuracy(known[:, 0], known[:, 1], len(pairs[trait]) - len(known))
    if not results:
        raise InputError(f"{table}: no row names a plant and leaf that the study has. Compare its ids with leaves.csv.")
    if plot:
        with replacing(Path(plot)) as scratch:
            draw(results, scratch)
    return results


def _trait_columns(row: Row, table: Path) -> dict[str, tuple[str, float]]:
    """Return the heading of each trait in the table, with the factor that turns its unit into ours."""
    columns = {}
    for trait, units in TRAITS.items():
        name = trait.rpartition("_")[0]
        spellings = [
            f"{prefix}{name}" for prefix in ("", "leaf_", "blade_", "plant_") if (prefix, name) != ("plant_", "length")
        ]
        found = [
            (f"{one}_{unit}", factor)
            for one in spellings
            for unit, factor in units.items()
            if f"{one}_{unit}" in row.cells
        ]
        if found:
            columns[trait] = found[0]
        elif any(one in row.cells for one in spellings):
            raise InputError(f"{table}: `{name}` has no unit. Call it {', '.join(f'{name}_{unit}' for unit in units)}.")
    if not columns:
        raise InputError(
            f"{table}: there is nothing to compare. Give it a column such as length_mm, width_cm or area_cm2."
        )
    return columns


def _visit_index(site: Site, row: Row, formats: set[str]) -> int:
    text = time_text(row) or row.text("time")
    if not (text.isdecimal() and len(text) < 5):
        return site.visits.index(visit_at(site.visits, parse_time(text, row.where, formats), row.where))
    if not 1 <= int(text) <= len(site.visits):
        raise InputError(f"{row.where}: the site has no visit {text}. Its visits are 1 to {len(site.visits)}.")
    return int(text) - 1


def _find_plant(records: Sequence[Record], row: Row) -> Record | None:
    if row.cells.get("plant_id"):
        plant_id = row.number("plant_id")
        return next((record for record in records if record.plant.plant_id == plant_id), None)
    if row.cells.get("x_m") and records:
        x, y = row.number("x_m"), row.number("y_m")
        distances = [np.hypot(record.plant.x_m - x, record.plant.y_m - y) for record in records]
        return records[int(np.argmin(distances))] if min(distances) < PLANT_REACH else None
    if len(records) > 1:
        raise InputError(f"{row.where}: which plant is it? Give `plant_id`, or `x_m` and `y_m` of its stem base.")
    return records[0] if records else None


def _find_leaves(study: Study, wanted: Sequence[tuple[Row, Record]], align: bool) -> dict[str, LeafRow]:
    """Return the leaf that each row means, by the row's place in its table."""
    found: dict[str, LeafRow] = {}
    by_point = defaultdict(list)
    for row, record in wanted:
        column = next((name for name in ("leaf_id", LEAF_POINT[0], "rank") if row.cells.get(name)), None)
        if column is None:
            raise InputError(
                f"{row.where}: which leaf is it? Give `leaf_id`, `rank`, or a point in {', '.join(LEAF_POINT)}."
            )
        if column in LEAF_POINT:
            by_point[record.row].append((row, record))
        elif leaves := [leaf for leaf in record.leaves if getattr(leaf, column) == row.number(column)]:
            found[row.where] = leaves[0]
    for group in by_point.values():
        found |= _leaves_at(study, group[0][1], [row for row, _ in group], align)
    return found


def _leaves_at(study: Study, record: Record, rows: Sequence[Row], align: bool) -> dict[str, LeafRow]:
    """Pair points with the midribs that they lie near. A leaf that we merged with another answers for only one."""
    sighting = read_sighting(study.connection, record.row, study.visits[0].time)
    midribs = {
        link.id: leaf.blade.midrib for link, leaf in zip(sighting.identity.leaves, sighting.plant.leaves, strict=True)
    }
    points = np.array([[row.number(name) for name in LEAF_POINT] for row in rows]) - sighting.plant.base
    places, place_of_row = np.unique(points, axis=0, return_inverse=True)
    if align and midribs:
        places = laid_onto(places, places, np.vstack(list(midribs.values())), turning=False)
    costs = np.ones((len(places), len(record.leaves)))
    for index, leaf in enumerate(record.leaves):
        costs[:, index] = cdist(places, midribs[leaf.leaf_id]).min(axis=1) / (LEAF_REACH * (leaf.length_m or 1e-9))
    chosen = cheapest_pairs(costs)
    return {
        row.where: record.leaves[chosen[i]]
        for row, i in zip(rows, place_of_row.ravel().tolist(), strict=True)
        if i in chosen
    }


def draw(results: dict[str, Accuracy], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((3.8 * len(results), 4), layout="constrained")
    for axes, (trait, accuracy) in zip(
        figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True
    ):
        unit, factor = ("cm²", 1e4) if trait == "area_m2" else ("mm", 1e3)
        limits = (0, 1.05 * factor * max(accuracy.measured.max(), accuracy.estimated.max()))
        axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
        axes.scatter(accuracy.measured * factor, accuracy.estimated * factor, s=14, alpha=0.7, linewidths=0)
        axes.set(xlim=limits, ylim=limits, aspect="equal", xlabel=f"measured, {unit}", ylabel=f"estimated, {unit}")
        axes.set_title(trait.rpartition("_")[0].capitalize())
        lines = [
            f"n {len(accuracy.measured)}",
            f"bias {accuracy.bias * factor:+.1f}",
            f"RMSE {accuracy.rmse * factor:.1f}",
        ]
        lines += [] if accuracy.r2 is None else [f"R² {accuracy.r2:.3f}"]
        axes.text(0.04, 0.96, "\n".join(lines), transform=axes.transAxes, va="top")
    figure.savefig(path, format="png", dpi=130)
