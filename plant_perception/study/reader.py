"""Reading a study, also while a command or a node is writing it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np

from plant_perception.analysis.genotypes import Comparison, compare_genotypes
from plant_perception.errors import InputError
from plant_perception.exports.brapi import write_brapi
from plant_perception.exports.clouds import cloud_path, find_cloud
from plant_perception.exports.exporting import detail_columns, write_results
from plant_perception.exports.tables import TABLES, Sources
from plant_perception.io.outputs import Outputs
from plant_perception.model import Plant, Sighting
from plant_perception.store import database
from plant_perception.store.gc_pause import without_collector
from plant_perception.store.layout import read_layout, save_layout, study_layout
from plant_perception.store.observations import observed_plants
from plant_perception.store.points import LabelledPoints, labelled_cloud, plant_points
from plant_perception.store.records import Site, layout_warnings, read_sites
from plant_perception.store.sightings import plant_history, plant_rows, read_sighting
from plant_perception.store.visits import Visit, damage_reports, numbered, select_visits, visits_of_site


class Study:
    """The final visits of a study, as they were when it was opened. Use it in a `with` statement."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        with ExitStack() as stack:
            self.connection = stack.enter_context(database.reading(self.folder))
            self.visits = select_visits(self.connection)
            self.damage = damage_reports(self.connection)  # names the visits whose plants are left out
            self.layout = study_layout(self.folder)
            self._resources = stack.pop_all()

    def __enter__(self) -> "Study":
        return self

    def __exit__(self, *failure: Any) -> None:
        self._resources.__exit__(*failure)

    def require_whole(self) -> None:
        """Raise InputError if a visit is damaged."""
        if self.damage:
            raise InputError("\n".join(self.damage))

    def sites(self) -> Iterator[Site]:
        return read_sites(self.connection, self.layout)

    def table(self, name: str) -> list[dict[str, Any]]:
        """Return the rows of `leaves`, `growth` or another table, with numbers as numbers and None for unknown."""
        if name not in TABLES:
            raise InputError(f"there is no table `{name}`. The tables are {', '.join(TABLES)}.")
        table, outputs = TABLES[name], Outputs(self.folder)
        sources = Sources(self.layout, lambda visit: find_cloud(outputs, visit).relative_to(self.folder))
        details = detail_columns(table, self.visits, self.layout)
        return [
            dict(zip(table.columns, block.head + row, strict=True))
            | {heading: block.details.get(key, "") for key, heading in details.items()}
            for site in self.sites()
            for block in table.blocks(site, sources)
            for row in block.rows
        ]

    def export(self, out: str | Path | None = None) -> list[str]:
        """Write the tables and labelled clouds, by default into the study's folder. Each export returns warnings."""
        with Outputs(Path(out or self.folder)) as outputs:
            write_results(self.connection, self.layout, outputs)
        return outputs.warnings

    def export_skeletons(self, out: str | Path, form: Literal["graphml", "mtg"] = "graphml") -> list[str]:
        """Write a file for each plant on each visit, in folders named like the labelled clouds."""
        from plant_perception.skeleton.export import write_graphml, write_mtg

        if form not in ("graphml", "mtg"):
            raise InputError(f"skeletons can't be written as `{form}`. Choose graphml or mtg.")
        with Outputs(Path(out)) as outputs:
            outputs.remove_scraps()
            for visit in self.visits:
                for plant_id, row in plant_rows(self.connection, visit).items():
                    sighting = read_sighting(self.connection, row, visit.time)
                    with outputs.write(Path(out, cloud_path(visit).stem, f"plant_{plant_id}.{form}"), b"") as path:
                        {"graphml": write_graphml, "mtg": write_mtg}[form](path, sighting.plant, sighting.identity)
        return outputs.warnings

    def export_brapi(self, out: str | Path) -> list[str]:
        with without_collector(), Outputs(Path(out)) as outputs:
            write_brapi(self.sites(), self.folder.resolve().name, outputs)
        return outputs.warnings

    def compare_genotypes(self) -> list[Comparison]:
        return compare_genotypes(self.sites())

    def history(self, site: str, plant_id: int) -> list[Sighting]:
        """Return a plant's skeletons, leaves and ids in time order."""
        return plant_history(self.connection, site, plant_id)

    def labelled(self, visit: Visit | int, site: str | None = None) -> LabelledPoints:
        """Return the labelled points of one of `visits`, or of a visit by its number in its site."""
        if not isinstance(visit, Visit):
            visit = numbered(visits_of_site(self.connection, choose_site(self.visits, site, "Name one")), visit)
        return labelled_cloud(self.connection, visit)

    def plant_clouds(self) -> Iterator[tuple[Plant, np.ndarray, np.ndarray]]:
        """Yield each plant, newest first, with its (N, 3) points around its base and their organ numbers."""
        for visit in sorted(self.visits, key=lambda visit: -visit.moment):
            plants = observed_plants(self.connection, visit)
            yield from ((plants[row], points, organs) for row, points, organs in plant_points(self.connection, visit))


def set_layout(folder: str | Path, path: str | Path) -> list[str]:
    """Give a study its trial layout. Return warnings where the plants don't fit it."""
    layout = read_layout(Path(path))
    database.require(Path(folder))
    warnings = save_layout(layout, Path(folder))
    with Study(folder) as study:
        return warnings + layout_warnings(study.connection, layout)


def choose_site(visits: Sequence[Visit], name: str | None, mend: str = "Name one with --site") -> str:
    """Return the named site, or the only one."""
    sites = sorted({visit.site for visit in visits})
    if name in sites or (not name and len(sites) == 1):
        return name or sites[0]
    if not sites:
        raise InputError("the study has no finished visit. Add some with `process`.")
    fault = f"no site {name!r}" if name else f"{len(sites)} sites"
    raise InputError(f"the study has {fault}. {mend}: {', '.join(sites[:12])}{', ...' if sites[12:] else ''}.")
