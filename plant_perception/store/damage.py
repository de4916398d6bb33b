"""Finding the visits whose rows have changed on the disk. They are left out, and the others stay usable."""

import sqlite3
from functools import partial

from plant_perception.store.checksums import checksum_of_rows
from plant_perception.store.gc_pause import without_collector

MEND = "Measure its input again with `process --redo`, or leave it out with `correct remove-visit`"

# What a visit's checksum covers. Its points have their own, which are checked when the points are read.
COVERED = (
    "SELECT key, site, moment, dated, source, fingerprint, details, model, settings, state, chain, flags, successor "
    "FROM visits WHERE id = ?",
    "SELECT sequence, core, warnings, blur, layer FROM stretches WHERE visit = ? ORDER BY 1",
    "SELECT role, sensor, document FROM calibrations WHERE visit = ? ORDER BY 1, 2",
    "SELECT sequence, part, count, x, y, z, length(data) FROM points WHERE visit = ? ORDER BY 1, 2",
    "SELECT id, sequence, number, place, point_count, x, y, z, document, arrays FROM plants WHERE visit = ? "
    "ORDER BY place, id",
    "SELECT plant_id, plant, document, arrays FROM identities WHERE visit = ? ORDER BY 1, 2",
    "SELECT count(*), total(key * (o.number + 1)) FROM plants p CROSS JOIN organs o ON plant = p.id WHERE visit = ?",
    "SELECT plant, leaf, correction, kind FROM plants p CROSS JOIN marks ON plant = p.id WHERE visit = ? "
    "ORDER BY 1, 2, 3",
)


def find_damage(connection: sqlite3.Connection) -> None:
    """Fill the connection's own table `damaged`, which `select_visits` reads."""
    query = "SELECT id, checksum FROM visits LEFT JOIN visit_checksums ON visit = id WHERE state != 'open'"
    for visit, stored in connection.execute(query).fetchall():
        if stored is None or stored != _checksum(connection, visit):
            connection.execute("INSERT INTO damaged VALUES (?)", (visit,))
            connection.text_factory = partial(str, encoding="utf-8", errors="replace")  # it must still be named


def has_whole_indexes(connection: sqlite3.Connection) -> bool:
    """Tell whether the indexes of `visits` agree with it. A visit that they miss would vanish unnoticed."""
    return connection.execute("PRAGMA integrity_check(visits)").fetchone() == ("ok",)


def watch_changes(connection: sqlite3.Connection) -> None:
    """Note the visits that need a new checksum. Whatever changes an ended visit updates its row or its marks."""
    connection.execute("CREATE TEMP TABLE changed (visit INTEGER PRIMARY KEY)")
    connection.execute(
        "CREATE TEMP TRIGGER note_change AFTER UPDATE ON visits "
        "BEGIN INSERT OR IGNORE INTO changed VALUES (new.id); END"
    )
    for event, mark in (("INSERT", "new"), ("DELETE", "old")):
        connection.execute(
            f"CREATE TEMP TRIGGER note_{mark}_mark AFTER {event} ON organ_marks BEGIN INSERT OR IGNORE INTO changed "
            f"SELECT visit FROM organs CROSS JOIN plants p ON p.id = plant WHERE key = {mark}.organ; END"
        )


def renew_checksums(connection: sqlite3.Connection) -> None:
    """Store the checksums of the changed visits. A damaged one keeps its old one, and so stays known as damaged."""
    query = "SELECT id FROM changed CROSS JOIN visits ON id = visit WHERE state != 'open' AND id NOT IN damaged"
    for (visit,) in connection.execute(query).fetchall():
        store_checksum(connection, visit)
    connection.execute("DELETE FROM changed")


def store_checksum(connection: sqlite3.Connection, visit: int) -> None:
    connection.execute("REPLACE INTO visit_checksums VALUES (?, ?)", (visit, _checksum(connection, visit)))


@without_collector()
def _checksum(connection: sqlite3.Connection, visit: int) -> int:
    total = 0
    try:
        for query in COVERED:
            total = checksum_of_rows(connection.execute(query, (visit,)).fetchall(), total)
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError and "decode" not in str(error):
            raise  # the disk failed, and the visit may be whole
        return -1
    return total
