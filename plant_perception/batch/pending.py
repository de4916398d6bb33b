"""Which inputs are still to be measured, once the study has followed what was mended in the scan lists."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os.path import exists

from plant_perception.batch.inputs import Job, source_of
from plant_perception.batch.order import check_order
from plant_perception.batch.recognising import Kind, Match, recognise
from plant_perception.batch.remembered import changed_settings
from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.store.inputs import Origin, note_origin, read_origins
from plant_perception.store.visits import ALL, ENDED, Visit, amend_visit, first_visit, select_visits, visits_of_site
from plant_perception.study import mending

CUT_OFF = "cut_off"  # the flag of a visit whose bag could not be read whole


@dataclass
class Pending:
    jobs: list[Job] = field(default_factory=list)
    skipped: int = 0
    warnings: list[str] = field(default_factory=list)
    failures: list[InputError] = field(default_factory=list)


def against_study(
    jobs: Sequence[Job], unusable: Sequence[Job], connection: sqlite3.Connection, asked: Settings, redo: bool
) -> Pending:
    """Mend the stored visits' sites, times and details, and say what is left to measure. Call it in a transaction."""
    visits, pending = select_visits(connection, ENDED), Pending()
    if redo and "site" not in asked.model_fields_set:
        jobs = _at_their_sites(jobs, visits)
    matches = recognise(jobs, unusable, visits, read_origins(connection))
    if _rename_sites(matches, connection, pending):
        jobs, visits = [match.job for match in matches], select_visits(connection, ENDED)
        matches = recognise(jobs, unusable, visits, read_origins(connection))
    _follow_renamed_files(matches, connection)
    pending.failures += [match.fault for match in matches if match.fault]
    matches = _in_order([match for match in matches if not match.fault], connection, pending)
    planner = _Planner(connection, asked, redo, pending)
    for match in sorted(matches, key=lambda match: match.kind is Kind.COPY):  # an original comes before its copy
        planner.plan(match)
    pending.jobs = [planner.planned[id(match)] for match in matches if id(match) in planner.planned]
    if redo and "units" in asked.model_fields_set and [match.kind for match in matches] == [Kind.NEW]:
        pending.jobs = [replace(job, is_vouched_for=True) for job in pending.jobs]
    pending.skipped = len(matches) - len(pending.jobs)
    sites = {job.scan.site for job in jobs}
    pending.warnings[:0] = _sites_spelled_alike(sites, {visit.site for visit in select_visits(connection)})
    return pending


class _Planner:
    def __init__(self, connection: sqlite3.Connection, asked: Settings, redo: bool, pending: Pending) -> None:
        self._connection, self._asked, self._redo, self._warnings = connection, asked, redo, pending.warnings
        self._origins = read_origins(connection)
        self._by_content = {
            content: visit
            for visit in select_visits(connection)
            for content in filter(None, (visit.fingerprint, self._origins.get(visit.id, Origin()).recording))
        }
        self._first: dict[tuple, Job] = {}  # of the jobs for one visit
        self.planned: dict[int, Job] = {}  # by the id of its match

    def plan(self, match: Match) -> None:
        job, visit = match.job, match.visit and first_visit(self._connection, ALL, id=match.visit.id)
        first = self._first.setdefault((visit.id,) if visit else (job.scan.site, job.scan.time, job.fingerprint), job)
        if first is not job and not (visit and match.kind is Kind.COPY and CUT_OFF in visit.flags):
            self._warn(job, f"skipped, since it has the same content as {first.scan.path}")
        elif planned := self._for_stored(match, visit) if visit else self._for_new(match):
            self.planned[id(match)] = planned

    def _for_new(self, match: Match) -> Job:
        job = match.job
        if twin := self._by_content.get(job.recording) or self._by_content.get(job.fingerprint):
            self._warn(
                job,
                f"the study has the same content at site {twin.site}, {twin.stamp or 'undated'}; "
                "if that is wrong, use `correct remove-visit`",
            )
        elif match.namesake:
            self._warn(
                job,
                f"it is a new visit, beside that of {match.namesake.stamp or 'no time'} from the same path; "
                "if it was to replace that, use `correct remove-visit`",
            )
        return replace(job, displaces=match.displaced)

    def _for_stored(self, match: Match, visit: Visit) -> Job | None:
        job = match.job
        if match.kind is Kind.OVERWRITTEN:
            self._warn(job, f"its visit of {visit.stamp} stays as it is, since the file now holds another row's scan")
            return None
        if visit.state == "removed":
            if not mending.bring_back(self._connection, visit):
                self._warn(job, "skipped, since it was removed from the study; `correct undo` brings it back")
                return None
            self._warn(job, "its earlier visit was brought back")
        if match.kind is Kind.RELISTED:
            if visit.site != job.scan.site or mending.stands_alone(self._connection, visit):
                self._set_aside(job, visit)
                return replace(_with_details(job, visit), moved=visit, displaces=match.displaced)
            if job.scan.time and visit.stamp != (dated := mending.redate(self._connection, visit, job.scan.time)).stamp:
                self._warn(job, f"its visit was moved from {visit.stamp or 'no time'} to {dated.stamp}")
            visit = first_visit(self._connection, id=visit.id) or visit
        if match.displaced:
            self._set_aside(job, match.displaced)
        if job.later_parts and visit.fingerprint != job.fingerprint:
            self._set_aside_parts(job)
        is_copy = match.kind in (Kind.COPY, Kind.RELISTED) and visit.fingerprint != job.fingerprint
        return self._unless_known(replace(_with_details(job, visit), is_copy=is_copy), visit)

    def _unless_known(self, job: Job, visit: Visit) -> Job | None:
        listing = self._origins.get(visit.id, Origin()).listing
        if self._redo or visit.fingerprint not in ("", job.fingerprint):
            time = job.scan.time if job.listing or not visit.fingerprint else visit.time if visit.dated else None
            return replace(job, scan=replace(job.scan, time=time), listing=job.listing or listing, replaces=visit)
        if job.scan.details != visit.details:
            amend_visit(self._connection, visit, details=json.dumps(job.scan.details))
        if job.listing not in ("", listing):
            note_origin(self._connection, visit, listing=job.listing)
        if changes := changed_settings(self._connection, job, visit, self._asked):
            self._warn(job, f"skipped, but it was measured with {changes}; give --redo to measure it again")
        return None

    def _set_aside_parts(self, job: Job) -> None:
        """The later files of a split bag may have been stored as visits of their own."""
        for part in job.later_parts:
            for visit in select_visits(self._connection, site=job.scan.site, source=source_of(part)):
                if job.beginning and abs(visit.time - job.beginning.time).days < 1:
                    self._set_aside(job, visit)

    def _set_aside(self, job: Job, visit: Visit) -> None:
        self._warn(job, mending.set_aside(self._connection, visit, job.source))

    def _warn(self, job: Job, text: str) -> None:
        self._warnings.append(f"{job.scan.path}: {text}")


