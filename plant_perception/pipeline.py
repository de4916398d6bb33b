"""The streaming pipeline under both the command and the nodes: measure, track, store."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from plant_perception.config import Settings
from plant_perception.config.files import settings_yaml
from plant_perception.errors import InputError
from plant_perception.exports.clouds import adopt_clouds, write_cloud
from plant_perception.exports.exporting import outdated_on_failure, refuse_to_move_in, update_results, write_settings
from plant_perception.io.outputs import Outputs
from plant_perception.measuring import measure
from plant_perception.model import Bounds, Calibration, Observation, Sighting, Stretch
from plant_perception.store import database
from plant_perception.store.calibrations import store_calibrations
from plant_perception.store.observations import store_observation, stretch_warnings
from plant_perception.store.sightings import plant_history
from plant_perception.store.visits import (
    ENDED,
    OPEN,
    Visit,
    damage_reports,
    delete_half_read_visits,
    delete_visit,
    first_visit,
    insert_visit,
    revise_visit,
    visit_key,
)
from plant_perception.study.linking import Linker
from plant_perception.study.provenance import describe_models
from plant_perception.study.results import Result

UNALIGNED = (
    "it could not be aligned with the site's other visits, so its plants have fresh ids and are flagged `unaligned`. "
    "Check its site and its poses, or raise max_localisation_error and use --redo"
)


class Pipeline:
    """The one writer of a study. Whatever a call returns has been stored, and outlives a crash.

    `settings` may be replaced between calls.
    """

    def __init__(self, folder: str | Path, settings: Settings) -> None:
        self.folder, self.settings = Path(folder), settings
        self._linker: Linker | None = None
        refuse_to_move_in(self.folder)
        with ExitStack() as stack:
            self.connection = stack.enter_context(database.writing(self.folder))
            with database.transaction(self.connection, self.folder):
                delete_half_read_visits(self.connection)
            adopt_clouds(self.connection, self.folder)
            self._resources = stack.pop_all()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the study. An open visit stays open for the next pipeline."""
        self._resources.close()

    @property
    def visit(self) -> Visit | None:
        """The open visit."""
        return first_visit(self.connection, OPEN)

    @property
    def next_sequence(self) -> int:
        return max(stretch_warnings(self.connection, self._open_visit()), default=-1) + 1

    def find_visit(self, site: str, time: datetime | None, fingerprint: str = "") -> Visit | None:
        """Return the visit if the study has it whole."""
        return first_visit(self.connection, ENDED, site=site, key=visit_key(site, time, fingerprint))

    def start_visit(
        self,
        site: str,
        time: datetime | None,
        source: str,
        *,
        fingerprint: str = "",
        details: Mapping[str, str] | None = None,
        replaces: Visit | None = None,
        calibrations: Iterable[Calibration] = (),
        flags: Iterable[str] = (),
    ) -> Visit:
        """Open a visit, or carry on with it if it is open already. Any other open visit is ended first.

        `calibrations` are those that its mapping starts from. `flags` go into visits.csv, such as `cut_off` for a
        recording that ends early.
        """
        key = visit_key(site, time, fingerprint)
        if visit := self.visit:
            if visit.key == key:
                return visit
            self.end_visit()
        if not replaces and self.find_visit(site, time, fingerprint):
            raise InputError(f"{source}: the visit to {site} at {time} has already ended. Start one at another time.")
        # A recorded input can be read again after a power cut, so only a live visit waits for the disk.
        database.wait_for_disk(self.connection, not fingerprint)
        columns = {"key": key, "source": source, "fingerprint": fingerprint, "details": json.dumps(dict(details or {}))}
        columns |= {"model": describe_models(self.settings), "settings": self.settings.model_dump_json()}
        columns |= {"flags": " ".join(flags)}
        with database.transaction(self.connection, self.folder):
            visit = insert_visit(self.connection, site, time, replaces, columns)
            store_calibrations(self.connection, visit, "initial", calibrations)
        return visit

    def add_stretch(self, stretch: Stretch) -> Result:
        """Measure a stretch and give its plants provisional ids. One that the visit already has is ignored."""
        visit = self._open_visit()
        if stretch.sequence in stretch_warnings(self.connection, visit):
            return Result(visit, False, True, (), None, {}, self.connection)
        observation = measure(stretch, self.settings)
        linker = self._linker_of(visit)
        with database.transaction(self.connection, self.folder):
            identities, chain = linker.link_provisionally(self._store(stretch.sequence, stretch.core, observation))
            models = sorted({*visit.model.split(" + "), describe_models(self.settings)})
            visit = revise_visit(self.connection, visit, chain=chain, model=" + ".join(models))
        warnings = (*observation.warnings, *linker.warnings)
        return Result(visit, False, chain == linker.chains[0], warnings, stretch.sequence, identities, self.connection)

    def add_observation(self, sequence: int, core: Bounds, observation: Observation) -> None:
        """Store a stretch that a worker measured. It gets its ids when the visit ends."""
        with database.transaction(self.connection, self.folder):
            self._store(sequence, core, observation)

    def end_visit(self, retire: Callable[[sqlite3.Connection, Visit], None] | None = None) -> Result:
        """Track the whole visit and make its ids final. A visit without a stretch is forgotten.

        `retire` disposes of the visit that it replaces, which otherwise stays as its earlier measurement.
        """
        visit = self._open_visit()
        stretches = stretch_warnings(self.connection, visit)
        if not stretches:
            self.abandon_visit()
            return Result(visit, True, True, (), None, {}, self.connection)
        linker = self._linker_of(visit)
        with database.transaction(self.connection, self.folder):
            identities, chain = linker.link()
            visit = revise_visit(self.connection, visit, state="final", chain=chain)
            if linker.replaced:
                (retire or linker.supersede)(self.connection, linker.replaced)
        aligned = chain == linker.chains[0]
        warnings = [warning for stretch in stretches.values() for warning in stretch] + linker.warnings
        return Result(
            visit, True, aligned, (*warnings, *([] if aligned else [UNALIGNED])), None, identities, self.connection
        )

    def abandon_visit(self) -> None:
        """Forget the open visit. The one that it was to replace stays."""
        with database.transaction(self.connection, self.folder):
            delete_visit(self.connection, self._open_visit())

    def history(self, site: str, plant_id: int) -> list[Sighting]:
        """Return a plant's sightings on the final visits, in time order."""
        return plant_history(self.connection, site, plant_id)

    def export(self) -> list[str]:
        """Write the tables, the labelled clouds that have changed, and the settings. Return warnings."""
        with outdated_on_failure("The visits are stored"), Outputs(self.folder) as outputs:
            update_results(self.connection, outputs)
            write_settings(settings_yaml(self.settings), outputs)
        return outputs.warnings + damage_reports(self.connection)

    def export_cloud(self, visit: Visit) -> list[str]:
        """Write one visit's labelled cloud. Return warnings."""
        with outdated_on_failure(f"The study has {visit.name}"), Outputs(self.folder) as outputs:
            write_cloud(self.connection, visit, outputs)
        return outputs.warnings

    def _open_visit(self) -> Visit:
        if visit := self.visit:
            return visit
        raise InputError("no visit is open. Start one first.")

    def _linker_of(self, visit: Visit) -> Linker:
        """A visit keeps its linker, and so what that has read of the earlier visits."""
        if not self._linker or self._linker.visit.id != visit.id:
            self._linker = Linker(self.connection, visit, self.settings)
        self._linker.settings = self.settings
        return self._linker

    def _store(self, sequence: int, core: Bounds, observation: Observation) -> dict[int, int | None]:
        reach = self.settings.second_pass_reach
        return store_observation(self.connection, self._open_visit(), sequence, core, observation, reach)
