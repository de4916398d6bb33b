"""A script for each plant, with its points and leaves on every visit. The page loads one when it is looked at."""

import json
import sqlite3
from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plant_perception.analysis.growth import GrowthRow
from plant_perception.io.outputs import Outputs
from plant_perception.store.points import DamagedPoints, plant_points
from plant_perception.store.records import Record, Site
from plant_perception.store.sightings import read_identities

POINT_BUDGET = 15_000_000  # in the whole report, at under 6 bytes each
FEWEST_POINTS, MOST_POINTS = 600, 8000  # of a plant on one visit
STEPS = 1023  # a point is packed as three coordinates of ten bits


def write_plants(
    connection: sqlite3.Connection, sites: Sequence[Site], fitted: Mapping[str, Sequence[GrowthRow]], outputs: Outputs
) -> None:
    sightings = sum(len(records) for site in sites for records in site.records)
    budget = int(np.clip(POINT_BUDGET / max(sightings, 1), FEWEST_POINTS, MOST_POINTS))
    for index, site in enumerate(sites):
        growth = defaultdict(list)
        for row in fitted[site.name]:
            growth[row.plant_id].append(row._asdict())
        for plant_id, visits in _visits(connection, site, budget, outputs.warnings).items():
            plant = json.dumps({"visits": visits, "growth": growth[plant_id]}, separators=(",", ":"))
            path = outputs.folder / "plants" / f"{index}-{plant_id}.js"
            outputs.write_text(path, f"plantLoaded({index},{plant_id},{plant});\n", b"plantLoaded(")
    outputs.remove_others(outputs.folder / "plants")


def _visits(
    connection: sqlite3.Connection, site: Site, budget: int, warnings: list[str]
) -> dict[int, list[dict[str, Any]]]:
    plants = defaultdict(list)
    for number, (visit, records) in enumerate(zip(site.visits, site.records, strict=True), 1):
        by_row, identities = {record.row: record for record in records}, read_identities(connection, visit)
        try:
            for row, points, organs in plant_points(connection, visit):
                record = by_row[row]
                leaf_ids = np.array([0, *(link.id for link in identities[row].leaves)])
                # Turned into the frame in which the plant's visits agree, so that a leaf stays put between them.
                cloud = _packed(points @ record.identity.pose[:3, :3].T, leaf_ids[organs], record, budget)
                plants[record.plant.plant_id].append({"number": number, "leaves": _leaves(record), **cloud})
        except DamagedPoints as error:
            warnings.append(str(error))
    return plants


def _leaves(record: Record) -> dict[int, dict[str, Any]]:
    return {
        leaf.leaf_id: {
            "rank": leaf.rank,
            "length_m": _rounded(leaf.length_m, leaf.length_sd_m),
            "width_m": _rounded(leaf.width_m, leaf.width_sd_m),
            "area_m2": _rounded(leaf.area_m2, leaf.area_sd_m2),
            "confidence": round(leaf.match_confidence, 2),
            "flags": leaf.flags,
        }
        for leaf in record.leaves
    }


def _rounded(*values: float | None) -> list[float | None]:
    return [None if value is None else float(f"{value:.4g}") for value in values]


def _packed(points: np.ndarray, leaf_ids: np.ndarray, record: Record, budget: int) -> dict[str, Any]:
    """Return a sample of the points, sorted by leaf_id, with the count of each. Excluded leaves are left out."""
    order = np.argsort(leaf_ids, kind="stable")
    shown = {0, *(leaf.leaf_id for leaf in record.leaves)}
    ids, starts, counts = np.unique(leaf_ids[order], return_index=True, return_counts=True)
    runs, samples = [], [np.empty(0, int)]
    for leaf_id, start, count in zip(ids.tolist(), starts.tolist(), counts.tolist(), strict=True):
        if leaf_id in shown:
            taken = min(count, max(budget * count // len(points), 20))
            runs.append((leaf_id, taken))
            samples.append(order[start + np.arange(taken) * count // taken])
    points = points[np.concatenate(samples)]
    low, high = points.min(axis=0, initial=0), points.max(axis=0, initial=1e-6)
    x, y, z = np.round((points - low) / (high - low) * STEPS).astype("<u4").T
    return {
        "low": low.tolist(),
        "high": high.tolist(),
        "runs": runs,
        "points": b64encode((x | y << 10 | z << 20).tobytes()).decode(),
    }
