from dataclasses import replace

import numpy as np
import pytest

from plant_perception.config import Settings
from plant_perception.learning.leaves import edge_fitting
from plant_perception.learning.leaves.edge_examples import matched, read_examples, real_specimen, write_examples
from plant_perception.measuring import measure
from plant_perception.model import Cloud, Stretch
from plant_perception.synthesis import trials
from plant_perception.synthesis.drive import ROBOTS
from plant_perception.synthesis.sensors import Sensor, looking
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_scan_within_edges, from_shoot, spacing_for
from plant_perception.traits.edges import MEMBERS

SHOOT = SPECIES["tobacco"](1, 24)
PLANT = from_shoot(SHOOT, spacing_for(SHOOT, 6000))
SCAN = Cloud(PLANT.points, PLANT.organs)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, robot = tmp_path_factory.mktemp("examples"), replace(ROBOTS["depth_camera"], speed=0.8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trials, "ROW_LENGTH", 0.4)
        patch.setattr(trials, "random_trial", lambda _: (robot, Settings(device="cpu"), 0.3))
        write_examples(folder, [3], [[SCAN]] * MEMBERS, lambda *_: None)  # a drive without faults, over scans
    return folder


def test_a_scan_s_surface_is_closed_and_no_wider():
    points = np.mgrid[-49.5:50, -9.5:10, :1].reshape(3, -1).T / 1000
    points[:, :2] += np.random.default_rng(0).uniform(-0.0005, 0.0005, (len(points), 2))
    camera = Sensor(300, 300, (0.0005, 0.0005), noise=0, noise_growth=0, holes=0, flying=0)
    surface, pose = from_scan_within_edges(points, np.ones(2000, int)), looking(np.array([0, 0, 1.0]), np.zeros(3))
    hits = camera.scan(np.random.default_rng(0), surface, pose)[1] >= 0
    assert hits.sum() * 0.0005**2 == pytest.approx(0.099 * 0.0195, rel=0.03)  # as far as the outer points lie


def test_leaves_are_matched_to_the_truth_in_a_map_that_lies_astray():
    moved = Cloud(PLANT.points + np.array([0.02, -0.015, 0.01]), PLANT.organs)
    pairs = list(matched(measure(Stretch(moved), Settings(single_plant=True, organs="organ", device="cpu")), PLANT))
    assert len(pairs) == len(SHOOT.leaves())
    assert all(len(leaf.points) == (PLANT.organs == organ).sum() for leaf, _, organ in pairs)


def test_a_scan_s_truth_scales_with_it():
    doubled = real_specimen(SCAN).placed(np.zeros(3), 1.0, 2 * PLANT.size)
    largest = max(leaf.area_m2 for leaf in SHOOT.leaves().values())
    assert max(size[2] for size in doubled.sizes.values()) == pytest.approx(4 * largest, rel=0.06)


def test_a_drive_gives_leaves_near_their_true_size_and_is_not_driven_again(folder):
    examples, driven = edge_fitting.examples_of(read_examples(folder)), []
    assert len(examples.estimates) >= 6
    assert np.median(np.abs(examples.log_factors[:, 0])) < 0.1
    write_examples(folder, [3], [], lambda seed, _: driven.append(seed))
    assert driven == []


def test_a_planted_overhang_and_the_limit_of_blur_are_recovered(folder, monkeypatch):
    rng, found = np.random.default_rng(0), edge_fitting.examples_of(read_examples(folder))
    pairs = list(zip(found.sources, found.estimates, strict=True)) * (250 // len(found.sources))
    leaves = []
    for seed, (leaf, estimate) in enumerate(pairs):
        blur = rng.uniform(0.1, 1.5) * leaf.voxel_size
        truth = estimate.size / [1, 1 + 1.5 * blur / estimate.size[1], 1] * np.exp(rng.normal(0, 0.01, 3))
        leaves.append(replace(leaf, size=truth, blur=blur, seed=seed))
    monkeypatch.setattr(edge_fitting, "CLASSICAL_LEAVES", 20)
    monkeypatch.setattr(edge_fitting, "EPOCHS", 150)
    network, held_out = edge_fitting.fit_edges(leaves)
    misses = np.abs(np.expm1(held_out.examples.log_factors - held_out.log_factors))
    assert np.median(np.abs(held_out.examples.log_factors[:, 1])) > 0.06
    assert np.median(misses[:, 1]) < 0.02
    assert np.mean(misses < held_out.bounds, axis=0) == pytest.approx(0.925, abs=0.03)
    assert float(network.most_blur[0]) == pytest.approx(1.5, abs=0.05)
