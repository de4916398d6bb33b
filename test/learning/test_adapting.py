import json
import shutil
from copy import deepcopy
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.geometry.sheets import scatter
from plant_perception.learning.adapting import adapt
from plant_perception.synthesis.leaves.procedural import procedural_sheet
from plant_perception.traits.blades import measure_blades, model_name
from plant_perception.traits.corrector import RibbonCorrector
from plant_perception.traits.leaf import LeafCloud
from plant_perception.traits.models import SHIPPED, leaf_network, save_leaf_network


@pytest.fixture(autouse=True)
def counted_clock(monkeypatch):
    """Each step costs the same time, so that a budget buys as much on a slow machine as on a fast one."""
    clock = SimpleNamespace(monotonic=count(step=0.04).__next__)
    monkeypatch.setattr("plant_perception.learning.leaves.schedule.time", clock)


@pytest.fixture(scope="module")
def leaves():
    rng = np.random.default_rng(0)
    return [LeafCloud(scatter(0.1 * procedural_sheet(rng, 0.5), 400, rng)[0], np.zeros(3)) for _ in range(24)]


def weights(folder, name="corrector"):
    return (folder / f"{name}.safetensors").read_bytes()


def test_a_biased_model_is_mended_and_measures(leaves, tmp_path):
    biased = shutil.copytree(SHIPPED, tmp_path / "biased")
    corrector = deepcopy(leaf_network(RibbonCorrector, SHIPPED, "corrector", torch.device("cpu")))
    corrector.out.bias[:3] += 3
    save_leaf_network(corrector, biased, "corrector")
    heard = []
    result = adapt(
        leaves, tmp_path / "new", seconds=3, start=str(biased), on_progress=lambda _, share: heard.append(share)
    )
    assert result.improved
    assert result.error_after < result.error_before == pytest.approx(0.35, abs=0.08)
    assert heard == pytest.approx(sorted(heard))
    assert json.loads((result.model / "adaptation.json").read_text())["leaf_count"] == 24
    assert weights(result.model, "broad") != weights(SHIPPED, "broad")
    assert weights(result.model, "narrow") == weights(SHIPPED, "narrow")
    old, new = (Settings(leaf_model=str(model)) for model in (biased, result.model))
    before, after = (sum(blade.length_m for blade in measure_blades(leaves, one)) for one in (old, new))
    assert after < before
    assert model_name(new).startswith("learned new ")


def test_the_old_estimator_is_kept_where_it_is_better(leaves, tmp_path, monkeypatch):
    def spoil(corrector, *_, **__):
        corrector.out.bias[:3] += 3

    monkeypatch.setattr("plant_perception.learning.leaves.refitting.train_corrector", spoil)
    result = adapt(leaves, tmp_path, seconds=0.1)
    assert not result.improved
    assert weights(tmp_path) == weights(SHIPPED)


def test_a_cancelled_run_leaves_no_model_and_resumes(leaves, tmp_path):
    stages = []

    def run(cancelled=None):
        stages.clear()
        return adapt(
            leaves, tmp_path, seconds=0.1, on_progress=lambda stage, _: stages.append(stage), cancelled=cancelled
        )

    assert run(lambda: "generating leaves" in stages).cancelled
    with pytest.raises(InputError, match="no leaf model"):
        model_name(Settings(leaf_model=str(tmp_path)))
    assert not run().cancelled
    assert stages[0] == "tuning the estimator"
    assert not (tmp_path / "adaptation.unfinished").exists()


def test_a_classical_estimator_is_tuned_when_it_is_the_one_in_use(leaves, tmp_path):
    poor = shutil.copytree(SHIPPED, tmp_path / "poor")
    tuning = json.loads((poor / "polynomial.json").read_text())
    tuning["parameters"] |= {"slices": 5, "overhang": 1.5}
    (poor / "polynomial.json").write_text(json.dumps(tuning))
    result = adapt(leaves, tmp_path / "new", seconds=2, start=str(poor), estimator="polynomial")
    assert result.error_after <= result.error_before > 0.1
    assert result.improved == (json.loads((result.model / "polynomial.json").read_text()) != tuning)
    assert weights(result.model) == weights(SHIPPED)


def test_too_few_leaves_and_a_folder_in_other_use_are_refused(leaves, tmp_path):
    with pytest.raises(InputError, match="there are 0 and 5; process more visits"):
        adapt(leaves[:5], tmp_path, seconds=1)
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="holds something else"):
        adapt(leaves, tmp_path, seconds=1)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
