"""A site's plants as flat records with ids and corrections applied: what tables, report and evaluation read."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from pydantic_core import from_json

from plant_perception.errors import InputError
from plant_perception.model import Calibration, Identity, Link
from plant_perception.store import codec
from plant_perception.store.calibrations import read_calibrations
from plant_perception.store.damage import MEND
from plant_perception.store.layout import Layout
from plant_perception.store.observations import median_blur
from plant_perception.store.visits import Visit, select_visits


class PlantRow(NamedTuple):
    plant_id: int
    x_m: float
    y_m: float
    z_m: float
    height_m: float
    leaf_count: int
    leaf_area_m2: float | None
    stem_length_m: float | None
    plausibility: float | None
    match_confidence: float
    flags: str


class LeafRow(NamedTuple):
    plant_id: int
    leaf_id: int
    rank: int
    length_m: float | None
    width_m: float | None
    area_m2: float | None
    length_sd_m: float | None
    width_sd_m: float | None
    area_sd_m2: float | None
    petiole_length_m: float | None
    inclination_deg: float | None
    insertion_angle_deg: float | None
    azimuth_deg: float | None
    completeness: float | None
    match_confidence: float
    flags: str


class BranchRow(NamedTuple):
    plant_id: int
    branch_id: int
    x_m: float
    y_m: float
    z_m: float
    angle_deg: float | None
    length_m: float | None
    internode_m: float | None


@dataclass(frozen=True)
class Record:
    """One plant on one visit."""

    row: int  # in the table `plants`
    plant: PlantRow
    leaves: list[LeafRow]
    branches: list[BranchRow]
    identity: Identity  # less the excluded leaves
    details: dict[str, str]  # of its plot and its scan


@dataclass(frozen=True)
class Site:
    name: str
    visits: Sequence[Visit]  # visit number n is visits[n - 1]
    records: Sequence[Sequence[Record]]  # for each visit, by plant_id
    positions: dict[int, tuple[float, float]]  # of each plant_id, in the frame in which the visits agree
    plots: dict[int, int]  # the index in the layout of each plant_id that stands in a plot
    blurs: Sequence[float | None]  # for each visit, of its map
    calibrations: Sequence[Sequence[Calibration]]  # for each visit, as it found them

    def aligned(self, visit: Visit) -> bool:
        return visit.chain == min(other.chain for other in self.visits)

    def details(self) -> dict[int, dict[str, str]]:
        """Return each plant's plot, genotype and so on, as of its last visit."""
        return {record.plant.plant_id: record.details for records in self.records for record in records}

    def tracks(self) -> dict[int, dict[int, Record]]:
        """Return each plant's records by visit number."""
        tracks: dict[int, dict[int, Record]] = defaultdict(dict)
        for number, records in enumerate(self.records, 1):
            for record in records:
                tracks[record.plant.plant_id][number] = record
        return dict(sorted(tracks.items()))


def read_sites(connection: sqlite3.Connection, layout: Layout) -> Iterator[Site]:
    marks: dict[int, dict[int, str]] = defaultdict(dict)
    for row, leaf, kind in connection.execute("SELECT plant, leaf, kind FROM marks ORDER BY kind"):
        marks[row][leaf] = kind  # an exclusion sorts last, and so outweighs a correction
    for name, group in groupby(select_visits(connection), key=lambda visit: visit.site):
        visits = list(group)
        main = min(visit.chain for visit in visits)
        records = [_readable(connection, visit, visit.chain == main, marks) for visit in visits]
        positions = plant_positions(connection, name)
        plots = layout.locate(name, positions)
        for record in (record for group in records for record in group):
            if record.plant.plant_id in plots:
                record.details.update(layout.plots[plots[record.plant.plant_id]].details)
        blurs = [median_blur(connection, visit) for visit in visits]
        calibrations = [read_calibrations(connection, visit) for visit in visits]
        yield Site(name, visits, records, positions, plots, blurs, calibrations)


def layout_warnings(connection: sqlite3.Connection, layout: Layout) -> list[str]:
    warnings = []
    for site in sorted({visit.site for visit in select_visits(connection)}):
        positions = plant_positions(connection, site)
        if outside := len(positions) - len(layout.locate(site, positions)):
            x, y = zip(*positions.values(), strict=True)
            warnings.append(
                f"{outside} of the {len(positions)} plants of site {site} stand in no plot. The plants span "
                f"x={min(x):.2f} to {max(x):.2f} and y={min(y):.2f} to {max(y):.2f}; draw the layout in that frame"
            )
    return warnings


