"""Which stored visit each input is, when lists are mended and files are exported or copied again.

A visit that any input of the run names as it is stays as it is. Only the others can be what an input mends.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from plant_perception.batch.inputs import Job, is_cloud, looked_into
from plant_perception.errors import InputError
from plant_perception.store.inputs import Origin
from plant_perception.store.visits import Visit, moment_of, visit_key

SAME_DRIVE = 10_000_000  # microseconds between the starts of a bag and of the live visit that it recorded
SAME_TIME = 1000  # microseconds; visits of one date are stored one apart


class Kind(Enum):
    NEW = auto()
    SAME = auto()  # the visit as it is stored
    OVERWRITTEN = auto()  # its file's name was used again for another row of the list
    COPY = auto()  # the same recording in other files
    RELISTED = auto()  # the same content at another site or time
    CHANGED = auto()  # other content under the same path
    UNREADABLE = auto()


@dataclass
class Match:
    job: Job
    kind: Kind = Kind.NEW
    visit: Visit | None = None
    displaced: Visit | None = None  # what the list had in this row before
    namesake: Visit | None = None  # from the same path at another time, which a new input may have been meant to mend
    fault: InputError | None = None


def recognise(
    jobs: Sequence[Job], unusable: Sequence[Job], visits: Sequence[Visit], origins: Mapping[int, Origin]
) -> list[Match]:
    """Match the jobs to the study's final and removed visits, the surest kinds first."""
    study, matches = _Study([*jobs, *unusable], visits, origins), [Match(job) for job in jobs]
    study.assign(matches, Kind.SAME, study.same)
    study.assign(matches, Kind.OVERWRITTEN, study.overwritten)
    study.claimed |= {visit.id for job in unusable for visit in study.at_path(job)}
    for match in (match for match in matches if match.kind is Kind.NEW):
        try:
            match.job = looked_into(match.job)
        except InputError as fault:
            match.kind, match.fault = Kind.UNREADABLE, fault
    study.assign(matches, Kind.COPY, study.copied)
    study.assign(matches, Kind.RELISTED, study.relisted)
    study.assign(matches, Kind.CHANGED, study.changed)
    for match in matches:
        if match.kind in (Kind.NEW, Kind.RELISTED):
            match.displaced = study.claim(study.changed(match.job) or study.in_row(match.job))
        elif match.kind is Kind.SAME and match.visit and study.is_set_aside(match.visit):  # what replaced it goes now
            match.displaced = study.claim(
                study.relisted(match.job) or study.changed(match.job) or study.in_row(match.job)
            )
    for match in matches:
        if match.kind is Kind.NEW and not match.displaced:
            match.namesake = study.namesake(match.job)
    return matches


