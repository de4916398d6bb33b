"""The formats of the study's file. Its writer brings an old one up to date; a reader leaves it as it is."""

import sqlite3
from importlib.resources import files
from pathlib import Path

from plant_perception.io.writing import StorageError
from plant_perception.model import Identity, Plant
from plant_perception.store import codec
from plant_perception.store.damage import store_checksum
from plant_perception.store.organs import store_organs

APPLICATION_ID = 0x504C4E54
FORMAT_VERSION = 2

CONVERSIONS = (  # of the rows of format 1, once its organs have their keys
    "INSERT INTO organ_marks SELECT key, correction, m.kind, checksum(key, correction, m.kind) "
    "FROM marks m JOIN organs o ON o.plant = m.plant AND number = leaf",
    "DROP TABLE marks",
    "CREATE VIEW marks AS SELECT plant, number AS leaf, correction, m.kind "
    "FROM organ_marks m JOIN organs ON key = organ",
    "INSERT INTO point_checksums SELECT visit, sequence, part, checksum(data) FROM points",
    "UPDATE identities SET checksum = checksum(document, arrays)",
    "UPDATE corrections SET checksum = checksum(id, site, made, undone, description, change)",
    "UPDATE register SET checksum = checksum(plant_id, kind, last)",
)
STAND_INS = (
    "CREATE TEMP VIEW visits AS SELECT *, '' AS flags, NULL AS successor FROM main.visits",
    "CREATE TEMP VIEW stretches AS SELECT *, NULL AS blur, 'observed' AS layer FROM main.stretches",
    "CREATE TEMP VIEW corrections AS SELECT *, NULL AS checksum FROM main.corrections",
    "CREATE TEMP TABLE calibrations (visit, role, sensor, document)",
    "CREATE TEMP TABLE point_checksums (visit, sequence, part, checksum)",
)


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
        unreadable = _store_all_organs(connection)
        for statement in CONVERSIONS:
            connection.execute(statement)
        for (visit,) in connection.execute("SELECT id FROM visits WHERE state != 'open'").fetchall():
            if visit not in unreadable:  # one without a checksum counts as damaged
                store_checksum(connection, visit)


def view_as_current(connection: sqlite3.Connection) -> None:
    """Show a reader what it misses in format 1, by views that exist only in its own memory."""
    for statement in STAND_INS:
        connection.execute(statement)


def _store_all_organs(connection: sqlite3.Connection) -> set[int]:
    """Return the damaged visits. Format 1 has no checksums, so only damage that breaks a document shows."""
    visits = set()
    rows = connection.execute(
        "SELECT id, p.visit, CAST(p.document AS BLOB), p.arrays, CAST(i.document AS BLOB), i.arrays "
        "FROM plants p LEFT JOIN identities i ON plant = id ORDER BY id"
    )
    for row, visit, document, arrays, links, link_arrays in rows:
        try:
            store_organs(connection, row, codec.decode(Plant, document, arrays))
            if links:
                codec.decode(Identity, links, link_arrays)
        except codec.UNREADABLE:
            visits.add(visit)
    return visits


def _script(name: str) -> str:
    return files("plant_perception.store").joinpath(name).read_text()
