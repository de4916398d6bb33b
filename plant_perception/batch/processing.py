"""The coordinator: has the inputs measured, and tracks and stores them one by one in time order."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from plant_perception.batch.inputs import Job, find_jobs
from plant_perception.batch.pending import against_study
from plant_perception.batch.remembered import MODELS, OF_CLOUDS, Choice, choose_settings, spelled
from plant_perception.batch.storing import NO_PLANT, Storer, reading_of
from plant_perception.batch.units import Reading
from plant_perception.batch.work import Outcome, Task
from plant_perception.batch.workers import choose_pool, cores, outcomes, single_threaded
from plant_perception.config import Settings
from plant_perception.config.files import load_settings
from plant_perception.errors import InputError
from plant_perception.exports.exporting import CALIBRATION_FILES, refuse_to_overwrite, table_files
from plant_perception.io.writing import StorageError
from plant_perception.model import Calibration
from plant_perception.pipeline import Pipeline
from plant_perception.store.calibrations import calibrations_before, describe, read_calibrations
from plant_perception.store.database import explained, transaction
from plant_perception.store.layout import read_layout, save_layout
from plant_perception.store.records import layout_warnings
from plant_perception.store.visits import Visit
from plant_perception.study.provenance import describe_models
from plant_perception.study.results import Result

ALL_NEW = "none of its plants was seen on an earlier visit. If it is one plant that was moved, give --single-plant"
STRANGER = "its plant can't have grown from the site's, so it has a new id. If they are one, use `correct join`"
UNUSABLE = "the settings that its site keeps can't be used; change them with --config"
SPOOL = ".measured"
MOST_WORKERS = 16  # by default; one coordinator can't track faster than that many measure


@dataclass
class Summary:
    """What a run did. Each failure names its input and the mend."""

    folder: Path
    visits: list[Visit] = field(default_factory=list)  # that were added or measured again
    skipped: int = 0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[InputError] = field(default_factory=list)
    calibrations: list[str] = field(default_factory=list)  # a line for each sensor on each site's latest visit


def process(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    settings: Settings | None = None,
    *,
    redo: bool = False,
    layout: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[float, int], None] | None = None,
    on_result: Callable[[Result], None] | None = None,
) -> Summary:
    """Add bags, cloud files and scan lists to the study in `out`, and write its tables and labelled clouds.

    Unusable inputs are listed in the summary's `failures`. InputError is raised only where nothing can be done,
    as with a full disk. `on_progress` gets the visits done, in fractions, and their number.
    """
    settings, summary = settings or load_settings(), Summary(Path(out))
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    describe_models(settings)  # refuses a bad model before any work
    plots = read_layout(Path(layout)) if layout else None
    found, unusable, summary.failures = find_jobs(paths, settings.site)
    if not found:
        return summary
    with Pipeline(out, settings) as pipeline, single_threaded():
        refuse_to_overwrite(pipeline.folder)
        if plots:
            summary.notes += save_layout(plots, pipeline.folder)
        if left_open := pipeline.visit:
            summary.notes.append(f"ended the live visit of {left_open.stamp}, which a node had left open")
            pipeline.end_visit()
        with transaction(pipeline.connection, pipeline.folder):
            pending = against_study(found, unusable, pipeline.connection, settings, redo)
        summary.skipped, summary.warnings = pending.skipped, pending.warnings
        summary.failures += pending.failures
        unused = settings.model_dump(include=OF_CLOUDS, exclude_defaults=True)
        if unused and all(job.is_bag for job in found):
            summary.warnings.append(f"{spelled(unused)} is for cloud files, so it is neither used nor kept")
        run = _Run(pipeline, summary, on_progress or (lambda done, total: None), on_result or (lambda result: None))
        run.do(pending.jobs, redo, workers, scheduler)
        summary.warnings += pipeline.export()
        run.describe_calibrations()
        summary.warnings += layout_warnings(pipeline.connection, plots) if plots else []
    return summary


@dataclass(frozen=True)
class _Run:
    pipeline: Pipeline
    summary: Summary
    on_progress: Callable[[float, int], None]
    on_result: Callable[[Result], None]

    def do(self, jobs: Sequence[Job], redo: bool, workers: int | None, scheduler: str | None) -> None:
        spool, done = self.pipeline.folder.resolve() / SPOOL, 0
        outdated = {visit.id for job in jobs if (visit := job.replaces or job.displaces)}
        storer = Storer(self.pipeline, outdated, redo, self.summary.warnings)
        jobs, choices = self._with_settings(jobs)
        workers = min(workers or min(cores(), MOST_WORKERS), len(jobs))
        threads = 1 if scheduler else max(cores() // max(workers, 1), 1)
        tasks = []
        for number, (job, choice) in enumerate(zip(jobs, choices, strict=True)):
            path, *later = (path.absolute() if scheduler else path for path in job.paths)
            # All from the study as it is before the run, so that no result depends on which worker ends first.
            start, folder = self._calibrations(job), spool / str(number)
            tasks.append(Task(path, job.is_bag, choice.settings, folder, threads, start, tuple(later), {*choice.kept}))

        def tick(running: Sequence[Task]) -> None:
            self.on_progress(done + sum(task.progress() for task in running), len(jobs))

        with explained(self.pipeline.folder):
            shutil.rmtree(spool, ignore_errors=True)
            spool.mkdir(exist_ok=True)
        try:
            with closing(outcomes(tasks, choose_pool(workers, scheduler), tick)) as measured:  # type: ignore[type-var]
                for index, (outcome, after) in enumerate(_looking_ahead(jobs, measured)):
                    self._store(storer, jobs[index], choices[index], tasks[index], outcome, after)
                    done = index + 1
                    tick(tasks[done : done + workers])
        finally:
            shutil.rmtree(spool, ignore_errors=True)

    def describe_calibrations(self) -> None:
        latest = {}
        for visit in sorted(self.summary.visits, key=lambda visit: (visit.site, visit.moment)):
            if found := read_calibrations(self.pipeline.connection, visit):
                latest[visit.site] = [f"site {visit.site}, {visit.stamp[:10]}, {describe(one)}" for one in found]
        self.summary.calibrations = [line for lines in latest.values() for line in lines]
        if latest and (path := table_files(self.pipeline.folder)["calibrations"]).name != CALIBRATION_FILES[0]:
            self.summary.notes.append(f"{CALIBRATION_FILES[0]} is your own file, so the calibrations are in {path}")

    def _with_settings(self, jobs: Sequence[Job]) -> tuple[list[Job], list[Choice]]:
        """Choose each job's settings, and leave out those whose site keeps a model that can't be used."""
        usable, choices, notes, check = [], [], [], cache(describe_models)
        for job in jobs:
            try:
                choice = choose_settings(self.pipeline.connection, job, self.pipeline.settings)
                if MODELS & choice.kept.keys():
                    check(choice.settings)
            except (InputError, ValidationError) as fault:
                self.summary.failures.append(InputError(f"{job.scan.path}: {UNUSABLE}. {fault}"))
                continue
            usable.append(job)
            choices.append(choice)
            if choice.kept:
                notes.append(f"site {job.scan.site}: keeping its earlier {spelled(choice.kept)}")
        self.summary.notes += dict.fromkeys(notes)
        return usable, choices

    def _calibrations(self, job: Job) -> tuple[Calibration, ...]:
        """Return what a bag's mapping starts from. A visit that is measured again starts as it did the first time."""
        if not job.is_bag:
            return ()
        if job.replaces:
            return read_calibrations(self.pipeline.connection, job.replaces, "initial")
        return calibrations_before(self.pipeline.connection, job.scan.site, job.scan.time)

    def _store(
        self, storer: Storer, job: Job, choice: Choice, task: Task, outcome: Outcome, after: Reading | None
    ) -> None:
        notes = [f"{job.scan.path}: {note}" for note in outcome.notes]
        self.summary.notes += notes[: job.is_bag]  # the first names a bag's topics and frame
        self.summary.warnings += notes[job.is_bag :]
        try:
            if outcome.fault:
                raise outcome.fault
            result = storer.store(job, choice, task, outcome, after)
        except StorageError:
            raise
        except InputError as fault:
            if self.pipeline.visit:
                self.pipeline.abandon_visit()
            self.summary.failures.append(fault)
            return
        if not result:
            self.summary.skipped += 1
            return
        self.summary.warnings += self.pipeline.export_cloud(result.visit)
        self.summary.visits.append(result.visit)
        warnings = *result.warnings, *_doubts(result, outcome.settings)
        self.summary.warnings += [f"{job.scan.path}: {warning}" for warning in warnings]
        self.on_result(result)


def _looking_ahead(jobs: Sequence[Job], measured: Iterator[Outcome]) -> Iterator[tuple[Outcome, Reading | None]]:
    """A site's first cloud waits for the next input, since it may have nothing else to show its unit."""
    sites = [None, *(job.scan.site for job in jobs), None]
    numbered = enumerate(measured)
    for index, outcome in numbered:
        if not jobs[index].is_bag and sites[index] != sites[index + 1] == sites[index + 2]:
            index, following = next(numbered)
            yield outcome, reading_of(jobs[index], following)
            outcome = following
        yield outcome, None


def _doubts(result: Result, settings: Settings) -> list[str]:
    flags = [sighting.plant.flags for sighting in result.sightings]
    if not flags:
        return [NO_PLANT]
    if result.aligned and result.number > 1 and not result.previous:
        return [STRANGER if settings.single_plant else ALL_NEW]
    kinds = ", ".join(sorted({flag for plant in flags for flag in plant}))
    return [f"{sum(map(bool, flags))} of {len(flags)} plants are doubtful ({kinds}); see plants.csv"] if kinds else []
