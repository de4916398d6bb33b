import csv

import numpy as np
import pytest
from plyfile import PlyData

from plant_perception import (
    Corrector,
    InputError,
    Settings,
    Study,
    evaluate_labels,
    evaluate_measurements,
    evaluate_repeatability,
    process,
    read_cloud,
)  # fmt: skip
from plant_perception.cli import main
from plant_perception.evaluation.instances import agreement, instance_scores
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.season import scan_plants
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, spacing_for

GIVEN = Settings(single_plant=True, organs="organ")


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    folder = tmp_path_factory.mktemp("truth")
    scan_plants(folder, Row("tobacco", 1), (26, 27), "laser", potted=False, on_progress=lambda *_: None)
    return folder


@pytest.fixture
def study(truth, tmp_path):
    process(truth / "scans.csv", tmp_path / "study", GIVEN, workers=1)
    return tmp_path / "study"


def leaves_of(study):
    with Study(study) as opened:
        return [leaf for leaf in opened.table("leaves") if leaf["length_m"]]


def test_scores_of_a_case_worked_out_on_paper():
    truth = np.array([1, 1, 1, 1, 2, 2, 2, 2, 0, 0])
    first = agreement(truth, np.array([7, 7, 7, 0, 8, 8, 9, 9, 0, 5]))  # IoUs 3/4 and 1/2, and four instances
    second = agreement(truth, np.array([8, 8, 8, 8, 7, 7, 7, 7, 0, 0]))  # perfect, but under each other's ids
    assert instance_scores([[first, second]]) == pytest.approx(
        {"coverage": 3.25 / 4, "f1": 2 * 3 / 10, "idf1": 2 * 2 / 10}
    )


def test_a_swap_costs_idf1_and_nothing_else(study, truth):
    before = evaluate_labels(study, truth / "true_clouds.csv")
    assert before == pytest.approx(dict.fromkeys(before, 1.0), abs=0.01)
    with Corrector(study) as corrector:
        corrector.swap((1, 3), (1, 4), 2)
    with Study(study) as opened:
        count = len(opened.table("leaves"))
    after = evaluate_labels(study, truth / "true_clouds.csv")
    assert after == pytest.approx(before | {"leaf_idf1": before["leaf_idf1"] - 2 / count})


def test_a_studys_own_clouds_serve_as_truth_and_truth_in_another_frame_is_refused(study, truth):
    assert set(evaluate_labels(study, sorted(study.glob("clouds/*.ply"))).values()) == {1.0}
    with pytest.raises(InputError, match="lie elsewhere"):
        evaluate_labels(study, truth / "true_clouds.csv", units="mm")


@pytest.mark.parametrize(("when", "which"), [("visit", "leaf_id"), ("time", "rank")])
def test_a_ruler_that_reads_2_mm_short_shows_as_bias(study, tmp_path, when, which):
    leaves = leaves_of(study)
    with (table := tmp_path / "ruler.csv").open("w", newline="") as stream:
        writer = csv.writer(stream, delimiter=";")
        writer.writerow([{"time": "Date"}.get(when, when), "Plant", which, "Length (cm)", "Width (mm)"])
        for leaf in leaves:
            writer.writerow(
                [str(leaf[when])[:10], 1, leaf[which], f"{100 * leaf['length_m'] - 0.2:.4f}".replace(".", ","), "NA"]
            )
        writer.writerow([str(leaves[0][when])[:10], 1, 99, "5,5", ""])
    (length,) = evaluate_measurements(study, table).values()
    assert (length.bias, length.rmse, length.missed) == pytest.approx((0.002, 0.002, 1), abs=1e-5)
    assert length.r2 == pytest.approx(1 - 0.002**2 / np.var([leaf["length_m"] for leaf in leaves]), abs=1e-4)


def test_leaves_are_found_by_a_point_on_them(study, truth):
    assert evaluate_measurements(study, truth / "true_leaves.csv")["length_m"].r2 > 0.95


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("visit,rank,length\n1,1,5", "`length` has no unit"),
        ("visit,length_mm\n1,5", "row 2: which leaf"),
        ("date,rank,length_mm\n2026-07-01,1,5", "no visit on 2026-07-01"),
        ("visit,site,rank,length_mm\n1,barn,1,5", "no site 'barn'"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(study, tmp_path, content, message):
    (table := tmp_path / "ruler.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        evaluate_measurements(study, table)


def test_repeatability_of_a_second_pass_that_is_2_percent_larger(study, truth, tmp_path):
    with pytest.raises(InputError, match="within 12 hours"):
        evaluate_repeatability(study)
    cloud = read_cloud(truth / "clouds" / "tobacco_1_day_27.ply", GIVEN)
    np.savetxt(tmp_path / "again.xyz", np.column_stack([1.02 * cloud.points, cloud.organs]), header="x y z organ")
    (tmp_path / "again.csv").write_text("path,site,time\nagain.xyz,tobacco_1,2026-05-28 11:00")
    process(tmp_path / "again.csv", study, GIVEN)
    length = evaluate_repeatability(study)["length_m"]
    assert length.cv == pytest.approx(0.02 / 2**0.5, abs=0.007)
    assert length.icc > 0.99
    assert length.found_twice > 0.85


def test_truth_that_lies_aside_is_aligned_on_request(study, truth, tmp_path):
    (tmp_path / "clouds").mkdir()
    for path in (truth / "clouds").iterdir():
        cloud = PlyData.read(path, mmap=False)
        cloud["vertex"]["x"] += 0.02
        cloud.write(tmp_path / "clouds" / path.name)
    (tmp_path / "true_clouds.csv").write_bytes((truth / "true_clouds.csv").read_bytes())
    assert evaluate_labels(study, tmp_path / "true_clouds.csv", align=True)["leaf_f1"] == 1
    assert evaluate_labels(study, tmp_path / "true_clouds.csv")["leaf_f1"] < 0.7


def test_truth_is_turned_as_its_scene_was(tmp_path):
    shoot, path = SPECIES["tobacco"](0, 20), tmp_path / "scene.xyz"
    plant = from_shoot(shoot, spacing_for(shoot, 1000))
    soil = np.random.default_rng(0).uniform([-0.5, -0.3, -0.001], [0.5, 0.3, 0.001], (6000, 3))
    upside_down = np.vstack([plant.points, soil]) * [1, -1, -1]
    np.savetxt(path, np.column_stack([upside_down, [*plant.organs, *[-1] * len(soil)]]), header="x y z organ")
    process(path, tmp_path / "study", Settings(organs="organ", estimator="geodesic"), workers=1)
    assert evaluate_labels(tmp_path / "study", path)["leaf_iou"] > 0.99


@pytest.mark.parametrize("name", ["measurements.png", "measurements.json"])
def test_the_users_file_among_the_scores_stays(study, tmp_path, name):
    (table := tmp_path / "ruler.csv").write_text("visit,height_cm\n1,10\n")
    (own := study / "evaluation" / name).parent.mkdir()
    own.write_text("mine")
    with pytest.raises(SystemExit) as stop:
        main(["evaluate", str(study), "--measurements", str(table)])
    assert (stop.value.code, own.read_text()) == (1, "mine")
