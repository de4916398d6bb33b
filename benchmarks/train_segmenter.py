"""Rebuild the shipped segmenter from the real `train` scans and simulated plants.

python benchmarks/train_segmenter.py OUT                      # both networks, side by side
python benchmarks/train_segmenter.py OUT --arrays scans.npz   # keeps the scans as arrays, for a host without them
"""

import argparse
import multiprocessing
import os
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from real_scans import RealScan, real_scans

from plant_perception.learning.segmenter.nursery import LabelledPlant
from plant_perception.learning.segmenter.training import Recipe, train
from plant_perception.networks.device import choose_device

RECIPES = (
    Recipe("organs", steps=7000, learning_rate=5e-3, batch_points=130_000, repeats=5),
    Recipe("plants", steps=7000, learning_rate=5e-3, batch_points=90_000, repeats=7),
)
SHARES = {
    ("growth", "maize"): 3,
    ("growth", "sorghum"): 6,
    ("growth", "tobacco"): 4,
    ("growth", "tomato"): 10,
    ("maize", "maize"): 5,
    ("potted", "maize"): 2,
    ("branches", "soybean"): 1.5,
}


def cached_scans(path):
    if not path.exists():
        arrays = {}
        for number, scan in enumerate(real_scans("train")):
            table = np.column_stack([scan.points - scan.points.mean(axis=0), scan.organs]).astype(np.float32)
            arrays[f"{scan.collection}/{scan.species}/{scan.plant}/{number}"] = table
        np.savez_compressed(path, **arrays)
    tables = np.load(path).items()
    return [
        RealScan(*name.split("/")[:3], table[:, :3].astype(float), table[:, 3].astype(int)) for name, table in tables
    ]


def run(plants, recipe, out):
    begun, recent = time.monotonic(), []

    def report(step, steps):
        if step % max(steps // 20, 1) == 0:
            means = torch.stack(recent).mean(0).cpu().numpy().round(3)
            print(f"{recipe.task} step {step}, {time.monotonic() - begun:.0f} s, losses {means}", flush=True)
            recent.clear()

    torch.set_num_threads(1)
    torch.backends.cuda.matmul.allow_tf32 = True
    train(
        plants,
        recipe,
        out,
        start=None,
        device=choose_device(),
        workers=max(os.cpu_count() * 3 // 8, 0),
        on_progress=report,
        on_losses=recent.append,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--arrays", type=Path)
    parser.add_argument(
        "--without", nargs="*", default=[], help="species, real and simulated, or real plants to leave out"
    )
    parser.add_argument("--steps", type=int, help="in place of the recipes' own")
    args = parser.parse_args()
    scans = cached_scans(args.arrays) if args.arrays else real_scans("train")
    scans = [scan for scan in scans if not {scan.species, scan.plant} & set(args.without)]
    counts = Counter((scan.collection, scan.species) for scan in scans)
    plants = [
        LabelledPlant(scan.points, scan.organs, SHARES[kind] / counts[kind])
        for scan in scans
        for kind in [(scan.collection, scan.species)]
    ]
    recipes = [replace(recipe, steps=args.steps or recipe.steps, without=tuple(args.without)) for recipe in RECIPES]
    jobs = [multiprocessing.Process(target=run, args=(plants, recipe, args.out)) for recipe in recipes]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    raise SystemExit(max(abs(job.exitcode) for job in jobs))
