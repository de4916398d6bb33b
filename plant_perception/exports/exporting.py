"""Writing a study's tables and labelled clouds."""

import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from plant_perception.errors import InputError
from plant_perception.exports.clouds import remove_other_clouds, write_cloud
from plant_perception.exports.tables import TABLES, Table
from plant_perception.io.csv_cells import row_writer, text_cell
from plant_perception.io.writing import replacing
from plant_perception.store.database import FILE, explained
from plant_perception.store.gc_pause import without_collector
from plant_perception.store.layout import FACTORS, LAYOUT_FILE, PLOT, Layout, study_layout
from plant_perception.store.records import read_sites
from plant_perception.store.visits import Visit, select_visits

SETTINGS_FILE = "settings.yaml"
CALIBRATION_FILES = ("calibrations.csv", "sensor_calibrations.csv")
TELLING_COLUMNS = 10  # by which a table is known as ours; later ones differ between versions


def update_results(connection: sqlite3.Connection, folder: Path) -> None:
    """Bring a study's own tables and clouds up to date. Only its writer knows which clouds may be deleted."""
    write_results(connection, study_layout(folder), folder)
    remove_other_clouds(select_visits(connection), folder)


def write_results(connection: sqlite3.Connection, layout: Layout, out: Path) -> None:
    for visit in select_visits(connection):
        write_cloud(connection, visit, out)
    write_tables(connection, layout, out)


def refuse_to_overwrite(out: Path) -> None:
    """Stop where a folder that is not yet ours holds the user's own `plots.csv`, or the like."""
    with explained(out):
        files = table_files(out)
        if (out / FILE).exists() or _is_our_table(files["visits"], "visits"):
            return
        for path in (*files.values(), out / SETTINGS_FILE, out / LAYOUT_FILE):
            if path.exists():
                raise _overwriting(path)


def table_files(out: Path) -> dict[str, Path]:
    """Return where each table goes.

    A study of format 1 had no calibrations, so even a folder of ours may hold the user's own file of that name.
    """
    for path in (out / name for name in CALIBRATION_FILES):
        if not path.exists() or _is_our_table(path, "calibrations"):
            return {name: out / f"{name}.csv" for name in TABLES} | {"calibrations": path}
    raise _overwriting(path)


def _is_our_table(path: Path, name: str) -> bool:
    heading = ",".join(TABLES[name].columns[:TELLING_COLUMNS]).encode()
    return path.is_file() and path.read_bytes().startswith(heading)


def _overwriting(path: Path) -> InputError:
    return InputError(f"{path} would be overwritten. Rename it, or choose another folder.")


def write_tables(connection: sqlite3.Connection, layout: Layout, out: Path) -> None:
    visits = select_visits(connection)
    with explained(out):
        files = table_files(out)
    with ExitStack() as stack, without_collector():
        paths = {name: stack.enter_context(replacing(path)) for name, path in files.items()}
        streams = {name: stack.enter_context(paths[name].open("w", encoding="utf-8", newline="")) for name in TABLES}
        details = {name: detail_columns(table, visits, layout) for name, table in TABLES.items()}
        for name, table in TABLES.items():
            streams[name].write(",".join(map(text_cell, (*table.columns, *details[name].values()))) + "\n")
        for site in read_sites(connection, layout):
            for name, table in TABLES.items():
                write = None
                for block in table.blocks(site, layout):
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
