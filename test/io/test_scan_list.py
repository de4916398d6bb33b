from datetime import datetime, timezone

import pytest
from openpyxl import Workbook

from plant_perception import InputError
from plant_perception.io.scan_list import Scan, is_scan_list, read_scan_list
from plant_perception.io.tables import read_table
from plant_perception.io.times import column_formats, parse_time

MAY_2, MAY_13 = (datetime(2026, 5, day, 9, 30, tzinfo=timezone.utc) for day in (2, 13))
CLEAN = "path,site,time,genotype\nday 1/a.ply,Süd,2026-05-02T09:30,=A1\nb.ply,Süd,2026-05-13T09:30,007\n"
FORMS = {
    "clean": CLEAN.encode(),
    "excel": CLEAN.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
    "windows": CLEAN.replace("day 1/", "day 1\\").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "title": ("Scans, May 2026\n,,,\n\n" + CLEAN.replace("\nb", "\n,,,\nb")).encode(),
    "headings": CLEAN.replace("path,site,time,genotype", " File , SITE ,Date,Genotype").encode(),
    "day first": CLEAN.replace("2026-05-02T", "02.05.2026 ").replace("2026-05-13T", "13.05.2026 ").encode(),
    "month first": CLEAN.replace("2026-05-02T", "5/2/26 ").replace("2026-05-13T", "5/13/26 ").encode(),
    "year first": CLEAN.replace("2026-05-02T", "26-05-02 ").replace("2026-05-13T", "26-05-13 ").encode(),
    "r": b'"path" "site" "time" "genotype"\n"1" "day 1/a.ply" "S\xc3\xbcd" "2026-05-02 09:30" "=A1"\n'
    b'"2" "b.ply" "S\xc3\xbcd" "2026-05-13 09:30" "007"\n',
    "date and time": CLEAN.replace("time", "date,time").replace("T09", ",09").encode(),
}


def expected(folder):
    return [
        Scan(folder / "day 1/a.ply", "Süd", MAY_2, {"genotype": "=A1"}),
        Scan(folder / "b.ply", "Süd", MAY_13, {"genotype": "007"}),
    ], []


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_scans(tmp_path, form):
    (path := tmp_path / "scans.csv").write_bytes(FORMS[form])
    assert is_scan_list(path)
    assert read_scan_list(path) == expected(tmp_path)


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    book = Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (
        ["Trial"],
        [],
        ["Path", "Site", "Time", "Genotype"],
        ["day 1/a.ply", "Süd", MAY_2.replace(tzinfo=None), "=A1"],
    ):
        sheet.append(row)
    sheet["D4"].data_type = "s"
    sheet.append(["b.ply", "Süd", MAY_13.replace(tzinfo=None), "007"])
    book.save(tmp_path / "scans.xlsx")
    assert read_scan_list(tmp_path / "scans.xlsx") == expected(tmp_path)


def test_a_bad_row_is_named_and_the_others_are_kept(tmp_path):
    (path := tmp_path / "scans.csv").write_text(CLEAN + "c.ply,Süd,01/02/2026,x\nd.ply,,2026-05-14,x\n", "utf-8")
    scans, (ambiguous, empty) = read_scan_list(path)
    assert scans == expected(tmp_path)[0]
    assert "row 4: '01/02/2026' is ambiguous" in str(ambiguous)
    assert "row 5: `site` is empty" in str(empty)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("path,time\na.ply,2026-05-02", "column `site`"),
        ("path,site,time\n", "no rows"),
        (CLEAN, "line 2: this is not UTF-8"),
        ("path,site,time,Site\na,b,c,d", "two columns"),
        ("path,site,time\na,b.ply,c,2026-05-02", "more cells"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, content, message):
    (path := tmp_path / "scans.csv").write_text(content, "cp1252")
    with pytest.raises(InputError, match=message):
        read_scan_list(path)


def test_a_cloud_whose_title_mentions_a_site_is_no_scan_list(tmp_path):
    (path := tmp_path / "a.txt").write_text("File of site 3, date 2026-05-02\n1 2 3\n4 5 6\n")
    assert not is_scan_list(path)


@pytest.mark.parametrize(
    "text",
    ["2026-05-02 09:30", "2026/5/2 9:30 AM", "2 May 2026 09:30", "May 2, 2026 9:30", "02-May-26 09:30",
     "20260502T093000Z", "2026-05-02T11:30+02:00", "2026-05-02 11:30 UTC+2", "1777714200",
     "Sat May  2 09:30:00 2026", "Saturday, 2nd May 2026 at 9:30 a.m.", "2026-05-02_09-30-00", "2026-05-02T04:30-0500",
     "2026-05-02T09:30:00.000000000Z", "2026-05-02T11:30+02"],
)  # fmt: skip
def test_ordinary_spellings_of_a_time(text):
    assert parse_time(text, "here") == MAY_2


@pytest.mark.parametrize(
    "text", ["05/02/2026", "2.5.26", "May 2026", "2 May", "46144", "3", "2026-13-02", "2026-05-02 9:30 CST", "soon"]
)
def test_an_ambiguous_or_partial_time_is_refused(text):
    with pytest.raises(InputError, match=f"here: '{text}'"):
        parse_time(text, "here")


@pytest.mark.parametrize(
    ("column", "days"),
    [
        (["26-05-30", "26-06-02"], ["2026-05-30", "2026-06-02"]),
        (["30/05/26", "02/06/26"], ["2026-05-30", "2026-06-02"]),
        (["26-05-25", "26-05-26"], "may be 2025-05-26 or 2026-05-25"),
        (["13/05/2026", "05/14/2026"], "another order"),
    ],
)
def test_one_format_must_fit_the_whole_column(column, days):
    formats = column_formats([*column, "soon"])
    if isinstance(days, str):
        with pytest.raises(InputError, match=days):
            parse_time(column[0], "here", formats)
    else:
        assert [parse_time(text, "here", formats).date().isoformat() for text in column] == days


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        ("1,5;1,234", 1.234),
        ("1.5;1.234", 1.234),
        ("7;0,234", 0.234),
        ("1.5;1,234", None),
        ("7;1,234", None),
        ("1,5;1.234", None),
    ],
)
def test_a_mark_that_may_group_thousands_is_settled_by_the_table_or_refused(tmp_path, cells, value):
    (path := tmp_path / "a.csv").write_text(f"a;b\n{cells}\n")
    (row,) = read_table(path, {"a": (), "b": ()})
    if value:
        assert row.number("b") == value
    else:
        with pytest.raises(InputError, match="thousands"):
            row.number("b")