def plant_positions(connection: sqlite3.Connection, site: str) -> dict[int, tuple[float, float]]:
    """Place each plant by its first sighting, so that it keeps one plot all season."""
    rows = connection.execute(
        "SELECT plant_id, x, y, z, i.document, i.arrays FROM identities i JOIN plants p ON p.id = i.plant JOIN "
        "(SELECT plant, min(moment) FROM visits v JOIN identities ON visit = v.id "
        "WHERE site = ? AND state = 'final' AND v.id NOT IN damaged GROUP BY plant_id) USING (plant)",
        (site,),
    )
    return {
        plant_id: tuple((codec.array(from_json(document)["pose"], arrays)[:2] @ (x, y, z, 1.0)).tolist())
        for plant_id, x, y, z, document, arrays in rows
    }


def _readable(
    connection: sqlite3.Connection, visit: Visit, aligned: bool, marks: dict[int, dict[int, str]]
) -> list[Record]:
    try:
        return [] if visit.damaged else _read_visit(connection, visit, aligned, marks)
    except codec.UNREADABLE as error:  # in format 1, which has no checksums
        raise InputError(f"{visit.name}, is damaged in the study. {MEND}.") from error


def _read_visit(
    connection: sqlite3.Connection, visit: Visit, aligned: bool, marks: dict[int, dict[int, str]]
) -> list[Record]:
    """Read the documents as they are: building the model's objects would take several times as long."""
    rows = connection.execute(
        "SELECT p.id, p.x, p.y, p.z, p.document, p.arrays, i.document, i.arrays "
        "FROM identities i JOIN plants p ON p.id = i.plant WHERE i.visit = ? ORDER BY i.plant_id",
        (visit.id,),
    )
    records = []
    for row, x, y, z, document, arrays, links, link_arrays in rows:
        plant, marked = from_json(document), marks.get(row, {})
        identity, leaves = _leaves(plant, from_json(links), link_arrays, marked, aligned)
        areas = [leaf.area_m2 for leaf in leaves if leaf.area_m2 is not None]
        summary = PlantRow(
            identity.plant.id, x, y, z, plant["height_m"], len(leaves), sum(areas) if areas else None,
            plant["stem_length_m"], plant["plausibility"], identity.plant.confidence,
            _flags(plant["flags"], 0 in marked, aligned),
        )  # fmt: skip
        branches = []
        for link, fork in zip(identity.branches, plant["forks"], strict=True):
            dx, dy, dz = codec.array(fork["crotch"], arrays).tolist()
            sizes = fork["angle_deg"], fork["length_m"], fork["internode_m"]
            branches.append(BranchRow(identity.plant.id, link.id, x + dx, y + dy, z + dz, *sizes))
        records.append(Record(row, summary, sorted(leaves), sorted(branches), identity, dict(visit.details)))
    return records


def _leaves(
    plant: dict[str, Any], links: dict[str, Any], link_arrays: bytes, marked: dict[int, str], aligned: bool
) -> tuple[Identity, list[LeafRow]]:
    plant_id, rows = links["plant"]["id"], []
    for number, (link, leaf) in enumerate(zip(links["leaves"], plant["leaves"], strict=True), 1):
        mark = marked.get(number)
        if mark and mark != "corrected":
            continue
        blade, place = leaf["blade"], leaf["placement"]
        rows.append(LeafRow(
            plant_id, link["id"], place["rank"], blade["length_m"], blade["width_m"], blade["area_m2"],
            blade["length_sd_m"], blade["width_sd_m"], blade["area_sd_m2"], place["petiole_length_m"],
            place["inclination_deg"], place["insertion_angle_deg"], place["azimuth_deg"], blade["completeness"],
            1.0 if mark else link["confidence"], _flags(blade["flags"], bool(mark), aligned),
        ))  # fmt: skip
    identity = Identity(
        Link(plant_id, 1.0 if 0 in marked else links["plant"]["confidence"]),
        tuple([Link(row.leaf_id, row.match_confidence) for row in rows]),
        tuple([Link(link["id"], link["confidence"]) for link in links["branches"]]),
        codec.array(links["pose"], link_arrays),
    )
    return identity, rows


def _flags(flags: list[str], corrected: bool, aligned: bool) -> str:
    return " ".join(flags + ["corrected"] * corrected + ["unaligned"] * (not aligned))
