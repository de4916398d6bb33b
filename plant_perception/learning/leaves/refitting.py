"""The stages of adapting a leaf model. Each reads its start from the model's folder, and leaves its work there."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save

from plant_perception.io.writing import replacing
from plant_perception.learning.leaves.correcting import Examples, errors_of, examples_of, joined, train_corrector
from plant_perception.learning.leaves.generating import train_generator
from plant_perception.learning.leaves.schedule import Budget
from plant_perception.learning.leaves.tuning import error_of, save_tuning, tune
from plant_perception.synthesis.leaves.generated import generate_sheets
from plant_perception.synthesis.leaves.generator import Generator, LeafEncoder
from plant_perception.synthesis.leaves.procedural import procedural_sheet
from plant_perception.synthesis.leaves.scanning import LeafScan, clean_scan, scan
from plant_perception.synthesis.leaves.skeletons import (
    KINDS,
    RealLeaf,
    kind_of,
)
from plant_perception.traits.classical import read_tuning
from plant_perception.traits.corrector import RibbonCorrector
from plant_perception.traits.models import leaf_network, save_leaf_network

MOST_EXAMPLES = 400_000  # about 1 GB
FORGETTING = 1.03  # by which the error on leaves of all other shapes may grow


@dataclass(frozen=True)
class Refit:
    real: Sequence[RealLeaf]
    folder: Path  # the model in the making
    origin: Path
    device: torch.device
    estimator: str

    def train_generators(self, budget: Budget) -> None:
        encoder, spent = leaf_network(LeafEncoder, self.folder, "encoder", self.device), 0.0
        for kind in KINDS:
            if leaves := [leaf for leaf in self.real if kind_of(leaf.skeleton.breadth) == kind]:
                generator = deepcopy(leaf_network(Generator, self.folder, kind, self.device))
                share = len(leaves) / len(self.real)
                try:
                    train_generator(
                        generator, encoder, leaves, budget.part(spent, share), np.random.default_rng(0), 1e-3
                    )
                finally:
                    save_leaf_network(generator, self.folder, kind)
                spent += share

    def make_examples(self, budget: Budget) -> None:
        """Scan generated leaves, and as many procedural ones so that other shapes are not forgotten."""
        path = self.folder / f"examples_{len(list(self.folder.glob('examples_*')))}"
        rng, parts = np.random.default_rng([1, *path.name.encode()]), []
        try:
            for _ in budget.shares():
                sheets = 4 * self._sheets(32, rng) + [procedural_sheet(rng) for _ in range(128)]
                parts.append(examples_of(scan(sheet, rng) for sheet in sheets))
                if len(parts) * len(sheets) >= MOST_EXAMPLES:
                    break
        finally:
            if parts:
                with replacing(path) as scratch:
                    scratch.write_bytes(save(joined(parts)._asdict()))

    def tune_corrector(self, budget: Budget) -> None:
        examples = joined([Examples(**load_file(path)) for path in sorted(self.folder.glob("examples_*"))])
        corrector = deepcopy(leaf_network(RibbonCorrector, self.folder, "corrector", self.device))
        try:
            train_corrector(corrector, examples.to(self.device), budget, 1e-4, 256)
        finally:
            save_leaf_network(corrector, self.folder, "corrector")

    def tune_classical(self, budget: Budget) -> None:
        start = read_tuning(self.folder, self.estimator).parameters
        scans = self._scans(int(np.clip(budget.seconds, 20, 400)), 1)
        save_tuning(tune(self.estimator, start, scans, budget.shares()), self.folder, self.estimator)

    def compare(self, count: int) -> tuple[float, float, bool]:
        """Return the old and the new estimator's errors on fresh generated leaves, and whether to keep the new."""
        rng = np.random.default_rng(3)
        before, after = self._errors(self._scans(count, 2))
        if after >= before or self.estimator != "learned":
            return before, after, after < before
        others_before, others_after = self._errors([scan(procedural_sheet(rng), rng) for _ in range(count)])
        return before, after, others_after < FORGETTING * others_before

    def _errors(self, scans: Sequence[LeafScan]) -> list[float]:
        models = (self.origin, self.folder)
        if self.estimator != "learned":
            return [error_of(self.estimator, read_tuning(model, self.estimator).parameters, scans) for model in models]
        examples = examples_of(scans).to(self.device)
        correctors = (leaf_network(RibbonCorrector, model, "corrector", self.device) for model in models)
        return [float(errors_of(corrector, examples)[0].mean()) for corrector in correctors]

    def _scans(self, count: int, seed: int) -> list[LeafScan]:
        """The classical estimators measure only what is seen, so they are judged on whole leaves."""
        rng, scanner = np.random.default_rng(seed), scan if self.estimator == "learned" else clean_scan
        return [scanner(sheet, rng) for sheet in self._sheets(count, rng)]

    def _sheets(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        breadths = [self.real[index].skeleton.breadth for index in rng.integers(len(self.real), size=count)]
        return generate_sheets(self.folder, breadths, rng, self.device)
