"""Writing a study's tables and labelled clouds."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from plant_perception.errors import InputError
from plant_perception.exports.clouds import FOLDER, find_cloud, write_cloud
from plant_perception.exports.tables import TABLES, Sources, Table
from plant_perception.io.csv_cells import row_writer, text_cell
from plant_perception.io.outputs import Outputs, has_marker, numbered_paths
from plant_perception.io.writing import StorageError
from plant_perception.store.database import FILE, explained
from plant_perception.store.gc_pause import without_collector
from plant_perception.store.layout import FACTORS, LAYOUT_FILE, PLOT, Layout, study_layout
from plant_perception.store.points import DamagedPoints
from plant_perception.store.records import read_sites
from plant_perception.store.visits import Visit, select_visits

SETTINGS_FILE = "settings.yaml"
CALIBRATION_FILES = ("calibrations.csv", "sensor_calibrations.csv")
TELLING_COLUMNS = 10  # by which a table is known as ours; later ones differ between versions


def update_results(connection: sqlite3.Connection, outputs: Outputs) -> None:
    """Bring a study's own tables and clouds up to date. Only its writer knows which clouds may be deleted."""
    clouds = write_results(connection, study_layout(outputs.folder), outputs)
    outputs.remove_others(outputs.folder / FOLDER, clouds)


def write_results(connection: sqlite3.Connection, layout: Layout, outputs: Outputs) -> list[Path]:
    """Write the tables and the clouds, and return the clouds' paths. A damaged visit keeps the cloud that it has."""
    refuse_to_overwrite(outputs.folder)
    outputs.remove_scraps()
    clouds = {}
    for visit in select_visits(connection):
        try:
            clouds[visit.id] = write_cloud(connection, visit, outputs)
        except DamagedPoints as error:
            clouds[visit.id] = find_cloud(outputs, visit)
            outputs.warnings += [] if visit.damaged else [str(error)]
    write_tables(connection, Sources(layout, lambda visit: clouds[visit.id].relative_to(outputs.folder)), outputs)
    return list(clouds.values())


@contextmanager
def outdated_on_failure(stored: str) -> Iterator[None]:
    """Say what has happened all the same, where the files can't be brought up to date."""
    try:
        yield
    except StorageError as error:
        raise StorageError(f"{error} {stored}; run `export` to bring the tables and clouds up to date.") from error


def write_settings(text: str, outputs: Outputs) -> None:
    """Users edit this file for `--config`. Then it stays theirs, and ours gets a number."""
    names = numbered_paths(outputs.folder / SETTINGS_FILE)
    path = next(path for path in names if not (path.exists() and outputs.is_listed(path)) or outputs.is_intact(path))
    outputs.write_text(path, text, marker=b"")


def refuse_to_overwrite(out: Path) -> None:
    """Stop where a table would take the place of the user's own `plots.csv`, or of one of ours that was edited."""
    outputs = Outputs(out)
    for name, path in table_files(out).items():
        outputs.refuse_if_users(path, _heading(name))


def refuse_to_move_in(out: Path) -> None:
    """Stop where a new study would take the user's files for its own."""
    with explained(out):
        if (out / FILE).exists() or has_marker(out / "visits.csv", _heading("visits")):
            return
        refuse_to_overwrite(out)
        for path in (out / SETTINGS_FILE, out / LAYOUT_FILE):
            if path.exists():
                raise InputError(f"{path} would be overwritten. Rename it, or choose another folder.")


def table_files(out: Path) -> dict[str, Path]:
    """Return where each table goes.

    A study of format 1 had no calibrations, so even a folder of ours may hold the user's own file of that name.
    """
    with explained(out):
        first, second = (out / name for name in CALIBRATION_FILES)
        taken = first.exists() and not has_marker(first, _heading("calibrations"))
    return {name: out / f"{name}.csv" for name in TABLES} | {"calibrations": second if taken else first}


def _heading(name: str) -> bytes:
    return ",".join(TABLES[name].columns[:TELLING_COLUMNS]).encode()


def write_tables(connection: sqlite3.Connection, sources: Sources, outputs: Outputs) -> None:
    visits, layout, files = select_visits(connection), sources.layout, table_files(outputs.folder)
    with ExitStack() as stack, without_collector():
        paths = {name: stack.enter_context(outputs.write(path, _heading(name))) for name, path in files.items()}
        streams = {name: stack.enter_context(paths[name].open("w", encoding="utf-8", newline="")) for name in TABLES}
        details = {name: detail_columns(table, visits, layout) for name, table in TABLES.items()}
        for name, table in TABLES.items():
            streams[name].write(",".join(map(text_cell, (*table.columns, *details[name].values()))) + "\n")
        for site in read_sites(connection, layout):
            for name, table in TABLES.items():
                write = None
                for block in table.blocks(site, sources):
                    write = write or row_writer(table.columns[len(block.head) :])
                    head = "".join([text_cell(str(cell)) + "," for cell in block.head])
                    tail = "".join(["," + text_cell(block.details.get(key, "")) for key in details[name]])
                    streams[name].writelines([f"{head}{write(row)}{tail}\n" for row in block.rows])


def detail_columns(table: Table, visits: Sequence[Visit], layout: Layout) -> dict[str, str]:
    """Return the heading of each column that the user's tables add. One that is named like ours gets `user_`."""
    if not table.detailed:
        return {}
    names = {name for visit in visits for name in visit.details}
    if table is not TABLES["visits"]:
        names |= {name for plot in layout.plots for name in plot.details}
    if table is TABLES["plots"]:
        names.add("plot")
    first = [name for name in (*PLOT, *FACTORS) if name in names]
    return {name: f"user_{name}" if name in table.columns else name for name in first + sorted(names - set(first))}
