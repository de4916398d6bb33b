"""Repeatability, from two visits to a site on one day."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from plant_perception.errors import InputError
from plant_perception.evaluation.occasions import SAME_DAY
from plant_perception.study.reader import Study

TRAITS = ("length_m", "width_m", "area_m2", "height_m")


@dataclass(frozen=True)
class Repeatability:
    pairs: int
    found_twice: float  # the share, of the leaves or plants on either visit, that both have a value for under one id
    sd: float  # of one measurement, in the trait's unit
    cv: float  # that over the mean
    icc: float | None  # the share of the variance that lies between leaves or plants, and not between passes


def evaluate_repeatability(folder: str | Path) -> dict[str, Repeatability]:
    """Compare successive visits that are at most half a day apart."""
    values: dict[str, list] = {trait: [] for trait in TRAITS}
    with Study(folder) as study:
        study.require_whole()
        for site in study.sites():
            for (first, before), (second, after) in pairwise(zip(site.visits, site.records, strict=True)):
                if not (first.dated and second.dated and second.time - first.time <= SAME_DAY):
                    continue
                plants = [{one.plant.plant_id: one.plant for one in records} for records in (before, after)]
                leaves = [{leaf[:2]: leaf for one in records for leaf in one.leaves} for records in (before, after)]
                for trait in TRAITS:
                    passes: list = plants if trait == "height_m" else leaves
                    keys = passes[0].keys() | passes[1].keys()
                    values[trait] += [[getattr(one.get(key), trait, None) for one in passes] for key in sorted(keys)]
    results = {trait: result for trait, pairs in values.items() if (result := _repeatability(pairs))}
    if not results:
        raise InputError(
            f"{folder}: no plant was seen on two visits within 12 hours. Process a second pass of the same day, "
            "or give --labels or --measurements."
        )
    return results


def _repeatability(values: list) -> Repeatability | None:
    pairs = np.array(values, float).reshape(-1, 2)
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    if not len(pairs):
        return None
    within = float(np.mean(np.diff(pairs) ** 2) / 2)
    between = 2 * pairs.mean(axis=1).var(ddof=1) if len(pairs) > 1 else 0
    icc = float((between - within) / (between + within)) if between else None
    return Repeatability(len(pairs), len(pairs) / len(values), within**0.5, float(within**0.5 / pairs.mean()), icc)
