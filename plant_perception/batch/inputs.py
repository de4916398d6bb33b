"""From what the user named to the visits that are to be measured."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from plant_perception.errors import InputError
from plant_perception.io import clouds
from plant_perception.io.bag_parts import parts_in
from plant_perception.io.scan_list import Scan, is_scan_list, read_scan_list
from plant_perception.store.visits import Visit, moment_of

if TYPE_CHECKING:
    from plant_perception.io.fingerprints import Beginning


@dataclass(frozen=True)
class Job:
    scan: Scan
    listing: str = ""  # the scan list that names it; empty for an input that was given directly
    later_parts: tuple[Path, ...] = ()  # of a split bag that was given as files
    fingerprint: str = ""  # of its files
    beginning: "Beginning | None" = None  # of a bag, once it has been looked into
    replaces: Visit | None = None  # the same visit as the study has it; its ids and corrections are taken over
    is_copy: bool = False  # of the recording that `replaces` came from, in other files
    is_vouched_for: bool = False  # the user insists on its unit
    displaces: Visit | None = None  # a wrong file's visit, which goes when this one is stored
    moved: Visit | None = None  # the same input under a wrong site or time

    @property
    def is_bag(self) -> bool:
        return not is_cloud(self.scan.path)

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.scan.path, *self.later_parts

    @cached_property
    def source(self) -> str:
        return source_of(self.scan.path)

    @property
    def recording(self) -> str:
        return self.beginning.fingerprint if self.beginning else ""


def is_cloud(path: Path) -> bool:
    return path.suffix.lower() in clouds.READERS and not path.is_dir()


def source_of(path: Path) -> str:
    return str(path.resolve()).encode(errors="replace").decode()


def find_jobs(inputs: Iterable[Path], site: str) -> tuple[list[Job], list[Job], list[InputError]]:
    """Return the usable inputs in the order in which they are tracked, the others, and what is wrong with those."""
    named: list[Job] = []
    faults: list[InputError] = []
    for path in inputs:
        try:
            if is_scan_list(path):
                scans, bad_rows = read_scan_list(path)
                named += [Job(scan, source_of(path)) for scan in scans]
                faults += bad_rows
            else:
                named.append(Job(Scan(path, site)))
        except InputError as fault:
            faults.append(fault)
    jobs, unusable = [], []
    for job in _with_parts_joined(named):
        try:
            jobs.append(_identified(job))
        except InputError as fault:
            unusable.append(job)
            faults.append(fault)
    sites = {name: place for place, name in enumerate(dict.fromkeys(job.scan.site for job in jobs))}
    return sorted(jobs, key=lambda job: (sites[job.scan.site], *_when(job.scan.time))), unusable, faults


def looked_into(job: Job) -> Job:
    """Read how a bag begins. That may mean unpacking it, so it waits until it is needed."""
    if job.beginning or not job.is_bag:
        return job
    from plant_perception.io.fingerprints import beginning_of

    with _explained(job.scan.path):
        beginning = beginning_of(job.paths)
    return replace(job, scan=replace(job.scan, time=job.scan.time or beginning.time), beginning=beginning)


def _with_parts_joined(jobs: Sequence[Job]) -> list[Job]:
    """Make one job of the files of a split bag."""
    candidates: dict[tuple, dict[Path, Job]] = defaultdict(dict)
    for job in jobs:
        if job.is_bag and parts_in([job.scan.path]) == [job.scan.path]:
            candidates[job.listing, job.scan.site, job.scan.time and job.scan.time.date()][job.scan.path] = job
    joined: dict[int, Job | None] = {}
    for files in (files for files in candidates.values() if len(files) > 1):
        from plant_perception.io.bag import recordings

        try:
            found = recordings(list(files))
        except InputError:  # each file is then refused or read by itself
            continue
        for first, *later in found:
            joined[id(files[first])] = replace(files[first], later_parts=tuple(later))
            joined |= {id(files[part]): None for part in later}
    return [whole for job in jobs if (whole := joined.get(id(job), job))]


def _identified(job: Job) -> Job:
    path = job.scan.path
    with _explained(path):
        if not job.is_bag:
            return replace(job, fingerprint=clouds.fingerprint(path))
        path.stat()
        from plant_perception.io import bag

        if bag.is_bag(path):
            return replace(job if job.scan.time else looked_into(job), fingerprint=bag.fingerprint(job.paths))
    if path.is_dir():
        raise InputError(f"{path}: this folder is no bag. Name the files in it, or list them in a scan list.")
    raise clouds.unknown_format(path)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}. Check the path.") from error


def _when(time: datetime | None) -> tuple[bool, int]:
    return time is None, moment_of(time) if time else 0
