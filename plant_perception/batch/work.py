"""What a worker does with one input. It never opens the study."""

import pickle
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import uuid4

from plant_perception.batch.units import Size
from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.io.clouds import field_names, read_cloud
from plant_perception.io.writing import StorageError, replacing
from plant_perception.measuring import measure
from plant_perception.model import Bounds, Calibration, Cloud, Observation, Stretch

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
    later_parts: tuple[Path, ...] = ()  # of a split bag
    kept: Collection[str] = ()  # the settings that were not given now, but kept from earlier inputs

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
    settings: Settings = field(default_factory=Settings)  # that it was measured with
    sizes: list[Size] = field(default_factory=list)  # of its plants
    is_cut_off: bool = False

    @property
    def size(self) -> Size | None:
        return Size.typical(self.sizes)

    def measured(self) -> Iterator[Measured]:
        for stretch in self.stretches:
            if isinstance(stretch, Path):
                yield pickle.loads(stretch.read_bytes())
                stretch.unlink()
            else:
                yield stretch


def run(task: Task) -> Outcome:
    outcome = Outcome(settings=task.settings)
    try:
        if task.is_bag:
            outcome.stretches += _measure_bag(task, outcome)
        else:
            stretch = Stretch(_read(task, outcome))
            measurer = _spool if len(stretch.cloud.points) > SMALL else _measure
            outcome.stretches.append(measurer(task, stretch, outcome))
        if not outcome.stretches:
            raise InputError(f"{task.path}: no points are left in its map. Check its sensor topics and poses.")
    except InputError as fault:
        return replace(outcome, stretches=[], fault=fault)
    except Exception as error:  # one input never ends a run
        return replace(outcome, stretches=[], fault=InputError(f"{task.path}: measuring failed with {error!r}."))
    return outcome


def _read(task: Task, outcome: Outcome) -> Cloud:
    """A site's field of organs holds for the files that have it."""
    name = task.settings.organs
    try:
        return read_cloud(task.path, task.settings)
    except InputError:
        if "organs" not in task.kept or name.casefold().removeprefix("scalar_") in field_names(task.path):
            raise
    outcome.settings = task.settings.model_copy(update={"organs": ""})
    outcome.notes.append(f"it has no field `{name}`, so its organs are left to the segmenter")
    return read_cloud(task.path, outcome.settings)


def _measure(task: Task, stretch: Stretch, outcome: Outcome) -> Measured:
    try:
        observation = measure(stretch, outcome.settings, 1 if task.is_bag else task.threads)
    except InputError as fault:
        raise InputError(f"{task.path}: {fault}") from fault
    outcome.sizes.extend([Size.of(plant) for plant in observation.plants])
    return stretch.sequence, stretch.core, observation


def _measure_bag(task: Task, outcome: Outcome) -> Iterator[Path]:
    from plant_perception.io.bag import Bag
    from plant_perception.mapping.replay import stretches_of_bag

    source, told = [task.path, *task.later_parts], 0.0
    if "topics" in task.kept:
        with Bag(source) as bag:
            if {name.strip("/") for name in bag.topics}.isdisjoint(name.strip("/") for name in task.settings.topics):
                outcome.settings = task.settings.model_copy(update={"topics": ()})  # another robot recorded it

    def mark_cut_off() -> None:
        outcome.is_cut_off = True

    def tell(share: float) -> None:
        nonlocal told
        task.check_in()
        if share >= told + 0.02:
            told = share
            with replacing(task.spool / "progress") as path:
                path.write_text(str(share))

    with ThreadPoolExecutor(task.threads) as threads:
        pending: deque[Future[Path]] = deque()
        stretches = stretches_of_bag(
            source, outcome.settings, tell, outcome.notes.append, task.calibrations, mark_cut_off
        )
        for stretch in stretches:
            pending.append(threads.submit(_spool, task, stretch, outcome))
            if len(pending) > task.threads + 1:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _spool(task: Task, stretch: Stretch, outcome: Outcome) -> Path:
    measured, path = _measure(task, stretch, outcome), task.spool / uuid4().hex
    task.check_in()
    with replacing(path) as scratch, scratch.open("wb") as stream:
        pickle.dump(measured, stream, protocol=5)
    return path
