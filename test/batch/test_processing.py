import csv
import shutil

import numpy as np
import pytest

from plant_perception import Corrector, InputError, Pipeline, Settings, Study, process, read_cloud
from plant_perception.cli import main
from plant_perception.mapping.replay import stretches_of_bag
from plant_perception.model import Stretch
from plant_perception.synthesis.drive import ROBOTS, record
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.truth import time_at


def table(folder, name):
    with (folder / f"{name}.csv").open(newline="") as stream:
        return list(csv.DictReader(stream))


def clouds(scans):
    return sorted(scans.parent.glob("clouds/tobacco_1_*.ply"))


def test_a_second_run_adds_only_what_is_new(scans, given, tmp_path):
    first, second, third = clouds(scans)
    assert len(process([first, second], tmp_path, given, workers=1).visits) == 2
    before = table(tmp_path, "leaves")
    summary = process([first, second, third], tmp_path, given, workers=1)
    assert (len(summary.visits), summary.skipped) == (1, 2)
    assert table(tmp_path, "leaves")[: len(before)] == before
    assert [(row["time"], row["source"]) for row in table(tmp_path, "visits")] == [
        ("", str(path)) for path in clouds(scans)
    ]
    assert {row["elongation_rate_m_per_day"] for row in table(tmp_path, "growth")} == {""}  # their days are unknown


def test_redo_keeps_corrections_and_leaves_a_removed_visit_out(scans, given, tmp_path):
    process(scans, tmp_path, given, workers=1)
    with Corrector(tmp_path, "tobacco_1") as corrector:
        corrector.swap((1, 3), (1, 4), 3)
        corrector.remove_visit(2)
    before = table(tmp_path, "leaves")
    summary = process(scans, tmp_path, given, redo=True, workers=1)
    assert (len(summary.visits), summary.skipped) == (5, 1)
    assert table(tmp_path, "leaves") == before


def test_a_mended_scan_list_or_file_is_followed(scans, given, tmp_path):
    first, second, _ = clouds(scans)
    listing, out = tmp_path / "scans.csv", tmp_path / "out"
    for source, genotype in ((first, "typo"), (first, "B73"), (second, "B73")):
        shutil.copy(source, tmp_path / "a.ply")
        listing.write_text(f"path,site,time,genotype\na.ply,pot,2026-05-20,{genotype}\n")
        summary = process(listing, out, given)
        assert [row["genotype"] for row in table(out, "plants")] == [genotype]
    assert "has changed" in summary.warnings[0]


def test_two_scans_of_one_date_are_two_visits(scans, given, tmp_path):
    (listing := tmp_path / "scans.csv").write_text(
        "path,site,time\n" + "".join(f"{path},pot,2026-05-20\n" for path in clouds(scans))
    )
    process(listing, tmp_path / "out", given, workers=1)
    assert [row["source"] for row in table(tmp_path / "out", "visits")] == list(map(str, clouds(scans)))


def test_each_bad_input_gets_one_message_and_the_others_are_stored(scans, given, tmp_path, capsys):
    good, cloud = clouds(scans)[0], read_cloud(clouds(scans)[1], given)
    (tmp_path / "cut.ply").write_bytes(good.read_bytes()[:3000])
    (tmp_path / "empty.xyz").touch()
    (tmp_path / "notes.docx").touch()
    np.savetxt(tmp_path / "mm.xyz", np.column_stack([cloud.points * 1000, cloud.organs]), header="x y z organ")
    causes = {
        "missing.ply": "No such file",
        "cut.ply": "cut off",
        "empty.xyz": "no points",
        "notes.docx": "no bag",
        "mm.xyz": "--units",
    }
    with pytest.raises(SystemExit) as stop:
        main(["process", *(str(tmp_path / name) for name in causes), str(good), "--out", str(tmp_path / "out"),
              "--single-plant", "--organs", "organ", "--workers", "1"])  # fmt: skip
    assert stop.value.code == 1
    errors = capsys.readouterr().err.splitlines()
    assert len(errors) == len(causes)
    for name, cause in causes.items():
        assert sum(name in line and cause in line for line in errors) == 1
    assert [row["source"] for row in table(tmp_path / "out", "visits")] == [str(good)]


def test_a_live_visit_that_was_left_open_is_ended_and_kept(scans, given, tmp_path):
    first, second, _ = clouds(scans)
    with Pipeline(tmp_path, given) as pipeline:
        pipeline.start_visit(given.site, time_at(20), "live")
        pipeline.add_stretch(Stretch(read_cloud(first, given)))
    process(second, tmp_path, given)
    with Study(tmp_path) as study:
        assert [visit.source for visit in study.visits] == ["live", str(second)]


