"""From what the user named to the visits that are to be measured."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from plant_perception.errors import InputError
from plant_perception.io import clouds
from plant_perception.io.scan_list import Scan, is_scan_list, read_scan_list
from plant_perception.store.visits import Visit, moment_of


@dataclass(frozen=True)
class Job:
    scan: Scan
    is_bag: bool
    fingerprint: str
    replaces: Visit | None = None


def find_jobs(inputs: Iterable[Path], site: str) -> tuple[list[Job], list[InputError]]:
    """Return the usable inputs in the order in which they are tracked, and what is wrong with the others."""
    scans, faults = [], []
    for path in inputs:
        try:
            listed, bad_rows = read_scan_list(path) if is_scan_list(path) else ([Scan(path, site)], [])
            scans += listed
            faults += bad_rows
        except InputError as fault:
            faults.append(fault)
    jobs = []
    for scan in scans:
        try:
            jobs.append(_identify(scan))
        except InputError as fault:
            faults.append(fault)
    sites = {name: place for place, name in enumerate(dict.fromkeys(job.scan.site for job in jobs))}
    return sorted(jobs, key=lambda job: (sites[job.scan.site], *_when(job.scan.time))), faults


def _identify(scan: Scan) -> Job:
    path = scan.path
    try:
        if path.suffix.lower() in clouds.READERS and not path.is_dir():
            return Job(scan, False, clouds.fingerprint(path))
        path.stat()
        from plant_perception.io import bag

        if bag.is_bag(path):
            return Job(replace(scan, time=scan.time or bag.start_time(path)), True, bag.fingerprint(path))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}. Check the path.") from error
    if path.is_dir():
        raise InputError(f"{path}: this folder is no bag. Name the files in it, or list them in a scan list.")
    raise clouds.unknown_format(path)


def _when(time: datetime | None) -> tuple[bool, int]:
    return time is None, moment_of(time) if time else 0
