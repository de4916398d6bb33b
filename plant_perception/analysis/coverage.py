"""Which plants a visit can tell nothing about. Its missing them is no event."""

from collections.abc import Mapping, Set

import numpy as np
from scipy.spatial import KDTree

from plant_perception.store.visits import Visit

CUT_OFF = "cut_off"  # the flag of a visit whose recording ends early


def is_partial(visit: Visit) -> bool:
    return visit.damaged or CUT_OFF in visit.flags.split()


def blind_to(visit: Visit, seen: Set[int], positions: Mapping[int, tuple[float, float]]) -> set[int]:
    """Return the ids of the plants that a visit which was cut off or is damaged may never have reached.

    It has surely passed a plant only if it saw that plant's two nearest neighbours, one on either side.
    """
    missing = sorted(set(positions) - seen) if is_partial(visit) else []
    if not missing or len(positions) < 3:
        return set(missing)
    ids, places = np.array(list(positions)), np.array(list(positions.values()))
    own = np.array([positions[plant_id] for plant_id in missing])
    neighbours = KDTree(places).query(own, k=[2, 3])[1]
    opposite = (places[neighbours] - own[:, None]).prod(axis=1).sum(axis=1) < 0
    passed = opposite & np.isin(ids[neighbours], list(seen)).all(axis=1)
    return set(np.array(missing)[~passed].tolist())
