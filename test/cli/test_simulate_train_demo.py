import csv

import pytest

from plant_perception.cli import main


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def rows(path):
    with path.open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def test_a_model_trained_on_simulated_clouds_measures_them(tmp_path):
    made, model, study, config = (tmp_path / name for name in ("made", "model", "study", "config.yaml"))
    assert run("simulate", "plants", "--species", "Sugar beet", "--plants", 1, "--days", "14", "--out", made) == 0
    assert run("train", "segmenter", *made.glob("clouds/*.ply"), "--steps", 1, "--out", model) == 0
    config.write_text(f"segmenter: {model}\n")
    assert run("process", made / "scans.csv", "--single-plant", "--config", config, "--out", study) == 0
    true, found = (
        sorted(float(row["length_m"] or 0) for row in rows(path))[-3:]
        for path in (made / "true_leaves.csv", study / "leaves.csv")
    )
    assert found == pytest.approx(true, rel=0.12)


@pytest.mark.parametrize(("option", "value"), [("--species", "kale"), ("--days", "1;2"), ("--days", "nan")])
def test_a_bad_option_is_named(tmp_path, capsys, option, value):
    assert run("simulate", "field", option, value, "--out", tmp_path) == 1
    assert f"{option} can't be `{value}`" in capsys.readouterr().err


@pytest.mark.parametrize("verb", [["demo"], ["simulate", "plants"]])
def test_a_folder_in_use_is_left_alone(tmp_path, verb):
    (tmp_path / "leaves.csv").write_text("mine")
    assert run(*verb, "--out", tmp_path) == 1
    assert (tmp_path / "leaves.csv").read_text() == "mine"


def test_the_demo_follows_its_plants(tmp_path, capsys):
    assert run("demo", "--out", tmp_path) == 0
    said = capsys.readouterr().out
    assert float(said.split("leaf IDF1 ")[1][:4]) > 0.8
    assert str(tmp_path / "tracked_leaves.png") in said
    assert (tmp_path / "tracked_leaves.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(row["plant_id"] for row in rows(tmp_path / "plants.csv")) == sorted("12345" * 4)