def test_the_verbs_take_a_study_from_scans_to_report(scans, tmp_path, capsys):
    out = str(tmp_path)
    for arguments in (
        [
            "process",
            str(scans),
            "--out",
            out,
            "--single-plant",
            "--organs",
            "organ",
            "--topics",
            "/a",
            "/b",
            "--workers",
            "1",
        ],
        ["correct", "split", out, "1:3", "--from-visit", "2", "--site", "tobacco_2"],
        ["correct", "undo", out],
        ["correct", "list", out],
        ["export", out, "--brapi", "--graphml", "--mtg"],
        ["report", out],
        [
            "evaluate",
            out,
            "--labels",
            *map(str, clouds(scans)),
            "--measurements",
            str(scans.parent / "true_leaves.csv"),
        ],
    ):
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert stop.value.code == 0, capsys.readouterr().err
    assert capsys.readouterr().out.count("off leaf 1:3 from visit 2 (2026-05-22) [undone]") == 2
    assert len(list(tmp_path.glob("skeletons/*/plant_1.*"))) == 12
    assert "- /a\n    - /b" in (tmp_path / "settings.yaml").read_text()
    for name in (
        "brapi/observations.json",
        "report/index.html",
        "evaluation/labels.json",
        "evaluation/measurements.png",
    ):
        assert (tmp_path / name).stat().st_size


def test_the_users_own_table_is_never_overwritten(scans, given, tmp_path):
    (tmp_path / "plots.csv").write_text("mine")
    with pytest.raises(InputError, match=r"plots\.csv would be overwritten"):
        process(scans, tmp_path, given)
    assert (tmp_path / "plots.csv").read_text() == "mine"


def test_sites_that_differ_only_in_case_are_pointed_out(scans, given, tmp_path):
    first, second, _ = clouds(scans)
    (listing := tmp_path / "scans.csv").write_text(f"path,site,time\n{first},pot,2026-05-20\n{second},Pot,2026-05-21")
    assert "'Pot' and 'pot' are separate" in process(listing, tmp_path / "out", given, workers=1).warnings[0]


def test_a_measurement_that_finds_nothing_does_not_replace_one_that_did(scans, given, tmp_path):
    cloud, out = read_cloud(clouds(scans)[0], given), tmp_path / "out"
    columns = np.column_stack([cloud.points, cloud.organs, np.full(len(cloud.points), -1)])
    np.savetxt(tmp_path / "a.xyz", columns, header="x y z organ other")
    process(tmp_path / "a.xyz", out, given)
    before = table(out, "leaves")
    (failure,) = process(tmp_path / "a.xyz", out, given.model_copy(update={"organs": "other"}), redo=True).failures
    assert "earlier measurement stays" in str(failure)
    assert table(out, "leaves") == before


def test_a_site_keeps_its_options_and_names_those_that_changed(scans, tmp_path):
    first, second, _ = clouds(scans)
    process(first, tmp_path, Settings(units="cm", single_plant=True, organs="organ"), workers=1)
    (height,) = (float(row["height_m"]) for row in table(tmp_path, "plants"))
    summary = process([first, second], tmp_path, Settings(organs="organ"), redo=True, workers=1)
    assert 'units: "cm"' in summary.notes[0]
    assert [float(row["height_m"]) for row in table(tmp_path, "plants")] == pytest.approx([height] * 2, rel=0.3)
    assert 'units: "cm"; give --redo' in process(first, tmp_path, Settings(units="m")).warnings[0]


def test_a_visit_with_only_new_plants_is_remarked_on(scans, tmp_path):
    points = read_cloud(clouds(scans)[0], Settings()).points
    for name, shift in (("a.xyz", 0), ("b.xyz", 2)):
        np.savetxt(tmp_path / name, points + np.array([shift, 0, 0]))
    summary = process([tmp_path / "a.xyz", tmp_path / "b.xyz"], tmp_path / "out", workers=1)
    assert any("b.xyz" in warning and "--single-plant" in warning for warning in summary.warnings)


def test_the_bag_of_a_live_drive_is_the_same_visit(tmp_path):
    bag, out = tmp_path / "bag", tmp_path / "out"
    scene = Row("sugar_beet", plants=2, width=0.5, weeds=0).scene(18)
    record(bag, scene, ROBOTS["line_scanner"], time_at(18))
    with Pipeline(out, Settings()) as pipeline:
        pipeline.start_visit("field", time_at(18.00001), "live")
        for stretch in stretches_of_bag(bag, Settings(), None, None):
            pipeline.add_stretch(stretch)
        pipeline.end_visit()
    assert process(bag, out).skipped == 1
    live = [(row["plant_id"], row["leaf_id"], row["length_m"]) for row in table(out, "leaves")]
    assert len(process(bag, out, redo=True).visits) == 1
    assert [row["source"] for row in table(out, "visits")] == [str(bag)]
    assert [(row["plant_id"], row["leaf_id"], row["length_m"]) for row in table(out, "leaves")] == live != []
