"""Storing one measured input as a visit, unless it would spoil its series or take the place of a better copy."""

import math
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from plant_perception.batch.inputs import Job, is_cloud
from plant_perception.batch.pending import CUT_OFF
from plant_perception.batch.remembered import Choice, lasting_details, remember
from plant_perception.batch.units import Reading, Size, check_units
from plant_perception.batch.work import Outcome, Task
from plant_perception.errors import InputError
from plant_perception.pipeline import Pipeline
from plant_perception.store.database import transaction
from plant_perception.store.inputs import note_origin
from plant_perception.store.observations import observed_plants
from plant_perception.store.sightings import plant_rows
from plant_perception.store.visits import Visit, moment_of, stored_settings, visits_of_site
from plant_perception.study.mending import set_aside
from plant_perception.study.results import Result

NO_PLANT = "no plant was found. For a cloud file, check --units and --up, and give --single-plant if it holds just one"
SAMPLE = 50  # plants of a stored visit that show how large its typical one is
SAME_SIZE = 0.02  # within which another file's plants are taken for those of the same scan


class Storer:
    """Stores the visits of one run. `outdated` are the ids of those that it is to replace."""

    def __init__(self, pipeline: Pipeline, outdated: Collection[int], redo: bool, warnings: list[str]) -> None:
        self._pipeline, self._connection = pipeline, pipeline.connection
        self._outdated, self._redo, self._warnings = outdated, redo, warnings
        self._sizes: dict[int, Size | None] = {}  # by visit
        self._recordings: dict[tuple, Visit] = {}  # that this run has stored

    def store(self, job: Job, choice: Choice, task: Task, outcome: Outcome, after: Reading | None) -> Result | None:
        """Return None if the study has a fuller copy. `after` is the site's next input. Raises InputError."""
        recording = job.scan.site, job.scan.time, job.recording
        if job.recording and recording in self._recordings:
            job = replace(job, replaces=self._recordings[recording], is_copy=True)
        earlier, visits = job.replaces or job.displaces, visits_of_site(self._connection, job.scan.site)
        if not outcome.sizes and earlier and plant_rows(self._connection, earlier):
            raise InputError(f"{job.scan.path}: its earlier measurement stays, since {NO_PLANT}.")
        if job.replaces and job.is_copy and self._is_lesser_copy(job.replaces, outcome):
            self._warn(job, f"skipped, since the study has more of this recording, from {job.replaces.source}")
            return None
        if not job.is_vouched_for and (reading := reading_of(job, outcome)):
            stored = self._neighbour(job, visits)
            if neighbour := stored or after:
                check_units(reading, neighbour, is_stored=bool(stored))
        details = (job.replaces.details if job.replaces else lasting_details(visits)) | job.scan.details
        if job.displaces:
            job = self._make_way(job, job.displaces, visits, outcome)
        result = self._write(job, choice, task, outcome, details)
        self._sizes[result.visit.id], self._recordings[recording] = outcome.size, result.visit
        return result

    def _write(self, job: Job, choice: Choice, task: Task, outcome: Outcome, details: dict[str, str]) -> Result:
        pipeline, old = self._pipeline, job.replaces
        pipeline.settings = outcome.settings
        visit = pipeline.start_visit(
            job.scan.site, job.scan.time, job.source, fingerprint=job.fingerprint, details=details, replaces=old,
            calibrations=task.calibrations, flags=[CUT_OFF] if outcome.is_cut_off else [],
        )  # fmt: skip
        for sequence, core, observation in outcome.measured():
            pipeline.add_observation(sequence, core, observation)
        with transaction(self._connection, pipeline.folder):
            note_origin(self._connection, visit, listing=job.listing, recording=job.recording)
            remember(self._connection, visit, choice)
        if not old or job.is_copy or old.fingerprint in ("", job.fingerprint):
            if old and job.is_copy:
                self._warn(job, f"it is the recording of {old.source}, and takes over that visit")
            return pipeline.end_visit()
        # The file that the old visit came from may be gone, so that visit is kept where it can be brought back.
        told: list[str] = []
        result = pipeline.end_visit(lambda connection, gone: told.append(set_aside(connection, gone, job.source)))
        self._warn(job, f"{'it has changed, so ' if old.source == job.source else ''}{''.join(told)}")
        return result

    def _make_way(self, job: Job, wrong: Visit, visits: list[Visit], outcome: Outcome) -> Job:
        """The same scan in another file takes over the ids. Another scan is tracked as if the wrong one never was."""
        old, new = self._size(wrong), outcome.size
        if visits == [wrong] or (old and new and math.isclose(old.reach, new.reach, rel_tol=SAME_SIZE)):
            return replace(job, replaces=wrong)
        with transaction(self._connection, self._pipeline.folder):
            self._warn(job, set_aside(self._connection, wrong, job.source))
        return job

    def _is_lesser_copy(self, stored: Visit, outcome: Outcome) -> bool:
        plants = len(plant_rows(self._connection, stored))
        if outcome.is_cut_off:
            return len(outcome.sizes) <= plants
        return len(outcome.sizes) < plants and CUT_OFF not in stored.flags and not self._redo

    def _neighbour(self, job: Job, visits: list[Visit]) -> Reading | None:
        """Return the site's nearest visit with plants."""
        moment = job.replaces.moment if job.replaces else moment_of(job.scan.time) if job.scan.time else None
        others = [visit for visit in reversed(visits) if visit.id not in self._outdated]
        for visit in others if moment is None else sorted(others, key=lambda visit: abs(visit.moment - moment)):
            if size := self._size(visit):
                units = stored_settings(self._connection, visit)["units"] if is_cloud(Path(visit.source)) else None
                return Reading(visit.source, visit.time if visit.dated else None, units, size)
        return None

    def _size(self, visit: Visit) -> Size | None:
        if visit.id not in self._sizes:
            plants = observed_plants(self._connection, visit, SAMPLE).values()
            self._sizes[visit.id] = Size.typical([Size.of(plant) for plant in plants])
        return self._sizes[visit.id]

    def _warn(self, job: Job, text: str) -> None:
        self._warnings.append(f"{job.scan.path}: {text}")


def reading_of(job: Job, outcome: Outcome) -> Reading | None:
    units = None if job.is_bag else outcome.settings.units
    return Reading(str(job.scan.path), job.scan.time, units, outcome.size) if outcome.size else None
