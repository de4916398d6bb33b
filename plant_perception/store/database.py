"""The study's SQLite file: one writer, and any number of readers."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from plant_perception.errors import InputError
from plant_perception.io.writing import StorageError
from plant_perception.store import damage, formats
from plant_perception.store.checksums import checksum

FILE, LOCK = "study.sqlite", ".writer.lock"
PATIENCE = 60.0  # s to wait for a reader
DAMAGED = "CREATE TEMP TABLE damaged (visit INTEGER PRIMARY KEY)"


@contextmanager
def writing(folder: Path) -> Iterator[sqlite3.Connection]:
    """Open or create the study as its only writer. The lock goes with the process, however that ends."""
    with ExitStack() as stack:
        with explained(folder):
            folder.mkdir(parents=True, exist_ok=True)
            _lock(stack.enter_context(closing(_connect(folder / LOCK, "rwc", patience=0))), folder)
            connection = stack.enter_context(closing(_connect(folder / FILE, "rwc")))
            connection.create_function("checksum", -1, checksum)
            if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                formats.create(connection)
            is_old = formats.is_old(connection, folder / FILE)
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 67108864; PRAGMA foreign_keys = ON;"
                "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
            )
            stack.callback(_leave_one_file, connection)
            if is_old:
                formats.migrate(connection)
            connection.execute(DAMAGED)
            if not damage.has_whole_indexes(connection):
                connection.execute("REINDEX visits")
            damage.find_damage(connection)
            damage.watch_changes(connection)
        yield connection


@contextmanager
def reading(folder: Path, check: bool = True) -> Iterator[sqlite3.Connection]:
    """Open the study as it is at this moment, whatever a writer does meanwhile. `check` looks for damaged visits."""
    require(folder)
    # Not read-only, so that SQLite can finish what a killed writer left.
    with explained(folder), closing(_connect(folder / FILE, "rw")) as connection:
        connection.executescript(f"PRAGMA temp_store = MEMORY; {DAMAGED}; BEGIN;")
        if formats.is_old(connection, folder / FILE):
            formats.view_as_current(connection)
        elif check:
            if not damage.has_whole_indexes(connection):
                connection.execute("CREATE TEMP TABLE visits AS SELECT * FROM main.visits NOT INDEXED")
            damage.find_damage(connection)
        connection.execute("PRAGMA query_only = ON")
        yield connection


def require(folder: Path) -> None:
    if not (folder / FILE).is_file():
        raise InputError(f"{folder}: there is no study here. Name a folder that `process --out` or a node wrote.")


@contextmanager
def transaction(connection: sqlite3.Connection, folder: Path) -> Iterator[None]:
    """Store all that happens inside, or nothing. Inside another transaction, it is stored when that one ends."""
    with explained(folder), _savepoint(connection) if connection.in_transaction else _outermost(connection):
        yield


@contextmanager
def _outermost(connection: sqlite3.Connection) -> Iterator[None]:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        yield
        damage.renew_checksums(connection)


@contextmanager
def _savepoint(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("SAVEPOINT nested")
    try:
        yield
    except BaseException:
        if connection.in_transaction:  # a failure of the disk may have ended the whole transaction
            connection.execute("ROLLBACK TO nested")
        raise
    finally:
        if connection.in_transaction:
            connection.execute("RELEASE nested")


def wait_for_disk(connection: sqlite3.Connection, wait: bool) -> None:
    """Choose whether later transactions outlive a power cut. Either way the study stays whole."""
    connection.execute(f"PRAGMA synchronous = {'FULL' if wait else 'NORMAL'}")


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure of the disk or the file into a message for the user."""
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        if str(error).startswith(("no such", "Could not decode", "unsupported file format")):
            raise _not_whole(folder, error) from error
        raise StorageError(
            f"{folder}: the study can't be used ({getattr(error, 'strerror', None) or error}). Check that the disk "
            "is not full and that the folder can be written; all that was stored before is safe."
        ) from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:
            raise
        raise _not_whole(folder, error) from error
    except UnicodeDecodeError as error:  # SQLite's own message quotes the damaged schema
        raise _not_whole(folder, error) from error


def _not_whole(folder: Path, error: Exception) -> StorageError:
    return StorageError(f"{folder / FILE}: this is not a whole study ({error!s:.80}). Copy it again.")


def _connect(path: Path, mode: str, patience: float = PATIENCE) -> sqlite3.Connection:
    address = f"{path.resolve().as_uri()}?mode={mode}"
    return sqlite3.connect(address, uri=True, timeout=patience, isolation_level=None, check_same_thread=False)


def _lock(lock: sqlite3.Connection, folder: Path) -> None:
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")
    except sqlite3.OperationalError as error:
        if "locked" not in str(error):
            raise
        raise StorageError(
            f"{folder}: another command or node is writing this study. Wait for it to end, or choose another folder."
        ) from error


def _leave_one_file(connection: sqlite3.Connection) -> None:
    """Fold the log into the file, so that it can be copied alone and read where nothing can be written."""
    with suppress(sqlite3.OperationalError):  # with a reader or a full disk the log stays, and is just as valid
        connection.executescript("PRAGMA busy_timeout = 0; PRAGMA incremental_vacuum; PRAGMA journal_mode = DELETE;")
