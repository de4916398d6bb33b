"""The formats of the study's file. Its writer brings an old one up to date; a reader leaves it as it is."""

import sqlite3
from importlib.resources import files
from pathlib import Path

from plant_perception.io.writing import StorageError
from plant_perception.model import Plant
from plant_perception.store import codec
from plant_perception.store.organs import store_organs

APPLICATION_ID = 0x504C4E54
FORMAT_VERSION = 2


def create(connection: sqlite3.Connection) -> None:
    """Make an empty study of format 1, which `migrate` completes."""
    connection.executescript(
        "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
        f"BEGIN; {_script('schema.sql')} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1; COMMIT;"
    )


def is_old(connection: sqlite3.Connection, path: Path) -> bool:
    """Tell whether the study has format 1. Raises StorageError if it is no study that this version can read."""
    (application,), (version,) = (
        connection.execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version")
    )
    if application != APPLICATION_ID:
        raise StorageError(f"{path}: this is not a study. Choose another folder.")
    if not 1 <= version <= FORMAT_VERSION:
        raise StorageError(
            f"{path}: the study has format {version}, and this version reads formats 1 to {FORMAT_VERSION}. "
            "Upgrade plant-perception."
        )
    return version < FORMAT_VERSION


def migrate(connection: sqlite3.Connection) -> None:
    """Go from format 1 to 2 in one transaction, so that a crash leaves format 1 whole."""
    with connection:
        connection.executescript(f"BEGIN IMMEDIATE; {_script('format_2.sql')} PRAGMA user_version = 2;")
        for row, document, arrays in connection.execute("SELECT id, document, arrays FROM plants ORDER BY id"):
            store_organs(connection, row, codec.decode(Plant, document, arrays))


def view_as_current(connection: sqlite3.Connection) -> None:
    """Show a reader what it misses in format 1, by views that exist only in its own memory."""
    connection.execute("CREATE TEMP VIEW visits AS SELECT *, '' AS flags FROM main.visits")
    connection.execute("CREATE TEMP VIEW stretches AS SELECT *, NULL AS blur, 'observed' AS layer FROM main.stretches")
    connection.execute("CREATE TEMP TABLE calibrations (visit, role, sensor, document)")


def _script(name: str) -> str:
    return files("plant_perception.store").joinpath(name).read_text()
