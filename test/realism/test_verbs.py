import csv
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from plant_perception.cli import main
from plant_perception.synthesis.votes import simulated_votes


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["realism", *map(str, arguments)])
    return stop.value.code


def column(path, name):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


@pytest.fixture
def angles(tmp_path, monkeypatch):
    """Twenty trees in `trees/` that differ in the angle of their one fork."""
    monkeypatch.chdir(tmp_path)
    Path("trees").mkdir()
    angles = np.linspace(20, 115, 20)
    for number, angle in enumerate(np.radians(angles)):
        arm = f"({np.sin(angle)},{1 + np.cos(angle)},0)"
        Path(f"trees/{number:02}.tree").write_text(f"#####\n(0,0,0)(0,1,0)[{arm}](0,3,0)")
    return angles


def test_from_trees_through_votes_to_predictions(angles, capsys):
    assert run("features", "trees", "--out", "features.csv") == 0
    assert np.array(column("features.csv", "sibling_angle_deg.mean"), float) == approx(angles, abs=1e-3)
    assert run("survey", "trees", "--out", "survey", "--pixels", 32) == 0
    names, votes = column("features.csv", "plant"), simulated_votes(np.random.default_rng(0), angles / 20, 10)
    rows = zip(votes.voters, votes.pairs, votes.choices, strict=True)
    lines = [f"{voter},{names[a]},{names[b]},{('left', 'right')[choice]}" for voter, (a, b), choice in rows]
    Path("votes.csv").write_text(text := "\n".join(["voter,left,right,choice", *lines]))

    assert run("scale", "survey", "votes.csv", "--out", "scores.csv") == 0
    assert "left out the voter '9'" in capsys.readouterr().err
    assert run("importances", "survey", "votes.csv", "--trees", 5, "--splits", 1, "--out", "shares.csv") == 0
    assert np.array(column("shares.csv", "importance"), float).sum() == approx(1, abs=1e-3)
    assert run("train", "survey", "votes.csv", "--splits", 1, "--out", "model") == 0
    assert run("predict", "model", "trees", "--out", "predicted.csv") == 0
    for table in ("scores.csv", "predicted.csv"):
        assert np.corrcoef(np.array(column(table, "jod"), float), angles)[0, 1] > 0.95

    assert run("scale", "survey", "votes.csv", "--out", "votes.csv") == 1
    assert run("train", "survey", "votes.csv", "--out", "votes.csv") == 1
    assert Path("votes.csv").read_text() == text


def test_old_simulated_plants_are_taller_than_young_ones(tmp_path):
    assert run("compare", "simulated:maize:5:10", "simulated:maize:5:40", "--out", tmp_path / "all.csv") == 0
    effects = dict(zip(*(column(tmp_path / "all.csv", name) for name in ("feature", "effect")), strict=True))
    assert effects["height_m"] == "1"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("features absent --out x.csv", "absent: there is no such"),
        ("features . --out x.csv", "there is no plant in it"),
        ("features simulated:oak --out x.csv", "with one of maize"),
        ("compare trees trees/00.tree", "20 and 1 plants"),
        ("survey trees/00.tree --out survey", "two plants or more"),
        ("scale trees votes.csv --out x.csv", "trees is not a survey"),
        ("predict trees/00.tree trees --out x.csv", "another kind of model; name a realism model"),
    ],
)
def test_bad_input_is_named(angles, capsys, arguments, message):
    assert run(*arguments.split()) == 1
    assert message in capsys.readouterr().err
