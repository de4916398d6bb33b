"""The sensors' calibrations: those that each visit started from and found, and what they tell the engineer."""

import json
import math
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import TypeAdapter
from scipy.spatial.transform import Rotation

from plant_perception.errors import InputError
from plant_perception.model import Calibration
from plant_perception.store import database
from plant_perception.store.visits import Visit, moment_of

Role = Literal["initial", "found"]

# Each of these has an entry for each of a calibration's `deviations`.
PARTS = (
    *(f"shift along {axis}" for axis in "xyz"),
    *(f"turn about {axis}" for axis in "xyz"),
    "delay",
)
UNITS = ("mm",) * 3 + ("degrees",) * 3 + ("ms",)
PER_SI_UNIT = np.repeat([1000, math.degrees(1), 1000], [3, 3, 1])
DECIMALS = (1,) * 3 + (2,) * 3 + (0,)
UNSHOWN = np.repeat([5, 0.3, 15], [3, 3, 1])  # in UNITS; a larger deviation is as large as a usual error
NEGLIGIBLE = np.repeat([2, 0.1, 5], [3, 3, 1])  # in UNITS; at a metre and a walking pace, about a voxel
SIGNIFICANT = 3  # deviations; with seven parts, two would blame one sound sensor in four

_from_fields = TypeAdapter(Calibration).validate_python


def latest_calibrations(folder: str | Path, site: str, before: datetime | None) -> tuple[Calibration, ...]:
    """Return what a visit starts from, as `calibrations_before` does; nothing where there is no study to read."""
    try:
        with database.reading(Path(folder)) as connection:
            return calibrations_before(connection, site, before)
    except (InputError, OSError, ValueError):  # a drive can do without them
        return ()


def calibrations_before(connection: sqlite3.Connection, site: str, before: datetime | None) -> tuple[Calibration, ...]:
    """Return each sensor's calibration from the site's latest earlier final visit, or else from another site's."""
    rows = connection.execute(
        "SELECT sensor, document FROM calibrations JOIN visits ON id = visit "
        "WHERE role = 'found' AND state = 'final' AND id NOT IN damaged AND moment < ? "
        "ORDER BY sensor, site = ?, moment, site",
        (moment_of(before) if before else math.inf, site),
    )
    return tuple(map(_decode, dict(rows).values()))  # each sensor's last row stays


def read_calibrations(connection: sqlite3.Connection, visit: Visit, role: Role = "found") -> tuple[Calibration, ...]:
    query = "SELECT document FROM calibrations WHERE visit = ? AND visit NOT IN damaged AND role = ? ORDER BY sensor"
    return tuple(_decode(document) for (document,) in connection.execute(query, (visit.id, role)))


def store_calibrations(
    connection: sqlite3.Connection, visit: Visit, role: Role, calibrations: Iterable[Calibration]
) -> None:
    """Store them in place of those that the visit has for the same sensors."""
    # Not by the codec, which would lose an infinite deviation.
    rows = [(visit.id, role, one.sensor, json.dumps(asdict(one), default=float)) for one in calibrations]
    connection.executemany("REPLACE INTO calibrations VALUES (?, ?, ?, ?)", rows)


def errors_of(calibration: Calibration) -> np.ndarray:
    """Return the (7,) shift and turn from the stated mount to the found one, and the delay, in `deviations`' order."""
    stated, found = np.array(calibration.stated), np.array(calibration.found)
    turn = Rotation.from_euler("xyz", found[3:]) * Rotation.from_euler("xyz", stated[3:]).inv()
    return np.array([*(found - stated)[:3], *turn.as_rotvec(), calibration.delay_s])


def describe(calibration: Calibration) -> str:
    """Say in one line what is off, what to write into the URDF, and what the drive could not show."""
    errors, deviations = errors_of(calibration) * PER_SI_UNIT, np.array(calibration.deviations) * PER_SI_UNIT
    off = np.abs(errors) > np.maximum(SIGNIFICANT * deviations, NEGLIGIBLE)
    unshown = ~off & ~(deviations <= UNSHOWN)

    def amount(part: int, value: float) -> str:
        return f"{value:.{DECIMALS[part]}f} ± {deviations[part]:.{DECIMALS[part]}f} {UNITS[part]}"

    xyz, rpy = (" ".join(f"{value:.4f}" for value in half) for half in np.reshape(calibration.found, (2, 3)))
    origin, sentences = f'xyz="{xyz}" rpy="{rpy}"', []
    if mount := [f"a {PARTS[part]} of {amount(part, errors[part])}" for part in np.flatnonzero(off[:-1]).tolist()]:
        sentences.append(f"its mount is off by {_listed(mount)}")
        sentences.append(f"in the URDF, its origin in {calibration.parent} should be {origin}")
    elif (np.abs(errors) > NEGLIGIBLE)[:-1].any():  # two sensors may surely disagree, though neither is surely off
        sentences.append(f"its mount may be off, and its origin in {calibration.parent} fits best at {origin}")
    if off[-1]:
        sentences.append(f"its stamps are {amount(-1, abs(errors[-1]))} {'late' if errors[-1] > 0 else 'early'}")
    if unshown.all():
        sentences.append("the drive could show neither its mount nor its delay")
    elif not sentences:
        sentences.append("nothing was found to be off")
    if unshown.any() and not unshown.all():
        sentences.append(f"the drive could not show its {_listed([PARTS[part] for part in np.flatnonzero(unshown)])}")
    return f"{calibration.sensor}: {'; '.join(sentences)}"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))


def _decode(document: str) -> Calibration:
    return _from_fields(json.loads(document))
