"""Which inputs are still to be measured, and with which settings, given what the study has."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from plant_perception.batch.inputs import Job
from plant_perception.config import NodeSettings, Settings
from plant_perception.io.scan_list import Scan
from plant_perception.model import Calibration
from plant_perception.pipeline import Pipeline
from plant_perception.store.calibrations import calibrations_before, read_calibrations
from plant_perception.store.database import transaction
from plant_perception.store.visits import (
    ENDED,
    Visit,
    amend_visit,
    first_visit,
    moment_of,
    select_visits,
    stored_settings,
    visits_of_site,
)

SAME_DRIVE = 10_000_000  # microseconds between the starts of a bag and of the live visit that it recorded


def against_study(jobs: Sequence[Job], pipeline: Pipeline, redo: bool) -> tuple[list[Job], list[str]]:
    """Return the jobs that are still to be done, and notes on those that the user may have expected otherwise."""
    pending: dict[tuple, Job] = {}
    notes = _sites_spelled_alike(
        {job.scan.site for job in jobs}, {one.site for one in select_visits(pipeline.connection)}
    )
    for job in jobs:
        scan, key = job.scan, (job.scan.site, job.scan.time, job.fingerprint)
        known = pipeline.find_visit(*key) or _measured_live(pipeline, job)
        if key in pending:
            notes.append(f"{scan.path}: skipped, since it has the same content as {pending[key].scan.path}")
        elif known and known.state == "removed":
            notes.append(f"{scan.path}: skipped, since it was removed from the study; `correct undo` brings it back")
        elif known and not redo:
            _update_details(pipeline, known, scan)
            if changes := _changed_settings(pipeline, known):
                notes.append(
                    f"{scan.path}: skipped, but it was measured with {changes}; give --redo to measure it again"
                )
        elif known:
            pending[key] = replace(job, scan=replace(scan, details=scan.details or known.details), replaces=known)
        else:
            pending[key] = replace(job, replaces=_older_version(pipeline, scan))
            if pending[key].replaces:
                notes.append(f"{scan.path}: it has changed, and takes the place of the visit that was stored for it")
            if twin := first_visit(pipeline.connection, site=scan.site, fingerprint=job.fingerprint):
                notes.append(
                    f"{scan.path}: the study has the same content at another time ({twin.stamp or 'undated'}); "
                    "if that time was wrong, use `correct remove-visit`"
                )
    return list(pending.values()), notes


def _sites_spelled_alike(new: set[str], known: set[str]) -> list[str]:
    spellings = defaultdict(list)
    for site in sorted(new | known):
        spellings[site.casefold().rstrip(".")].append(site)
    return [
        f"{' and '.join(map(repr, names))} are separate sites; if they are one, spell them alike"
        for names in spellings.values()
        if len(names) > 1 and new.intersection(names)
    ]


def _measured_live(pipeline: Pipeline, job: Job) -> Visit | None:
    """Return the visit that the nodes made of the drive that this bag recorded."""
    if not (job.is_bag and job.scan.time):
        return None
    live, moment = (
        select_visits(pipeline.connection, ENDED, site=job.scan.site, fingerprint=""),
        moment_of(job.scan.time),
    )
    return next((visit for visit in live if abs(visit.moment - moment) < SAME_DRIVE), None)


def _older_version(pipeline: Pipeline, scan: Scan) -> Visit | None:
    """Return the visit that came from the same path for the same site and time, when the file was different."""
    if not scan.time:
        return None
    return first_visit(pipeline.connection, site=scan.site, moment=moment_of(scan.time), source=source_of(scan))


def source_of(scan: Scan) -> str:
    return str(scan.path.resolve()).encode(errors="replace").decode()


def settings_for(job: Job, pipeline: Pipeline) -> tuple[Settings, str]:
    """Take the options that the user left out from the visit, or else from its site, and spell those out."""
    settings = pipeline.settings
    known = [job.replaces] if job.replaces else visits_of_site(pipeline.connection, job.scan.site)
    stored = stored_settings(pipeline.connection, known[-1]) if known else {}
    habits = {"single_plant", "units", "up", *(("topics", "frame") if job.replaces else ())} - settings.model_fields_set
    kept = _differing(stored, settings.model_dump(mode="json", include=habits))
    return (Settings.model_validate(settings.model_dump() | kept) if kept else settings), _spelled(kept)


def calibrations_for(job: Job, pipeline: Pipeline) -> tuple[Calibration, ...]:
    """Return what a bag's mapping starts from. A visit that is measured again starts as it did the first time."""
    if not job.is_bag:
        return ()
    if job.replaces:
        return read_calibrations(pipeline.connection, job.replaces, "initial")
    return calibrations_before(pipeline.connection, job.scan.site, job.scan.time)


def _changed_settings(pipeline: Pipeline, visit: Visit) -> str:
    """Spell out what shaped a stored visit, where the user now asks for something else."""
    asked = pipeline.settings.model_dump(
        mode="json", exclude_unset=True, exclude={"site", "device", *NodeSettings.model_fields}
    )
    return _spelled(_differing(stored_settings(pipeline.connection, visit), asked))


def _differing(stored: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    return {name: stored[name] for name, value in now.items() if stored.get(name, value) != value}


def _spelled(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}: {json.dumps(value)}" for name, value in values.items())


def _update_details(pipeline: Pipeline, visit: Visit, scan: Scan) -> None:
    """Follow a scan list whose genotype or treatment was mended."""
    if scan.details and scan.details != visit.details:
        with transaction(pipeline.connection, pipeline.folder):
            amend_visit(pipeline.connection, visit, details=json.dumps(scan.details))
