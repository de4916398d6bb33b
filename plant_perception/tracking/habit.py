"""Whether one plant can have grown into another, judged by their habit, which no turning or tipping changes."""

import math
from typing import NamedTuple

import numpy as np

from plant_perception.model import Plant

# Each number is set just wide enough for the true series of the training scans and of the simulator.
SPROUT = 0.02  # m; added to a plant's reach, since a shoot that is just emerging multiplies its size overnight
FASTEST_GROWTH = 0.2  # of the log of the reach, in a day
REACH_SCATTER = 0.25  # of that log, as leaves rise, wilt or fall
SLENDERNESS_SCATTER, SLENDERNESS_DRIFT = 0.2, 0.2  # of the log; the drift is for each unit of growth
LEAVES_PER_GROWTH, LEAF_COUNT_SCATTER = 0.4, 0.25  # the least that the log of the leaf count follows that of the reach
STALK_SCATTER = 0.12
USUAL, STRANGER = 3.0, 4.0  # the mismatch that 99% of true pairs stay under, and that from which two are not one plant


class Habit(NamedTuple):
    """Logs of a plant's proportions. Those of its leaves are NaN where it has fewer than two with a size."""

    reach: float
    leaf_count: float
    slenderness: float  # the blades' length over their width
    stalk: float  # the way from the main stem to the blades' tips, over their length


def reach_of(plant: Plant) -> float:
    """Return how far the plant reaches from its stem base, in m."""
    return float(np.linalg.norm(plant.skeleton.nodes, axis=1).max(initial=0))


def habit_of(plant: Plant) -> Habit:
    reach = math.log(reach_of(plant) + SPROUT)
    sized = [
        (blade.area_m2, blade.length_m / blade.width_m, 1 + leaf.placement.off_stem_m / blade.length_m)
        for leaf in plant.leaves
        if (blade := leaf.blade).length_m and blade.width_m and blade.area_m2
    ]
    if len(sized) < 2:
        return Habit(reach, math.nan, math.nan, math.nan)
    areas, *ratios = np.array(sized).T
    return Habit(reach, math.log(len(plant.leaves)), *(np.log(ratios) @ areas / areas.sum()))


def mismatch(earlier: Habit, later: Habit, days: float) -> float:
    """Return how far growth fails to explain the change, in standard deviations. `days` is inf where unknown."""
    change = later.reach - earlier.reach
    growth = min(max(change, 0), FASTEST_GROWTH * days)  # what of it is possible
    too_few_leaves = LEAVES_PER_GROWTH * growth - (later.leaf_count - earlier.leaf_count)
    deviations = [
        (change - growth) / REACH_SCATTER,
        (later.slenderness - earlier.slenderness) / (SLENDERNESS_SCATTER + SLENDERNESS_DRIFT * growth),
        np.clip(too_few_leaves, 0, growth) / LEAF_COUNT_SCATTER,  # one that did not grow may have shed them
        np.maximum(earlier.stalk - later.stalk, 0) / STALK_SCATTER,
    ]
    return math.hypot(*(deviation for deviation in deviations if not math.isnan(deviation)))


def chance_of_same(mismatch: float) -> float:
    """Fall from 1 at a usual mismatch, through a half where the plant becomes a stranger."""
    return float(np.interp(mismatch, [USUAL, 2 * STRANGER - USUAL], [1, 0]))
