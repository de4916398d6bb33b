"""Adapting a leaf model to a user's own leaves, which need no labels."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save

from plant_perception.errors import InputError
from plant_perception.io.writing import replacing
from plant_perception.learning.device import choose_device
from plant_perception.learning.leaves.correcting import Examples, errors_of, examples_of, joined, train_corrector
from plant_perception.learning.leaves.generating import train_generator
from plant_perception.learning.leaves.schedule import Budget
from plant_perception.learning.leaves.tuning import error_of, save_tuning, tune
from plant_perception.synthesis.leaves.generated import generate
from plant_perception.synthesis.leaves.generator import Generator, LeafEncoder
from plant_perception.synthesis.leaves.procedural import procedural_sheet
from plant_perception.synthesis.leaves.scanning import LeafScan, scan
from plant_perception.synthesis.leaves.skeletons import (
    FEWEST_TO_LEARN_FROM,
    KINDS,
    RealLeaf,
    build,
    extract_all,
    kind_of,
)
from plant_perception.traits.classical import read_tuning
from plant_perception.traits.corrector import Corrector
from plant_perception.traits.leaf import LeafCloud
from plant_perception.traits.models import load_network, model_folder, save_network

FEWEST_LEAVES = 20  # of one kind
MOST_LEAVES = 2000
MOST_EXAMPLES = 400_000  # about 1 GB
FORGETTING = 1.03  # by which the error on leaves of all other shapes may grow
REPORT, UNFINISHED = "adaptation.json", "unfinished"


@dataclass(frozen=True)
class Adaptation:
    model: Path
    error_before: float  # mean relative error of length, width and area on generated leaves that were kept apart
    error_after: float  # of the newly tuned estimator, whether or not it was kept
    improved: bool  # if not, the model holds the old estimator
    cancelled: bool  # then there is no model yet, and the errors are NaN
    leaf_count: int
    device: str
    seconds: float


class _CancelledError(Exception):
    pass


def adapt(
    leaves: Sequence[LeafCloud],
    out: Path,
    *,
    seconds: float,
    start: str = "",
    device: str = "auto",
    estimator: str = "learned",
    on_progress: Callable[[str, float], None] | None = None,
    cancelled: Callable[[], bool] | None = None,
) -> Adaptation:
    """Fine-tune the generator on the leaves, and the estimator on what it generates; write the model to `out`.

    `start` is the model to begin from. `on_progress` hears the stage and the share of all the work that is done.
    A run that was cancelled or killed goes on from where it was when it is called again with the same leaves.
    """
    began, out, origin, hardware = time.monotonic(), Path(out), model_folder(start), choose_device(device)
    if not 0 < seconds < np.inf:
        raise InputError(f"the time for adapting must be a positive number, not {seconds}")
    real = _learnable(leaves[:MOST_LEAVES])
    run = _Run(real, _open_checkpoint(out, origin, real, estimator), origin, hardware, estimator)
    stages = [("training the generator", 0.3, run.train_generators), ("tuning the estimator", 0.6, run.tune_classical)]
    if estimator == "learned":
        stages[1:] = [
            ("generating leaves", 0.35, run.make_examples),
            ("tuning the estimator", 0.25, run.tune_corrector),
        ]

    def report(stage: str, share: float) -> None:
        if cancelled and cancelled():
            raise _CancelledError
        if on_progress:
            on_progress(stage, share)

    try:
        _work_through(stages, run.folder, seconds, report)
        report("comparing", 0.9)
        before, after, improved = run.compare(int(np.clip(seconds * (4 if estimator == "learned" else 0.5), 40, 2000)))
    except _CancelledError:
        return Adaptation(out, np.nan, np.nan, False, True, len(real), hardware.type, time.monotonic() - began)
    result = Adaptation(out, before, after, improved, False, len(real), hardware.type, time.monotonic() - began)
    _publish(result, run, origin)
    if on_progress:
        on_progress("done", 1.0)
    return result


def _learnable(leaves: Sequence[LeafCloud]) -> list[RealLeaf]:
    real = extract_all(leaves, np.random.default_rng(0))
    kinds = [kind_of(leaf.skeleton.breadth) for leaf in real]
    common = [leaf for leaf, kind in zip(real, kinds, strict=True) if kinds.count(kind) >= FEWEST_LEAVES]
    if not common:
        raise InputError(
            f"adapting needs {FEWEST_LEAVES} narrow or {FEWEST_LEAVES} broad leaves of {FEWEST_TO_LEARN_FROM} points or "
            f"more, and there are {kinds.count('narrow')} and {kinds.count('broad')}; process more visits first"
        )
    return common


def _open_checkpoint(out: Path, origin: Path, real: Sequence[RealLeaf], estimator: str) -> Path:
    """Return a folder with the work so far on this very job, which starts as a copy of the old model."""
    job = hashlib.sha256(
        b"".join([estimator.encode(), bytes(origin.resolve()), *(leaf.points.tobytes() for leaf in real)])
    )
    folder = out / UNFINISHED / job.hexdigest()[:16]
    ours = (out / REPORT).exists() or (out / UNFINISHED).is_dir()
    if out.exists() and not ours and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} holds something else; give --out a new folder, or one that `adapt` wrote")
    if not (folder / "progress").exists():
        shutil.rmtree(out / UNFINISHED, ignore_errors=True)
        for path in _model_files(origin):
            _copy(path, folder)
        _note_progress(folder, 0.0)
    return folder


def _work_through(
    stages: Sequence[tuple[str, float, Callable[[Budget], None]]],
    folder: Path,
    seconds: float,
    report: Callable[[str, float], None],
) -> None:
    """Give each stage its share of the time. Each saves its work even when it is stopped."""
    done, end = float((folder / "progress").read_text()), 0.0
    for name, share, work in stages:
        end += share
        if done >= end:
            continue

        def on_progress(spent: float, name: str = name, start: float = done, end: float = end) -> None:
            nonlocal done
            done = start + spent * (end - start)
            report(name, done)

        try:
            work(Budget(seconds * (end - done), on_progress))
            done = end
        finally:
            _note_progress(folder, done)


@dataclass(frozen=True)
class _Run:
    real: Sequence[RealLeaf]
    folder: Path  # the model in the making
    origin: Path
    device: torch.device
    estimator: str

    def train_generators(self, budget: Budget) -> None:
        encoder, spent = load_network(LeafEncoder, self.folder, "encoder", self.device), 0.0
        for kind in KINDS:
            if leaves := [leaf for leaf in self.real if kind_of(leaf.skeleton.breadth) == kind]:
                generator, share = (
                    deepcopy(load_network(Generator, self.folder, kind, self.device)),
                    len(leaves) / len(self.real),
                )
                try:
                    train_generator(
                        generator, encoder, leaves, budget.part(spent, share), np.random.default_rng(0), 1e-3
                    )
                finally:
                    save_network(generator, self.folder, kind)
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
        corrector = deepcopy(load_network(Corrector, self.folder, "corrector", self.device))
        try:
            train_corrector(corrector, examples.to(self.device), budget, 1e-4, 256, epochs=3)
        finally:
            save_network(corrector, self.folder, "corrector")

    def tune_classical(self, budget: Budget) -> None:
        start, scans = (
            read_tuning(self.folder, self.estimator).parameters,
            self._scans(int(np.clip(budget.seconds, 20, 400)), 1),
        )
        save_tuning(tune(self.estimator, start, scans, budget.shares()), self.folder, self.estimator)

    def compare(self, count: int) -> tuple[float, float, bool]:
        """Return the old and the new estimator's errors on fresh generated leaves, and whether the new is to be kept."""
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
        correctors = (load_network(Corrector, model, "corrector", self.device) for model in models)
        return [float(errors_of(corrector, examples)[0].mean()) for corrector in correctors]

    def _scans(self, count: int, seed: int) -> list[LeafScan]:
        """The classical estimators measure only what is seen, so they are judged on whole leaves."""
        rng, hidden = np.random.default_rng(seed), None if self.estimator == "learned" else False
        return [scan(sheet, rng, hidden) for sheet in self._sheets(count, rng)]

    def _sheets(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        breadths = [self.real[index].skeleton.breadth for index in rng.integers(len(self.real), size=count)]
        return [leaf.sheet for leaf in generate(self.folder, [build(one, rng) for one in breadths], rng, self.device)]


def _publish(result: Adaptation, run: _Run, origin: Path) -> None:
    """Move the model into place. The corrector goes last, since it marks a folder as a model."""
    tuned = "corrector" if run.estimator == "learned" else run.estimator
    for path in sorted(_model_files(run.folder), key=lambda path: path.stem == "corrector"):
        _copy(origin / path.name if path.stem == tuned and not result.improved else path, result.model)
    with replacing(result.model / REPORT) as scratch:
        scratch.write_text(
            json.dumps(asdict(result) | {"model": result.model.name, "estimator": run.estimator}, indent=2)
        )
    shutil.rmtree(result.model / UNFINISHED)


def _model_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.suffix in (".safetensors", ".json") and path.name != REPORT]


def _copy(path: Path, folder: Path) -> None:
    with replacing(folder / path.name) as scratch:
        shutil.copyfile(path, scratch)


def _note_progress(folder: Path, share: float) -> None:
    with replacing(folder / "progress") as scratch:
        scratch.write_text(repr(share))
