"""Rebuild the shipped costs of the leaf matcher from the real `train` series and simulated seasons.

python benchmarks/train_tracker.py plant_perception/weights/tracker.safetensors
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from real_series import real_series
from safetensors.numpy import save_file

from plant_perception.config import Settings
from plant_perception.learning.tracker.examples import episode
from plant_perception.learning.tracker.fitting import fit
from plant_perception.learning.tracker.series import simulated_series, versions_of

SETTINGS = Settings(single_plant=True, organs="organ", device="cpu")
SPECIES = ("maize", "sorghum", "wheat", "tomato", "tomato", "tobacco", "sugar_beet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    rng = np.random.default_rng(arguments.seed)
    real = [
        [versions_of(rng, scan, SETTINGS, faulty=4, segmented=4) for scan in scans]
        for scans in real_series("train").values()
    ]
    simulated = [
        [versions_of(rng, scan, SETTINGS, faulty=1, segmented=1) for scan in simulated_series(rng, species, visits=6)]
        for species in SPECIES * 14
    ]
    examples = [example for series in real * 160 + simulated * 8 for example in episode(rng, series)]
    print(f"{len(examples):,} examples", flush=True)
    weights = fit(rng, examples, 10, lambda stage, loss: print(f"round {stage + 1}: loss {loss:.3f}", flush=True))
    save_file(weights, arguments.out)


if __name__ == "__main__":
    main()