class _Study:
    def __init__(self, jobs: Sequence[Job], visits: Sequence[Visit], origins: Mapping[int, Origin]) -> None:
        self._origins = origins
        self.claimed: set[int] = set()
        self._by_content: dict[str, list[Visit]] = defaultdict(list)
        self._by_site: dict[str, list[Visit]] = defaultdict(list)
        self._by_path: dict[tuple[str, str], list[Visit]] = defaultdict(list)
        for visit in visits:
            self._by_site[visit.site].append(visit)
            self._by_path[visit.site, visit.source].append(visit)
            for content in filter(None, (visit.fingerprint, self.origin(visit).recording)):
                self._by_content[content].append(visit)
        self._times: dict[tuple[str, str], set] = defaultdict(set)  # that the run gives each path
        self._shared: dict[tuple[str, str], set[str]] = defaultdict(set)  # the files of a new list that an old one had
        for job in jobs:
            self._times[job.scan.site, job.source].add(job.scan.time)
            for visit in self._by_content[job.fingerprint]:
                self._shared[job.listing, self.origin(visit).listing].add(job.fingerprint)

    def origin(self, visit: Visit) -> Origin:
        return self._origins.get(visit.id, Origin())

    def is_set_aside(self, visit: Visit) -> bool:
        return visit.state == "removed" and self.origin(visit).set_aside_by is not None

    def assign(self, matches: Iterable[Match], kind: Kind, find: Callable[[Job], Sequence[Visit]]) -> None:
        for match in matches:
            if match.kind is Kind.NEW and (visit := self.claim(find(match.job))):
                match.kind, match.visit = kind, visit

    def claim(self, visits: Sequence[Visit]) -> Visit | None:
        self.claimed |= {visit.id for visit in visits[:1]}
        return visits[0] if visits else None

    def same(self, job: Job) -> list[Visit]:
        """An input that is given directly does not dispute the time that a list gave it."""
        site, time = job.scan.site, job.scan.time
        key = visit_key(site, time, job.fingerprint)
        found = [
            one for one in self._by_content[job.fingerprint] if one.site == site and (one.key == key or not job.listing)
        ]
        if job.is_bag and not found:
            found = [one for one in self._by_site[site] if not one.fingerprint and _is_at(job, one, SAME_DRIVE)]
        return sorted(found, key=lambda visit: (visit.state != "final", visit.key != key))

    def overwritten(self, job: Job) -> list[Visit]:
        is_reused = len(self._times[job.scan.site, job.source]) > 1
        return sorted(self.at_path(job), key=lambda visit: visit.state != "final") if is_reused and job.listing else []

    def copied(self, job: Job) -> list[Visit]:
        """A bag that was stored without its recording's fingerprint is known by when it starts."""

        def is_same_recording(visit: Visit) -> bool:
            recording = self.origin(visit).recording
            is_same = recording == job.recording if recording else _starts_with(job, visit)
            return is_same and (_is_at(job, visit) or not job.listing)

        visits = self._by_site[job.scan.site] if job.is_bag else ()
        return [visit for visit in visits if visit.state == "final" and is_same_recording(visit)]

    def relisted(self, job: Job) -> list[Visit]:
        twins = self._free([*self._by_content[job.fingerprint], *self._by_content[job.recording]])
        found = [visit for visit in twins if self._mends(job, visit)]
        return sorted(found, key=lambda visit: (visit.site != job.scan.site, not _is_at(job, visit)))

    def changed(self, job: Job) -> list[Visit]:
        return self._free(self.at_path(job))[::-1]

    def in_row(self, job: Job) -> list[Visit]:
        """Return the visit of the same site and time that the list no longer names, unless there are several."""
        found = self._free(visit for visit in self._by_site[job.scan.site] if visit.fingerprint and _is_at(job, visit))
        return found if len(found) == 1 and self._mends(job, found[0]) else []

    def namesake(self, job: Job) -> Visit | None:
        """A list that keeps none of its earlier files is only using their names again."""
        for visit in self._free(self._by_path[job.scan.site, job.source])[-1:]:
            if not job.listing or self._shared[job.listing, self.origin(visit).listing] - {job.fingerprint}:
                return visit
        return None

    def at_path(self, job: Job) -> list[Visit]:
        visits = self._by_path[job.scan.site, job.source]
        return [visit for visit in visits if (_is_at(job, visit) if job.scan.time else not visit.dated)]

    def _free(self, visits: Iterable[Visit]) -> list[Visit]:
        return [visit for visit in visits if visit.state == "final" and visit.id not in self.claimed]

    def _mends(self, job: Job, visit: Visit) -> bool:
        """Tell whether the job's list is the one that named the visit, under its own name or another."""
        listing = self.origin(visit).listing
        is_first_listed = not listing and visit.source == job.source
        others = self._shared[job.listing, listing] - {job.fingerprint}
        return bool(job.listing and (job.listing == listing or is_first_listed or others))


def _is_at(job: Job, visit: Visit, within: int = SAME_TIME) -> bool:
    return bool(job.scan.time and visit.dated and abs(visit.moment - moment_of(job.scan.time)) < within)


def _starts_with(job: Job, visit: Visit) -> bool:
    is_near = job.beginning and abs(visit.moment - moment_of(job.beginning.time)) < SAME_TIME
    return bool(is_near and visit.fingerprint and not is_cloud(Path(visit.source)))
