"""Train the shipped edge correction on simulated drives over simulated plants and real `train` plants."""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from real_scans import real_scans
from threadpoolctl import threadpool_limits

from plant_perception.learning.leaves.edge_examples import read_examples, write_examples
from plant_perception.learning.leaves.edge_fitting import HeldOut, fit_edges
from plant_perception.model import Cloud
from plant_perception.networks.weights import save_weights
from plant_perception.traits.edges import WEIGHTS

COPIES = {"growth": 2, "maize": 1}  # else most leaves would be long blades of maize


def drive(folder: Path, seeds: range) -> None:
    plants = defaultdict(list)
    for scan in real_scans("train"):
        if copies := COPIES.get(scan.collection):
            plants[scan.collection, scan.species, scan.plant] += [Cloud(scan.points, scan.organs)] * copies

    def report(seed: int, leaves: int) -> None:
        print(f"drive {seed}: {leaves} leaves; {time.process_time():.0f} s of CPU time so far", flush=True)

    write_examples(folder, seeds, [plants[name] for name in sorted(plants)], report)


def print_figures(held_out: HeldOut) -> None:
    """Print a table for leaves whose drives and real plants were held out. Each cell has length, width and area."""
    examples = held_out.examples
    is_real, blurs = np.array([leaf.is_real for leaf in examples.sources]), examples.blurs / examples.voxel_sizes
    across = np.array([leaf.size[1] for leaf in examples.sources]) / examples.voxel_sizes
    groups = {
        "all": np.ones(len(is_real), bool),
        "real plants": is_real,
        "simulated plants": ~is_real,
        "under 6 voxels wide": across < 6,
        "sharpest third": blurs <= np.quantile(blurs, 1 / 3),
        "most blurred third": blurs >= np.quantile(blurs, 2 / 3),
    }
    misses = examples.log_factors - held_out.log_factors
    print("| leaves | count | median error before | after | median bias after | within two deviations |")
    print("| --- " * 6 + "|")
    for name, rows in groups.items():
        before, after = np.expm1(-examples.log_factors[rows]), np.expm1(-misses[rows])
        medians = [np.median(errors, axis=0) for errors in (np.abs(before), np.abs(after), after)]
        held = np.mean(np.abs(np.expm1(misses[rows])) <= held_out.bounds[rows], axis=0)
        cells = (", ".join(f"{figure:.3f}" for figure in figures) for figures in (*medians, held))
        print(f"| {name} | {rows.sum()} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["drive", "fit"])
    parser.add_argument("folder", type=Path, help="of the examples; a drive that is there already is skipped")
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 320], metavar=("FIRST", "END"))
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    if arguments.step == "drive":
        drive(arguments.folder, range(*arguments.seeds))
    else:
        network, held_out = fit_edges(read_examples(arguments.folder))
        save_weights(network, arguments.out, halved=False)
        print_figures(held_out)
        print("Sizes are left empty past a blur of {:.2f} voxels or {:.2f} leaf widths.".format(*network.most_blur))
