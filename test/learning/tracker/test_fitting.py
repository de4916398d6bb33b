import numpy as np

from plant_perception.config import Settings
from plant_perception.learning.tracker.examples import episode
from plant_perception.learning.tracker.fitting import fit
from plant_perception.learning.tracker.series import simulated_series, versions_of
from plant_perception.tracking.leaves import match
from plant_perception.tracking.transport import UNMATCHED, decide


def test_costs_learned_from_scratch_match_other_plants_and_repeat_exactly():
    rng, settings = np.random.default_rng(0), Settings(single_plant=True, organs="organ")
    plants = [[versions_of(rng, scan, settings, 1) for scan in simulated_series(rng, "tobacco", 4)] for _ in range(6)]
    known, other = (
        [example for series in group for _ in range(14) for example in episode(rng, series)]
        for group in (plants[:5], plants[5:])
    )
    first, again = (fit(np.random.default_rng(1), known[:20], 1, lambda *_: None) for _ in range(2))
    assert all(np.array_equal(first[name], again[name]) for name in first)
    weights = fit(rng, known, 10, lambda *_: None)
    right = [
        decide(match(one.tracks, one.organs, True, weights).plan)[0]
        == np.where(one.truth.any(axis=0), one.truth.argmax(axis=0), UNMATCHED)
        for one in other
    ]
    assert np.concatenate(right).mean() > 0.8
