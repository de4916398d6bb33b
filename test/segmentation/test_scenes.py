"""The shipped segmenter on simulated plants whose labels are known."""

from dataclasses import replace

import numpy as np
import pytest

from plant_perception import sharing
from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.measuring import measure
from plant_perception.model import Cloud, Stretch
from plant_perception.segmentation import plants
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.scans import noisy, viewed
from plant_perception.synthesis.scenery import pot
from plant_perception.synthesis.season import ABOVE
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, joined, spacing_for

SINGLE = Settings(single_plant=True)
ROW = Row("tobacco", plants=4, gap=0.2, seed=7, width=0.7, weeds=15)


def plant(species, age, seed=2):
    shoot = SPECIES[species](seed, age)
    surfels = from_shoot(shoot, spacing_for(shoot, 12_000))
    return noisy(np.random.default_rng(seed), surfels, surfels.size / 800)


def agreement(truth, found):
    """The share of the true instances' points that lie in an instance matching theirs with IoU over a half."""
    right = 0
    for label in np.unique(truth[truth > 0]):
        own = truth == label
        best = found == np.bincount(np.maximum(found[own], 0)).argmax()
        right += (own & best).sum() * ((own & best).sum() > (own | best).sum() / 2 and found[best][0] > 0)
    return right / (truth > 0).sum()


@pytest.fixture(scope="module")
def row_scan():
    return viewed(np.random.default_rng(0), ROW.scene(30), ABOVE, 0.002, 0.0008)


@pytest.mark.parametrize(("species", "age"), [("maize", 20), ("sorghum", 9), ("tomato", 17), ("sugar_beet", 20)])
def test_leaves_are_recovered_and_no_point_is_lost(species, age):
    scan = plant(species, age)
    found = measure(Stretch(Cloud(scan.points)), SINGLE)
    assert agreement(scan.organs, found.organs) > 0.85
    assert (found.plant_numbers == 1).all()


def test_scale_and_place_do_not_matter():
    scan = plant("tobacco", 15)
    here = measure(Stretch(Cloud(scan.points)), SINGLE)
    there = measure(Stretch(Cloud(16 * scan.points + [4e5, 5e6, 90])), SINGLE)
    assert agreement(here.organs, there.organs) > 0.99
    assert there.plants[0].height_m == pytest.approx(16 * here.plants[0].height_m, rel=0.01)


def test_a_leaf_cut_in_two_by_a_hole_is_one_leaf():
    scan = plant("maize", 14)
    leaf = np.bincount(scan.organs)[1:].argmax() + 1
    gap = np.linalg.norm(scan.points - np.median(scan.points[scan.organs == leaf], axis=0), axis=1) < 0.06 * scan.size
    scan = scan[~(gap & (scan.organs == leaf))]
    found = measure(Stretch(Cloud(scan.points)), SINGLE).organs[scan.organs == leaf]
    assert np.bincount(found + 1).max() > 0.9 * len(found)


@pytest.mark.parametrize("settings", [SINGLE, Settings()])
def test_a_pot_is_not_plant(settings):
    scan = plant("maize", 18)
    scan = joined([scan, noisy(np.random.default_rng(0), pot(np.random.default_rng(1), 0.1, 0.004), 0.0005)])
    found = measure(Stretch(Cloud(scan.points)), settings)
    assert len(found.plants) == 1
    assert np.mean((found.plant_numbers > 0) == (scan.plants > 0)) > 0.97
    assert np.linalg.norm(found.plants[0].base) < 0.03


def test_touching_plants_are_parted_and_weeds_are_left(row_scan):
    found = measure(Stretch(Cloud(row_scan.points)), Settings())
    bases = sorted(one.base.tolist() for one in found.plants)
    assert bases == pytest.approx(np.array([ROW.base(plant_id) for plant_id in range(1, 5)]), abs=0.015)
    assert agreement(row_scan.plants, found.plant_numbers) > 0.93
    assert np.mean(row_scan.plants[found.plant_numbers > 0] > 0) > 0.97


def test_two_stretches_share_out_the_plants_and_the_points(row_scan):
    cores = (-9, -9, 0.3, 9), (0.3, -9, 9, 9)
    halves = [measure(Stretch(Cloud(row_scan.points), core), Settings()) for core in cores]
    assert [len(half.plants) for half in halves] == [2, 2]
    assert sum(len(half.points) for half in halves) == pytest.approx(len(row_scan), rel=0.001)


def test_a_scene_in_tiles_is_the_scene_in_one_piece(monkeypatch):
    """The last tiles hold only weeds, which at a scale of their own would pass for a crop."""
    row = Row("tobacco", plants=16, gap=0.22, seed=7, width=0.5, weeds=40, detail=0.004)
    scan = row.scene(24)
    scan = noisy(np.random.default_rng(0), scan[scan.plants <= 10], 0.0005)
    whole = measure(Stretch(Cloud(scan.points)), Settings())

    counts, cut_tiles = [], plants.cut_tiles
    monkeypatch.setattr(plants, "TILE_VOXELS", 1000)
    monkeypatch.setattr(plants, "cut_tiles", lambda *given: counts.append(len(tiles := cut_tiles(*given))) or tiles)
    monkeypatch.setattr(sharing, "BATCH", 3)
    tiled, threaded = (measure(Stretch(Cloud(scan.points)), Settings(), threads) for threads in (1, 3))
    assert min(counts) >= 4
    assert len(whole.plants) == len(tiled.plants) == 10
    assert agreement(whole.plant_numbers, tiled.plant_numbers) > 0.995
    assert (tiled.plant_numbers == threaded.plant_numbers).all() and (tiled.organs == threaded.organs).all()
    assert [one.leaf_area_m2 for one in tiled.plants] == [one.leaf_area_m2 for one in threaded.plants]


