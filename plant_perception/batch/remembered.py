"""What was said about a site holds until it is changed: its settings, and the columns of its scan lists."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plant_perception.batch.inputs import Job, is_cloud
from plant_perception.config import NodeSettings, Settings
from plant_perception.store.inputs import read_site_settings, store_site_settings
from plant_perception.store.visits import Visit, stored_settings, visits_of_site

OF_THE_RUN = {"site", "device", *NodeSettings.model_fields}
OF_CLOUDS = {"units", "up", "organs"}  # these mean nothing to a bag
OF_THE_INPUT = {*OF_CLOUDS, "single_plant", "topics", "frame", "odometry", "level"}  # a visit keeps its own
MODELS = {"segmenter", "leaf_model"}
OF_THE_DESIGN = {"genotype", "treatment", "plot", "replicate", "block"}
DEFAULTS = Settings().model_dump(mode="json", exclude=OF_THE_RUN)


@dataclass(frozen=True)
class Choice:
    """The settings for one input."""

    settings: Settings
    said: dict[str, Any]  # in this run
    kept: dict[str, Any]  # from earlier ones, where that is not the default
    of_site: dict[str, Any]  # before this run


def choose_settings(connection: sqlite3.Connection, job: Job, asked: Settings) -> Choice:
    """Take what the user left out from the visit, if it is about the input, or else from the site."""
    earlier = job.replaces or job.moved
    of_site = read_site_settings(connection, job.scan.site)
    if of_site is None:
        recorded = [visit for visit in visits_of_site(connection, job.scan.site) if visit.fingerprint]
        of_site = _as_measured(connection, recorded or ([earlier] if earlier else []))
    known = of_site | (_only(stored_settings(connection, earlier), OF_THE_INPUT) if earlier else {})
    said, unused = said_about(job, asked), OF_CLOUDS if job.is_bag else set()
    kept = _differing(_only(known, DEFAULTS.keys() - said.keys() - unused), DEFAULTS)
    settings = Settings.model_validate(asked.model_dump(exclude=unused) | kept | said)
    return Choice(settings, said, kept, of_site)


def said_about(job: Job, asked: Settings) -> dict[str, Any]:
    """Return what the user set that applies to this input. Models get paths that hold from any folder."""
    names = asked.model_fields_set - OF_THE_RUN - (OF_CLOUDS if job.is_bag else set())
    return {
        name: str(Path(value).expanduser().absolute()) if name in MODELS and value else value
        for name, value in asked.model_dump(mode="json", include=names).items()
    }


def remember(connection: sqlite3.Connection, visit: Visit, choice: Choice) -> None:
    """Keep what was said for the site. The unit and axis of an earlier visit's file say nothing of the next."""
    is_latest = all(other.moment <= visit.moment for other in visits_of_site(connection, visit.site))
    said = _only(choice.said, choice.said.keys() - (set() if is_latest else {"units", "up"}))
    store_site_settings(connection, visit.site, (read_site_settings(connection, visit.site) or choice.of_site) | said)


def changed_settings(connection: sqlite3.Connection, job: Job, visit: Visit, asked: Settings) -> str:
    """Spell out what shaped a stored visit, where the user now asks for something else."""
    stored, said = stored_settings(connection, visit), said_about(job, asked)
    return spelled(_differing(_differing(stored, said), asked.model_dump(mode="json")))


def spelled(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}: {json.dumps(value)}" for name, value in values.items())


def lasting_details(visits: Sequence[Visit]) -> dict[str, str]:
    """Return what a new visit takes over from its site's others. A column that has varied is about one day."""
    details: dict[str, str] = {}
    varied = set()
    for visit in visits:
        varied |= {name for name, cell in visit.details.items() if details.get(name, cell) != cell}
        details |= visit.details
    return _only(details, details.keys() - (varied - OF_THE_DESIGN))


def _as_measured(connection: sqlite3.Connection, visits: Sequence[Visit]) -> dict[str, Any]:
    """Return a site's settings as its latest visits show them, where it has no record of what was said."""
    clouds = [visit for visit in visits if is_cloud(Path(visit.source))]
    stored = _only(stored_settings(connection, visits[-1]), DEFAULTS.keys() - OF_CLOUDS) if visits else {}
    return _differing(stored | (_only(stored_settings(connection, clouds[-1]), OF_CLOUDS) if clouds else {}), DEFAULTS)


def _only(values: Mapping[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in names}


def _differing(values: Mapping[str, Any], others: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if others.get(name, value) != value}
