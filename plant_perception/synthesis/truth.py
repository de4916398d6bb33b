"""A simulated season on disk: a scan list to process, and beside it the truth to evaluate against."""

import csv
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement

from plant_perception.geometry.sheets import midrib_of
from plant_perception.io.writing import replacing
from plant_perception.synthesis.shoot import ALONG, Shoot
from plant_perception.synthesis.surfels import Surfels

EMERGENCE = datetime(2026, 5, 1, 9, tzinfo=timezone.utc)
SCANS, TRUE_CLOUDS, TRUE_LEAVES, TRUE_SKELETONS = (
    "scans.csv",
    "true_clouds.csv",
    "true_leaves.csv",
    "true_skeletons.csv",
)


def time_at(age: float) -> datetime:
    return EMERGENCE + timedelta(age)


def write_labelled(path: Path, scan: Surfels) -> None:
    """Write a PLY with the fields `plant_id` and `organ`."""
    columns = [*scan.points.T, scan.plants, scan.organs]
    vertices = np.rec.fromarrays(
        columns, dtype=[*((axis, "f4") for axis in "xyz"), ("plant_id", "i4"), ("organ", "i4")]
    )
    with replacing(path) as scratch:
        PlyData([PlyElement.describe(vertices, "vertex")]).write(scratch)


@dataclass
class Ledger:
    """Collects the visits that were simulated into a folder, and writes their tables."""

    folder: Path
    tables: dict[str, list[dict]] = field(default_factory=lambda: defaultdict(list))

    def add(
        self, site: str, age: float, scan: Path, labelled: Path, plants: Mapping[int, tuple[np.ndarray, Shoot]]
    ) -> None:
        """Note a visit, with the stem base and the shoot of each of its plants."""
        visit = {"site": site, "time": time_at(age).isoformat()}
        for table, path in ((SCANS, scan), (TRUE_CLOUDS, labelled)):
            self.tables[table].append({"path": path.relative_to(self.folder).as_posix()} | visit)
        for plant_id, (base, shoot) in plants.items():
            middles = {part.organ: base + midrib_of(part.grid)[ALONG // 2] for part in shoot.parts if part.is_blade}
            self.tables[TRUE_LEAVES] += [
                visit
                | {"true_plant": plant_id, "true_leaf": leaf_id}
                | _place("", base)
                | _place("leaf_", middles[leaf_id])
                | asdict(leaf)
                for leaf_id, leaf in shoot.leaves().items()
            ]
            skeleton = shoot.skeleton()
            self.tables[TRUE_SKELETONS] += [
                visit
                | {"true_plant": plant_id, "node": node, "parent": parent, "organ": organ, "radius_m": radius}
                | _place("", base + place)
                for node, (place, parent, radius, organ) in enumerate(zip(*vars(skeleton).values(), strict=True))
            ]

    def write(self) -> None:
        for name, rows in self.tables.items():
            if rows:
                with replacing(self.folder / name) as scratch, scratch.open("w", newline="") as stream:
                    writer = csv.DictWriter(stream, list(rows[0]))
                    writer.writeheader()
                    writer.writerows(
                        {key: f"{cell:.6g}" if isinstance(cell, float) else cell for key, cell in row.items()}
                        for row in rows
                    )


def _place(prefix: str, point: np.ndarray) -> dict[str, float]:
    return {f"{prefix}{axis}_m": float(value) for axis, value in zip("xyz", point, strict=True)}
