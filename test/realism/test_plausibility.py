import csv
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from plant_perception import process, write_report
from plant_perception.config import Settings
from plant_perception.io.clouds import read_cloud
from plant_perception.learning.plausibility.breaking import intact, merged
from plant_perception.learning.plausibility.examples import examples, simulated_scan, skeleton_of, specimen_of
from plant_perception.learning.plausibility.fitting import FALSE_ALARMS, calibrated, fit, held_out_odds
from plant_perception.model import Plant, Skeleton
from plant_perception.publishing.plants import plant_message
from plant_perception.realism.plausibility import DOUBTFUL, judged, log_odds, plausibility_of
from plant_perception.synthesis.forms import FORMS


def test_real_test_plants_are_told_from_broken_ones(shared):
    with (shared / "scans/index.csv").open() as stream:
        rows = [row for row in csv.DictReader(stream) if (row["split"], row["set"]) == ("test", "growth")][::4]
    kin = [specimen_of(read_cloud(shared / "scans" / row["path"], Settings(organs="organ"))) for row in rows]
    made = list(examples(np.random.default_rng(0), kin, segmented=0, varied=False))
    sound = np.array([kind == "intact" for _, kind, _ in made])
    values = np.array([plausibility_of(skeleton) for *_, skeleton in made])
    assert roc_auc_score(sound, values) > 0.92
    assert np.mean(values[sound] < DOUBTFUL) <= 0.05


def test_sound_plants_of_any_species_age_and_size_pass():
    rng = np.random.default_rng(5)
    skeletons = [skeleton_of(simulated_scan(rng, species, age)) for species in FORMS for age in (12, 35, 65)]
    values = np.array([plausibility_of(skeleton) for skeleton in skeletons])
    assert (values < DOUBTFUL).sum() <= 1
    giants = [replace(one, nodes=32 * one.nodes, radii=32 * one.radii) for one in skeletons]
    assert [plausibility_of(giant) for giant in giants] == approx(values, abs=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_degenerate_skeletons_get_a_number(seed):
    rng, count = np.random.default_rng(seed), 1 + seed
    nodes = rng.integers(1 + seed % 3, size=(count, 3)).astype(np.float32)  # with many nodes in one place
    parents = np.array([-1, *(rng.integers(node) for node in range(1, count))])
    skeleton = Skeleton(nodes, parents, rng.choice([0, 0.1, np.nan], count), rng.integers(2, size=count))
    plant = judged(judged(Plant(np.zeros(3), 1.0, None, skeleton, (), (), flags=("base_unseen",))))
    assert 0 <= plant.plausibility <= 1
    assert plausibility_of(replace(skeleton, nodes=nodes * np.nan)) == 0
    assert plant.flags == ("base_unseen", "implausible")[: 1 + (plant.plausibility < DOUBTFUL)]


def test_training_finds_a_planted_fault_and_keeps_false_alarms_rare():
    rng = np.random.default_rng(0)
    kinds, features = rng.integers(5, size=1500), rng.normal(size=(1500, 8))
    features[np.arange(1500), kinds] += 4 * (kinds > 0)
    odds = held_out_odds(features, kinds, np.arange(1500) // 5, steps=40)
    passed = log_odds(features, calibrated(fit(features, kinds, steps=40), odds[kinds == 0])) > 0
    assert 1 - passed[kinds == 0].mean() == approx(FALSE_ALARMS, abs=0.02)
    assert passed[kinds > 0].mean() < 0.2


def test_merged_plants_reach_the_table_the_message_and_the_review_list(tmp_path):
    rng, results = np.random.default_rng(2), []
    plant = specimen_of(simulated_scan(rng, "maize", 30))
    for treatment in (intact, merged):
        cloud = treatment(rng, plant, plant)
        table = np.column_stack([cloud.points, cloud.organs])
        np.savetxt(tmp_path / f"{treatment.__name__}.txt", table, "%.5f", header="x y z organ", comments="")
    paths = [tmp_path / "intact.txt", tmp_path / "merged.txt"]
    process(
        paths,
        tmp_path / "study",
        Settings(single_plant=True, organs="organ"),
        workers=1,
        on_result=lambda result: results.append(plant_message(result.sightings[0])),
    )
    rows = list(csv.DictReader((tmp_path / "study/plants.csv").read_text().splitlines()))
    assert [(float(row["plausibility"]) < DOUBTFUL, row["flags"]) for row in rows] == [
        (False, ""),
        (True, "implausible"),
    ]
    assert [message.plausibility for message in results] == approx(
        [float(row["plausibility"]) for row in rows], abs=1e-5
    )
    assert "implausible" in write_report(tmp_path / "study").read_text("utf-8")
