import csv

import pytest
from typer.testing import CliRunner

from plant_perception import process
from plant_perception.cli import app
from plant_perception.config import Settings
from plant_perception.errors import InputError


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


def table(path):
    with path.open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def test_simulated_leaves_are_measured_at_their_size_and_serve_to_adapt(tmp_path):
    made, study, model = (tmp_path / name for name in ("made", "study", "model"))
    run("simulate", "leaves", "--out", made, "--length", 0.08, "--width", 0.04, "--count", 26, "--petiole")
    labels = table(made / "leaves.csv")
    assert [float(row[name]) for row in labels for name in ("length_m", "width_m")] == pytest.approx(
        26 * [0.08, 0.04], rel=0.005
    )

    settings = Settings(single_plant=True, organs="organ")
    process([made / row["path"] for row in labels], study, settings)
    lengths = sorted(float(row["length_m"]) for row in table(study / "leaves.csv"))
    assert lengths[13] == pytest.approx(0.08, rel=0.02)

    assert "kept apart" in run("adapt", study, "--out", model, "--minutes", 0.01, "--device", "cpu")
    process([made / labels[0]["path"]], tmp_path / "again", settings.model_copy(update={"leaf_model": str(model)}))
    assert any(cell.startswith("learned model ") for cell in table(tmp_path / "again/visits.csv")[0].values())


def test_a_width_in_other_units_than_the_length_is_refused(tmp_path):
    with pytest.raises(InputError, match="both are in metres"):
        run("simulate", "leaves", "--out", tmp_path / "made", "--length", 0.1, "--width", 4)
