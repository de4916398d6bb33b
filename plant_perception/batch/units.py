"""Recognising a cloud file in another unit than its series, by how large its plants are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

from plant_perception.errors import InputError
from plant_perception.io.clouds import states_unit
from plant_perception.io.units import METRES
from plant_perception.model import Plant
from plant_perception.tracking.habit import FASTEST_GROWTH, REACH_SCATTER, reach_of

NEAR = 1 / 3  # of the log of a unit's factor: how much the plants may also have grown or shrunk
# In the training scans and the simulator, a plant that has grown fivefold has SOME_LEAVES times its leaves or more.
# One that has grown by SURE_FACTOR has MANY_LEAVES times as many.
SURE_FACTOR, SOME_LEAVES, MANY_LEAVES = 20, 1.3, 3


@dataclass(frozen=True)
class Size:
    reach: float  # m
    leaf_count: float

    @classmethod
    def of(cls, plant: Plant) -> "Size":
        return cls(max(reach_of(plant), 1e-9), max(len(plant.leaves), 1))

    @classmethod
    def typical(cls, sizes: Sequence["Size"]) -> "Size | None":
        return cls(median(one.reach for one in sizes), median(one.leaf_count for one in sizes)) if sizes else None


@dataclass(frozen=True)
class Reading:
    """One visit, as it was read."""

    path: str
    time: datetime | None
    units: str | None  # None for a bag
    size: Size


def likely_units(reading: Reading, other: Reading) -> str | None:
    """Return the unit in which `reading` would fit a neighbour in its series, if growth can't explain the two."""
    if not reading.units or _may_have_grown(*sorted((reading, other), key=lambda one: one.size.reach)):
        return None
    apart = math.log(other.size.reach / reading.size.reach)
    factors = {units: math.log(METRES[units] / METRES[reading.units]) for units in ("m", "cm", "mm")}
    units = min(factors, key=lambda units: abs(apart - factors[units]))
    return units if abs(apart - factors[units]) < NEAR * abs(factors[units]) else None


def check_units(reading: Reading, neighbour: Reading, is_stored: bool) -> None:
    """Refuse an input that is in another unit than its neighbour, or that a stored neighbour's unit would spoil."""
    units, others = likely_units(reading, neighbour), likely_units(neighbour, reading)
    if not (units or others):
        return
    has_choice = bool(reading.units) and not states_unit(Path(reading.path))
    insist = f"If its size is true, give it or its row alone, with --redo --units {reading.units}."
    if units and has_choice:
        raise InputError(
            f"{reading.path}: it seems to be in {units}, since {_compared(reading, neighbour)}. "
            f"Export it in {reading.units}, or run the command again with --units {units}. {insist}"
        )
    if others and not states_unit(Path(neighbour.path)):
        if is_stored:
            raise InputError(
                f"{reading.path}: it can't be tracked, since the study's {neighbour.path} seems to be in {others}: "
                f"{_compared(neighbour, reading)}. First process that file with --redo --units {others}, or remove "
                f"its visit.{f' Then give this one --units {reading.units}.' if has_choice else ''}"
            )
    elif units:
        raise InputError(
            f"{reading.path}: in the unit that it states, its plants reach {reading.size.reach:.3g} m, but those of "
            f"{neighbour.path} reach {neighbour.size.reach:.3g} m. Mend the unit in the file. {insist}"
        )


def _may_have_grown(small: Reading, large: Reading) -> bool:
    growth, leaves = large.size.reach / small.size.reach, large.size.leaf_count / small.size.leaf_count
    days = max((large.time - small.time) / timedelta(1), 0) if large.time and small.time else math.inf
    had_time = math.log(growth) <= FASTEST_GROWTH * days + 2 * REACH_SCATTER
    was_emerging = small.size.leaf_count < 2  # such a shoot multiplies its size overnight
    return leaves >= MANY_LEAVES or (growth < SURE_FACTOR and (was_emerging or (had_time and leaves >= SOME_LEAVES)))


def _compared(wrong: Reading, right: Reading) -> str:
    return (
        f"read in {wrong.units} its plants reach {wrong.size.reach:.3g} m, "
        f"and those of {right.path} reach {right.size.reach:.3g} m"
    )
