import sqlite3
from contextlib import closing

import pytest

from plant_perception import Corrector, InputError, Study, evaluate_repeatability, list_corrections, write_report
from plant_perception.synthesis.truth import time_at


def flip(field, query, bit=1, after=b""):
    """Flip a bit in the file, in the cell that the query finds: just after `after`, or else in its 40th byte."""
    path = field.folder / "study.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        (cell,) = connection.execute(query).fetchone()
    cell, content = cell.encode() if isinstance(cell, str) else cell, path.read_bytes()
    at = cell.index(after) + len(after) if after else 40
    start, end = max(at - 150, 0), at + 150
    assert cell[start:end] in content
    path.write_bytes(content.replace(cell[start:end], cell[start:at] + bytes([cell[at] ^ bit]) + cell[at + 1 : end]))


@pytest.mark.parametrize(
    "damage",
    [
        ("SELECT document FROM plants WHERE visit = 2", 1, b'"length_m":0.'),
        ("SELECT document FROM plants WHERE visit = 2", 128, b'"length_m"'),
        ("SELECT document FROM identities WHERE visit = 2 AND plant_id = 2", 1, b'"leaves":[{"id":'),
    ],
)
def test_a_damaged_visit_is_named_and_left_out_and_a_redo_mends_it(season, damage):
    with Corrector(season.folder) as corrector:
        corrector.swap((1, 1), (1, 3), 2, 2)
        corrector.exclude((1, 2), 2)
    before = {name: season.table(name) for name in ("leaves", "branches")}
    flip(season, *damage)
    with Study(season.folder) as study:
        (report,) = study.damage
        study.export()
        with pytest.raises(InputError, match="day 21, are damaged"):
            study.labelled(2)
    with pytest.raises(InputError, match="day 21, is damaged"):
        evaluate_repeatability(season.folder)
    assert "day 21, is damaged" in report and [row["flags"] for row in season.csv("visits")] == ["", "damaged", ""]
    assert season.table("leaves") == [row for row in before["leaves"] if row["visit"] != 2]
    assert {row["event"] for row in season.table("correspondences") if row["kind"] == "plant"} == {"new", "matched"}
    with Corrector(season.folder) as corrector, pytest.raises(InputError, match="day 21, is damaged"):
        corrector.undo(1)
    season.visit(21, redo=True)
    for name, rows in before.items():
        assert [row | {"match_confidence": 0} for row in season.table(name)] == [
            row | {"match_confidence": 0} for row in rows
        ]


def test_damaged_points_spoil_neither_the_tables_nor_the_other_clouds(season, tmp_path):
    flip(season, "SELECT substr(data, 1, 200) FROM points WHERE visit = 2")
    with Study(season.folder) as study:
        (warning,) = study.export(tmp_path / "out")
    assert "day 21, are damaged" in warning and len(list(tmp_path.glob("out/clouds/*"))) == 2
    assert (tmp_path / "out/leaves.csv").read_text() == (season.folder / "leaves.csv").read_text()
    told = []
    write_report(season.folder, on_warnings=told.extend)
    assert told == [warning]


def test_a_damaged_correction_is_not_undone_and_a_damaged_register_repeats_no_id(season):
    with Corrector(season.folder) as corrector:
        corrector.swap((1, 1), (1, 3), 2)
    flip(season, "SELECT change FROM corrections", 1, b'"ids": [1, ')
    with closing(sqlite3.connect(season.folder / "study.sqlite")) as connection, connection:
        connection.execute("UPDATE register SET last = 1")
    assert "damaged" in list_corrections(season.folder)[0].description
    with Corrector(season.folder) as corrector:
        with pytest.raises(InputError, match="correction 1: this correction is damaged"):
            corrector.undo()
        corrector.split(2, 3)
    assert [row["plant_id"] for row in season.table("plants") if row["time"] == time_at(22).isoformat()] == [1, 3, 4, 5]


def test_a_damaged_index_hides_no_visit(season):
    before, path = season.table("leaves"), season.folder / "study.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        query = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'visits_of_site'"
        page, size = connection.execute(query).fetchone()
    content = bytearray(path.read_bytes())
    content[content.index(b"row", (page - 1) * size)] ^= 1
    path.write_bytes(content)
    assert season.table("leaves") == before
    with Corrector(season.folder) as corrector:
        assert "day 22" in corrector.remove_visit(3).description


def test_an_exclusion_that_slipped_to_another_leaf_returns_to_its_own(season):
    with Corrector(season.folder) as corrector:
        corrector.exclude((1, 2))
    before = season.table("leaves")
    with closing(sqlite3.connect(season.folder / "study.sqlite")) as connection, connection:
        connection.execute(
            "UPDATE organ_marks SET organ = organ + 1 WHERE organ = (SELECT max(organ) FROM organ_marks)"
        )
    assert [row["flags"] for row in season.table("visits")] == ["", "", "damaged"]
    season.visit(22, redo=True)
    assert season.table("leaves") == before
