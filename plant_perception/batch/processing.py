"""The coordinator: has the inputs measured, and tracks and stores them one by one in time order."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from plant_perception.batch.inputs import Job, find_jobs
from plant_perception.batch.pending import against_study, calibrations_for, settings_for, source_of
from plant_perception.batch.work import Outcome, Task
from plant_perception.batch.workers import choose_pool, cores, outcomes, single_threaded
from plant_perception.config import Settings
from plant_perception.config.files import load_settings
from plant_perception.errors import InputError
from plant_perception.exports.clouds import write_cloud
from plant_perception.exports.exporting import CALIBRATION_FILES, table_files
from plant_perception.io.writing import StorageError
from plant_perception.pipeline import Pipeline
from plant_perception.store.calibrations import describe, read_calibrations
from plant_perception.store.database import explained
from plant_perception.store.layout import read_layout, save_layout
from plant_perception.store.records import layout_warnings
from plant_perception.store.sightings import plant_rows
from plant_perception.store.visits import Visit
from plant_perception.study.provenance import describe_models
from plant_perception.study.results import Result

ALL_NEW = "none of its plants was seen on an earlier visit. If it is one plant that was moved, give --single-plant"
NO_PLANT = "no plant was found. For a cloud file, check --units and --up, and give --single-plant if it holds just one"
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
    found, summary.failures = find_jobs(paths, settings.site)
    if not found:
        return summary
    with Pipeline(out, settings) as pipeline, single_threaded():
        if plots:
            save_layout(plots, pipeline.folder)
        if left_open := pipeline.visit:
            summary.notes.append(f"ended the live visit of {left_open.stamp}, which a node had left open")
            pipeline.end_visit()
        jobs, summary.warnings = against_study(found, pipeline, redo)
        summary.skipped = len(found) - len(jobs)
        run = _Run(pipeline, summary, on_progress or (lambda done, total: None), on_result or (lambda result: None))
        run.do(jobs, workers, scheduler)
        pipeline.export()
        run.describe_calibrations()
        summary.warnings += layout_warnings(pipeline.connection, plots) if plots else []
    return summary


@dataclass(frozen=True)
class _Run:
    pipeline: Pipeline
    summary: Summary
    on_progress: Callable[[float, int], None]
    on_result: Callable[[Result], None]

    def do(self, jobs: Sequence[Job], workers: int | None, scheduler: str | None) -> None:
        spool, done = self.pipeline.folder.resolve() / SPOOL, 0
        workers = min(workers or min(cores(), MOST_WORKERS), len(jobs))
        threads = 1 if scheduler else max(cores() // max(workers, 1), 1)
        chosen = [settings_for(job, self.pipeline) for job in jobs]
        kept = dict.fromkeys((job.scan.site, habits) for job, (_, habits) in zip(jobs, chosen, strict=True) if habits)
        self.summary.notes += [f"site {site}: keeping its earlier {habits}" for site, habits in kept]
        paths = [job.scan.path.absolute() if scheduler else job.scan.path for job in jobs]
        # All from the study as it is before the run, so that no result depends on which worker ends first.
        starts = [calibrations_for(job, self.pipeline) for job in jobs]
        tasks = [
            Task(paths[i], job.is_bag, chosen[i][0], spool / str(i), threads, starts[i]) for i, job in enumerate(jobs)
        ]

        def tick(running: Sequence[Task]) -> None:
            self.on_progress(done + sum(task.progress() for task in running), len(jobs))

        with explained(self.pipeline.folder):
            shutil.rmtree(spool, ignore_errors=True)
            spool.mkdir(exist_ok=True)
        try:
            with closing(outcomes(tasks, choose_pool(workers, scheduler), tick)) as measured:  # type: ignore[type-var]
                for done, outcome in enumerate(measured, 1):
                    self.pipeline.settings = tasks[done - 1].settings
                    self._store(jobs[done - 1], tasks[done - 1], outcome)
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

    def _store(self, job: Job, task: Task, outcome: Outcome) -> None:
        scan = job.scan
        notes = [f"{scan.path}: {note}" for note in outcome.notes]  # the first names a bag's topics and frame
        self.summary.notes += notes[:1]
        self.summary.warnings += notes[1:]
        if isinstance(outcome.fault, StorageError):
            raise outcome.fault
        if outcome.fault:
            self.summary.failures.append(outcome.fault)
            return
        self.pipeline.start_visit(
            scan.site,
            scan.time,
            source_of(scan),
            fingerprint=job.fingerprint,
            details=scan.details,
            replaces=job.replaces,
            calibrations=task.calibrations,
        )
        plants = 0
        for sequence, core, observation in outcome.measured():
            self.pipeline.add_observation(sequence, core, observation)
            plants += len(observation.plants)
        if not plants and job.replaces and plant_rows(self.pipeline.connection, job.replaces):
            self.pipeline.abandon_visit()  # or a slip in the options would cost every id and correction
            self.summary.failures.append(InputError(f"{scan.path}: its earlier measurement stays, since {NO_PLANT}."))
            return
        result = self.pipeline.end_visit()
        write_cloud(self.pipeline.connection, result.visit, self.pipeline.folder)
        self.summary.visits.append(result.visit)
        self.summary.warnings += [f"{scan.path}: {warning}" for warning in (*result.warnings, *_doubts(result))]
        self.on_result(result)


def _doubts(result: Result) -> list[str]:
    flags = [sighting.plant.flags for sighting in result.sightings]
    if not flags:
        return [NO_PLANT]
    if result.aligned and result.number > 1 and not result.previous:
        return [ALL_NEW]
    kinds = ", ".join(sorted({flag for plant in flags for flag in plant}))
    return [f"{sum(map(bool, flags))} of {len(flags)} plants are doubtful ({kinds}); see plants.csv"] if kinds else []
