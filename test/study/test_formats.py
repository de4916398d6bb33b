"""format_1.zip holds a study of two simulated plants on three days, as the last version of format 1 wrote it.

`study/` has a swap, an exclusion and a removed visit. `undone/` has that version's tables after all three were undone.
"""

import csv
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from plant_perception import Corrector, Pipeline, Study, list_corrections, write_report
from plant_perception.store import database
from plant_perception.store.calibrations import latest_calibrations

CRASH = """
import os, pathlib, sys
from plant_perception.store import database, formats
store = formats.store_organs
formats.store_organs = lambda connection, row, plant: os._exit(9) if row == 4 else store(connection, row, plant)
database.writing(pathlib.Path(sys.argv[1])).__enter__()
"""


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), tmp_path)
    shutil.copytree(tmp_path / "study", tmp_path / "corrected", ignore=shutil.ignore_patterns("*.sqlite"))
    return tmp_path / "study"


def tables(folder):
    """Return the rows of the tables that format 1 had, less the column that is younger."""
    read = {path.name: list(csv.DictReader(path.read_text().splitlines())) for path in folder.glob("*.csv")}
    assert not read.pop("calibrations.csv", None) and not any(row.pop("blur_m", "") for row in read["visits.csv"])
    assert len(read) == 7 and len(read["leaves.csv"]) > 20
    return read


def ask(folder, query):
    with closing(sqlite3.connect(folder / "study.sqlite")) as connection:
        return connection.execute(query).fetchall()


def test_a_reader_gets_the_same_rows_and_writes_nothing(old, tmp_path, monkeypatch):
    before, connect = (old / "study.sqlite").read_bytes(), database._connect
    monkeypatch.setattr(database, "_connect", lambda path, mode: connect(path, "ro"))  # root ignores a file's modes
    with Study(old) as study:
        study.export(tmp_path / "out")
        assert study.labelled(1).colours is None and study.table("calibrations") == []
    write_report(old, tmp_path / "report")
    assert tables(tmp_path / "out") == tables(tmp_path / "corrected")
    assert len(list_corrections(old)) == 3 and latest_calibrations(old, "row", None) == ()
    assert (old / "study.sqlite").read_bytes() == before


def test_a_writer_migrates_and_corrections_can_be_undone(old, field, tmp_path):
    with Pipeline(old, field.settings) as pipeline:
        pipeline.export()
    assert ask(old, "PRAGMA user_version") == [(2,)]
    assert tables(old) == tables(tmp_path / "corrected")
    with Corrector(old) as corrector:
        assert [corrector.undo().number for _ in range(3)] == [3, 2, 1]
    assert tables(old) == tables(tmp_path / "undone")

    field.visit(23, plants=(1, 2))
    assert [row["plant_id"] for row in field.table("plants")] == [1, 2] * 4
    kinds = dict(ask(old, "SELECT kind, count(*) FROM organs GROUP BY kind"))
    assert kinds == {"stem": 8, "leaf": len(field.table("leaves"))}


def test_a_reader_keeps_its_view_while_the_study_is_migrated(old, field):
    ask(old, "PRAGMA journal_mode = WAL")  # as a killed node leaves it; otherwise the writer waits for the reader
    with Study(old) as study:
        before = study.table("visits")
        Pipeline(old, field.settings).close()
        assert study.table("visits") == before == field.table("visits")


def test_a_crash_during_the_migration_loses_nothing(old, field, tmp_path):
    assert subprocess.run([sys.executable, "-c", CRASH, old]).returncode == 9
    assert len(field.table("visits")) == 2 and ask(old, "PRAGMA user_version") == [(1,)]
    with Pipeline(old, field.settings) as pipeline:
        pipeline.export()
    assert tables(old) == tables(tmp_path / "corrected")
    assert ask(old, "SELECT count(*) FROM organs WHERE kind = 'stem'") == [(6,)]


def test_a_folder_that_format_1_exported_is_still_ours(old, tmp_path):
    with Study(old) as study:
        study.export(tmp_path / "undone")
    assert tables(tmp_path / "undone") == tables(tmp_path / "corrected")


def test_the_users_own_calibrations_stay(old):
    (old / "calibrations.csv").write_text("camera,fx\nleft,615\n")
    for _ in range(2):
        with Corrector(old) as corrector:
            corrector.undo()
    assert (old / "calibrations.csv").read_text() == "camera,fx\nleft,615\n"
    assert (old / "sensor_calibrations.csv").read_text().startswith("site,visit,time,sensor,parent,")