def _with_details(job: Job, visit: Visit) -> Job:
    return replace(job, scan=replace(job.scan, details=visit.details | job.scan.details))


def _at_their_sites(jobs: Sequence[Job], visits: Sequence[Visit]) -> list[Job]:
    """An input that is named with no site, to be measured again, is of the one site that has it."""
    sites = defaultdict(set)
    for visit in (visit for visit in visits if visit.state == "final"):
        sites[visit.fingerprint].add(visit.site)
    return [
        replace(job, scan=replace(job.scan, site=min(sites[job.fingerprint])))
        if not job.listing and len(sites[job.fingerprint]) == 1
        else job
        for job in jobs
    ]


def _follow_renamed_files(matches: Sequence[Match], connection: sqlite3.Connection) -> None:
    """Note where a visit's file is now, so that another scan under its old name does not take its place."""
    contents = {match.job.source: match.job.fingerprint for match in matches}
    for match in matches:
        job, visit = match.job, match.visit
        if visit and visit.fingerprint == job.fingerprint and visit.source != job.source and not visit.damaged:
            is_reused = contents.get(visit.source, job.fingerprint) != job.fingerprint
            if is_reused or not exists(visit.source):  # noqa: PTH110 - Path raises in a folder closed to us
                amend_visit(connection, visit, source=job.source)


def _in_order(matches: list[Match], connection: sqlite3.Connection, pending: Pending) -> list[Match]:
    """Leave out the new undated files if their order is in doubt. They all go to one site."""
    new = {id(match): match.job for match in matches if match.kind is Kind.NEW and not match.job.scan.time}
    if not new:
        return matches
    stored = visits_of_site(connection, next(iter(new.values())).scan.site)
    try:
        check_order([visit.source for visit in stored if not visit.dated], [job.source for job in new.values()])
    except InputError as fault:
        pending.failures.append(fault)
        return [match for match in matches if id(match) not in new]
    return matches


def _rename_sites(matches: Sequence[Match], connection: sqlite3.Connection, pending: Pending) -> bool:
    """A site whose visits all go to one new site takes its ids and corrections along. Tell whether any did."""
    is_renamed = False
    moves: dict[tuple[str, str], int] = defaultdict(int)
    for match in matches:
        if match.kind is Kind.RELISTED and match.visit and match.visit.site != match.job.scan.site:
            moves[match.visit.site, match.job.scan.site] += 1
    for (old, new), count in moves.items():
        if count == len(visits_of_site(connection, old)) and not first_visit(connection, ALL, site=new):
            mending.rename_site(connection, old, new)
            pending.warnings.append(f"site {old!r} is now {new!r}, as the scan list says")
            is_renamed = True
    return is_renamed


def _sites_spelled_alike(new: set[str], known: set[str]) -> list[str]:
    spellings = defaultdict(list)
    for site in sorted(new | known):
        spellings[site.casefold().rstrip(".")].append(site)
    return [
        f"{' and '.join(map(repr, names))} are separate sites; if they are one, spell them alike"
        for names in spellings.values()
        if len(names) > 1 and new.intersection(names)
    ]
