"""Tuning a classical estimator's parameters on leaves of known size, with Optuna."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from plant_perception.io.writing import replacing
from plant_perception.learning.leaves.correcting import COVERAGE
from plant_perception.synthesis.leaves.scanning import LeafScan
from plant_perception.traits.classical import METHODS, Tuning, estimate_all


def ratios_of(method: str, parameters: dict[str, Any], scans: Sequence[LeafScan]) -> np.ndarray:
    """Return the (N, 3) measured lengths, widths and areas over the true ones; 0 where a leaf got no size."""
    found = estimate_all([one.leaf for one in scans], method, Tuning(parameters, [0, 0, 0]))
    return np.array(
        [estimate.size / one.size if estimate else np.zeros(3) for estimate, one in zip(found, scans, strict=True)]
    )


def error_of(method: str, parameters: dict[str, Any], scans: Sequence[LeafScan]) -> float:
    return float(np.abs(ratios_of(method, parameters, scans) - 1).clip(max=1).mean())


def tune(method: str, start: dict[str, Any], scans: Sequence[LeafScan], trials: Iterable[object]) -> Tuning:
    """Make a trial for each item of `trials`, the first at `start`, and return the best."""
    import optuna  # which a bare GPU host lacks, and the default estimator does not need

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=8, seed=0))
    study.enqueue_trial(start)
    for _ in trials:
        trial = study.ask()
        for name, (default, least, most) in METHODS[method].PARAMETERS.items():
            (trial.suggest_int if isinstance(default, int) else trial.suggest_float)(name, least, most, log=least > 0)
        study.tell(trial, error_of(method, trial.params, scans))
    misses = np.abs(1 / np.maximum(ratios_of(method, study.best_params, scans), 0.1) - 1)
    return Tuning(study.best_params, (np.quantile(misses, COVERAGE, axis=0) / 2).tolist())


def save_tuning(tuning: Tuning, folder: Path, method: str) -> None:
    with replacing(folder / f"{method}.json") as scratch:
        scratch.write_text(json.dumps(asdict(tuning), indent=2) + "\n")
