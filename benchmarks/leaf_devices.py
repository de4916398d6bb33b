"""The default estimator and `adapt` on the CPU and, where there is one, on a CUDA GPU. It needs no real scans."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from plant_perception.learning.adapting import adapt
from plant_perception.learning.leaves.correcting import examples_of
from plant_perception.learning.leaves.generating import HALF_BATCH, train_generator
from plant_perception.learning.leaves.schedule import Budget
from plant_perception.synthesis.leaves.generator import Generator, LeafEncoder
from plant_perception.synthesis.leaves.procedural import procedural_sheet
from plant_perception.synthesis.leaves.scanning import scan
from plant_perception.synthesis.leaves.skeletons import extract_all
from plant_perception.traits.corrector import RibbonCorrector
from plant_perception.traits.learned import BATCH, estimate_all
from plant_perception.traits.models import SHIPPED, leaf_network


def main(seconds: float) -> None:
    torch.set_num_threads(2)
    rng = np.random.default_rng(0)
    scans = [scan(procedural_sheet(rng, rng.uniform(0.3, 0.6)), rng, hidden=False) for _ in range(2 * BATCH)]
    leaves, results = [one.leaf for one in scans], []
    for name in ("cuda", "cpu") if torch.cuda.is_available() else ("cpu",):
        device = torch.device(name)
        estimate_all(leaves, SHIPPED, name)
        start = time.perf_counter()
        found = estimate_all(leaves, SHIPPED, name)
        whole = (time.perf_counter() - start) / len(leaves)
        results.append(np.array([[*one.size, *one.deviations, one.completeness] for one in found]))

        corrector, examples = (
            leaf_network(RibbonCorrector, SHIPPED, "corrector", device),
            examples_of(scans[:BATCH]).to(device),
        )
        start = time.perf_counter()
        for _ in range(10):
            corrector(examples.slices.float(), examples.overall).completeness.cpu()
        network = (time.perf_counter() - start) / 10 / BATCH
        print(f"{name}: {1e3 * whole:.2f} ms a leaf, of which the network takes {1e3 * network:.3f} ms")

        with tempfile.TemporaryDirectory() as folder:
            result = adapt(leaves, Path(folder), seconds=seconds, device=name)
        errors = f"{result.error_before:.4f} to {result.error_after:.4f}"
        print(f"{name}: adapt for {seconds:g} s took {result.seconds:.1f} s, and the error from {errors}")
        encoder, real = leaf_network(LeafEncoder, SHIPPED, "encoder", device), extract_all(leaves, rng)
        steps = train_generator(Generator().to(device), encoder, real, Budget(seconds / 4), rng)
        print(f"{name}: the generator trains on {steps * 2 * HALF_BATCH[name] / (seconds / 4):.0f} leaves a second")
    if len(results) == 2:
        difference = np.abs(results[1] / results[0] - 1).max()
        print(
            f"{torch.cuda.get_device_name()} against the CPU: results differ by at most {difference:.1e} of their value"
        )


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 30)