def test_given_organs_are_kept_in_a_scene(row_scan):
    organs = np.where(row_scan.organs > 0, 100 * row_scan.plants + row_scan.organs, row_scan.organs)
    found = measure(Stretch(Cloud(row_scan.points, organs)), Settings(organs="organ"))
    assert len(found.plants) == 4
    assert (np.sign(found.organs) == np.sign(organs)).all()
    assert agreement(organs, np.where(found.organs > 0, 100 * found.plant_numbers + found.organs, 0)) == 1


@pytest.mark.parametrize("seed", range(3))
def test_bare_soil_has_no_plants(seed):
    soil = viewed(
        np.random.default_rng(0), replace(ROW, seed=seed, detail=0.003).soil.surfels(), ABOVE[:2], 0.004, 0.001
    )
    assert measure(Stretch(Cloud(soil.points)), Settings()).plants == ()


@pytest.mark.parametrize("count", [1, 5, 12, 40, 300])
@pytest.mark.parametrize("settings", [SINGLE, Settings()])
@pytest.mark.parametrize("shape", [(0, 0, 0), (0, 0, 1), (1, 1, 0), (1, 1, 1)])
def test_degenerate_clouds_keep_their_points(count, settings, shape):
    points = np.random.default_rng(count).random((count, 3)) * shape
    found = measure(Stretch(Cloud(points)), settings)
    assert (found.points == points).all()
    assert len(found.plants) == found.plant_numbers.max()


def test_millimetres_are_refused_by_name():
    with pytest.raises(InputError, match=r"--units.*max_plant_height"):
        measure(Stretch(Cloud(1000 * plant("maize", 8).points)), Settings())


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"organs\.safetensors.*train segmenter"):
        measure(Stretch(Cloud(plant("maize", 8).points)), Settings(single_plant=True, segmenter=str(tmp_path)))


def test_the_published_maize_field_has_about_forty_plants(shared):
    points = np.loadtxt(shared / "scans/as_published/maize_field.txt")[:, :3]
    assert 36 <= len(measure(Stretch(Cloud(points)), Settings()).plants) <= 44


def test_sparsely_seen_seedlings_are_not_taken_for_weeds():
    row = Row("tomato", plants=6, gap=0.25, seed=24, width=0.6, weeds=10)
    scan = viewed(np.random.default_rng(0), row.scene(12), ABOVE, 0.003, 0.0007)
    assert agreement(scan.plants, measure(Stretch(Cloud(scan.points)), Settings()).plant_numbers) > 0.9


@pytest.mark.parametrize("settings", [SINGLE, Settings()])
@pytest.mark.parametrize("fault", ["far", "below", "dust", "no return"])
def test_strays_are_not_plant_and_change_nothing(settings, fault):
    points = plant("tomato", 12).points + np.array([0.3, 0.7, 0])
    strays = {
        "far": [[50, 0, 0]],
        "below": [[0.3, 0.7, -0.5]],
        "dust": np.random.default_rng(0).uniform(-1, 1, (30, 3)),
        "no return": np.zeros((5000, 3)),
    }[fault]
    clean, dirty = (measure(Stretch(Cloud(cloud)), settings) for cloud in (points, np.vstack([points, strays])))
    assert not dirty.plant_numbers[len(points) :].any()
    assert agreement(clean.organs, dirty.organs[: len(points)]) > 0.98
    assert dirty.plants[0].height_m == pytest.approx(clean.plants[0].height_m, rel=0.02)


def test_dust_is_not_plant_in_utm_either():
    points, dust = (
        plant("tomato", 12).points,
        np.random.default_rng(0).uniform(-0.2, 0.2, (30, 3)) + np.array([0, 0, 0.5]),
    )
    found = measure(Stretch(Cloud(np.vstack([points, dust]) + np.array([4.3e6, 5.6e6, 0]))), SINGLE)
    assert found.plant_numbers[: len(points)].all() and not found.plant_numbers[len(points) :].any()


@pytest.mark.parametrize("points", [np.ones((3, 50)), np.ones((50, 6)), np.full((50, 3), np.nan)])
def test_a_malformed_array_is_refused(points):
    with pytest.raises(InputError, match="finite points"):
        measure(Stretch(Cloud(points)), SINGLE)


@pytest.mark.parametrize("leaf", [4, 5, 6])
def test_a_detached_blade_is_measured_from_its_end(leaf):
    scan, truth = plant("tobacco", 30), SPECIES["tobacco"](2, 30).leaves()[leaf]
    scan = scan[scan.organs == leaf]
    blade = measure(Stretch(Cloud(scan.points, scan.organs)), SINGLE).plants[0].leaves[0].blade
    assert (blade.length_m, blade.width_m) == pytest.approx((truth.length_m, truth.width_m), rel=0.12)
