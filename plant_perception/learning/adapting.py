"""Adapting a leaf model to a user's own leaves, which need no labels."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from plant_perception.errors import InputError
from plant_perception.io.writing import replacing
from plant_perception.learning.leaves.refitting import Refit
from plant_perception.learning.leaves.schedule import Budget
from plant_perception.networks.device import choose_device
from plant_perception.synthesis.leaves.skeletons import (
    FEWEST_TO_LEARN_FROM,
    RealLeaf,
    extract_all,
    kind_of,
)
from plant_perception.traits.leaf import LeafCloud
from plant_perception.traits.models import model_folder

FEWEST_LEAVES = 20  # of one kind
MOST_LEAVES = 2000
REPORT, UNFINISHED = "adaptation.json", "adaptation.unfinished"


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
    run = Refit(real, _open_checkpoint(out, origin, real, estimator), origin, hardware, estimator)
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
            f"adapting needs {FEWEST_LEAVES} narrow or {FEWEST_LEAVES} broad leaves, well seen in at least "
            f"{FEWEST_TO_LEARN_FROM} points, and there are {kinds.count('narrow')} and {kinds.count('broad')}; "
            "process more visits first"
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


def _publish(result: Adaptation, run: Refit, origin: Path) -> None:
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
