"""What a worker does with one input. It never opens the study."""

import pickle
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import uuid4

from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.io.clouds import read_cloud
from plant_perception.io.writing import StorageError, replacing
from plant_perception.measuring import measure
from plant_perception.model import Bounds, Calibration, Observation, Stretch

SMALL = 500_000  # points of a cloud whose observation is handed over in memory

Measured = tuple[int, Bounds, Observation]  # a stretch's sequence number, core and observation


@dataclass(frozen=True)
class Task:
    path: Path
    is_bag: bool
    settings: Settings
    spool: Path  # a folder that worker and coordinator both see
    threads: int = 1  # that measure a bag's stretches while it is mapped, or share a cloud's plants
    calibrations: tuple[Calibration, ...] = ()  # that a bag's mapping starts from

    def check_in(self) -> None:
        """Give up where the spool is gone, as when the run was stopped."""
        if not self.spool.parent.is_dir():
            raise StorageError(f"a worker can't see {self.spool.parent}. Put --out on a disk that all workers share.")

    def progress(self) -> float:
        with suppress(OSError, ValueError):
            return float((self.spool / "progress").read_text())
        return 0.0


@dataclass
class Outcome:
    """Large stretches wait in files, so that memory stays flat however long the drive."""

    stretches: list[Measured | Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fault: InputError | None = None

    def measured(self) -> Iterator[Measured]:
        for stretch in self.stretches:
            if isinstance(stretch, Path):
                yield pickle.loads(stretch.read_bytes())
                stretch.unlink()
            else:
                yield stretch


def run(task: Task) -> Outcome:
    outcome = Outcome()
    try:
        if task.is_bag:
            outcome.stretches += _measure_bag(task, outcome.notes)
        else:
            stretch = Stretch(read_cloud(task.path, task.settings))
            outcome.stretches.append((_spool if len(stretch.cloud.points) > SMALL else _measure)(task, stretch))
        if not outcome.stretches:
            raise InputError(f"{task.path}: no points are left in its map. Check its sensor topics and poses.")
    except InputError as fault:
        return replace(outcome, stretches=[], fault=fault)
    except Exception as error:  # one input never ends a run
        return replace(outcome, stretches=[], fault=InputError(f"{task.path}: measuring failed with {error!r}."))
    return outcome


def _measure(task: Task, stretch: Stretch) -> Measured:
    try:
        return stretch.sequence, stretch.core, measure(stretch, task.settings, 1 if task.is_bag else task.threads)
    except InputError as fault:
        raise InputError(f"{task.path}: {fault}") from fault


def _measure_bag(task: Task, notes: list[str]) -> Iterator[Path]:
    from plant_perception.mapping.replay import stretches_of_bag

    told = 0.0

    def tell(share: float) -> None:
        nonlocal told
        task.check_in()
        if share >= told + 0.02:
            told = share
            with replacing(task.spool / "progress") as path:
                path.write_text(str(share))

    with ThreadPoolExecutor(task.threads) as threads:
        pending: deque[Future[Path]] = deque()
        for stretch in stretches_of_bag(task.path, task.settings, tell, notes.append, calibrations=task.calibrations):
            pending.append(threads.submit(_spool, task, stretch))
            if len(pending) > task.threads + 1:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _spool(task: Task, stretch: Stretch) -> Path:
    measured, path = _measure(task, stretch), task.spool / uuid4().hex
    task.check_in()
    with replacing(path) as scratch, scratch.open("wb") as stream:
        pickle.dump(measured, stream, protocol=5)
    return path
