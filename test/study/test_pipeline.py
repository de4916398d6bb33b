import math
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from plyfile import PlyData

from plant_perception import InputError, Pipeline, Settings, Study, read_cloud
from plant_perception.model import EVERYWHERE, Cloud, Identity, Plant, Stretch
from plant_perception.store import codec, known
from plant_perception.synthesis.truth import time_at
from plant_perception.traits.blades import measure_blades

WEST, EAST = (-math.inf, -math.inf, 0.6, math.inf), (0.6, -math.inf, math.inf, math.inf)
ROW = (-1.0, -1.0, 2.0, 1.0)


def ids_of(result):
    return {
        round(one.plant.base[0], 1): (one.identity.plant.id, [link.id for link in one.identity.leaves])
        for one in result.sightings
    }


def test_every_leaf_keeps_one_id_of_its_own(season):
    first, last = season.ids(20), season.ids(22)
    assert {leaf: last[leaf] for leaf in first} == first
    assert len(set(last.values())) == len(last) >= 24


def test_first_ids_run_along_the_row_and_up_the_stem(field):
    field.visit(20, plants=(3, 1, 4, 2))
    assert all(plant == plant_id for (plant, _), (plant_id, _) in field.ids(20).items())
    assert all(row["leaf_id"] == row["rank"] for row in field.table("leaves"))


def test_a_stretch_reads_only_the_known_plants_around_it(season, monkeypatch):
    rows, read_sighting = set(), known.read_sighting
    monkeypatch.setattr(known, "NEIGHBOURS", 2)
    monkeypatch.setattr(known, "read_sighting", lambda *given: rows.add(given[1]) or read_sighting(*given))
    with Pipeline(season.folder, season.settings) as pipeline:
        pipeline.start_visit("row", time_at(23), "live")
        result = pipeline.add_stretch(season.stretch(23, plants=(1, 2)))
        assert sorted(one.identity.plant.id for one in result.sightings) == [1, 2]
        assert {read_sighting(pipeline.connection, row, time_at(0)).identity.plant.id for row in rows} == {1, 2, 3}


def test_a_visit_is_named_by_its_number_too(season):
    with Study(season.folder) as study:
        assert (study.labelled(2).points == study.labelled(study.visits[1]).points).all()
        with pytest.raises(InputError, match="no visit 4"):
            study.labelled(4)


def test_provisional_results_become_the_final_ones(season):
    with Pipeline(season.folder, season.settings) as pipeline:
        pipeline.start_visit("row", time_at(23), "live")
        provisional = {}
        for sequence, core in enumerate((WEST, EAST)):
            result = pipeline.add_stretch(season.stretch(23, core=core, sequence=sequence))
            assert (result.final, result.revision, result.number) == (False, sequence + 1, 4)
            assert {one.time for one in result.previous.values()} == {time_at(22)}
            assert {(one.from_visit, one.to_visit) for one in result.correspondences if one.kind == "plant"} == {(3, 4)}
            assert {*np.concatenate([piece.plant_ids for piece in result.labelled()]).tolist()} - {0} == set(
                result.previous
            )
            provisional |= ids_of(result)
        assert len(season.table("visits")) == 3  # a reader sees only finished visits
        final = pipeline.end_visit()
        assert (final.final, final.revision) == (True, 3)
        assert ids_of(final) == provisional
        assert [one.time for one in pipeline.history("row", 2)] == [time_at(age) for age in (20, 21, 22, 23)]


def test_an_open_visit_is_carried_on_with_the_same_ids(field):
    with Pipeline(field.folder, field.settings) as pipeline:
        pipeline.start_visit("row", time_at(20), "live")
        before = ids_of(pipeline.add_stretch(field.stretch(20, core=WEST)))
    with Pipeline(field.folder, field.settings) as pipeline:
        pipeline.start_visit("row", time_at(20), "live")
        assert pipeline.next_sequence == 1
        assert not pipeline.add_stretch(field.stretch(20, core=WEST)).sightings
        after = ids_of(pipeline.add_stretch(field.stretch(20, core=EAST, sequence=1)))
        assert ids_of(pipeline.end_visit()) == before | after
        assert sorted(plant_id for plant_id, _ in (before | after).values()) == [1, 2, 3, 4]
        with pytest.raises(InputError, match="already ended"):
            pipeline.start_visit("row", time_at(20), "live")


@pytest.mark.parametrize("steps", [(2, 1), (1, 2)])
def test_a_plant_passed_twice_is_one_plant_with_its_better_points(field, steps):
    with Pipeline(field.folder, field.settings) as pipeline:
        pipeline.start_visit("row", time_at(20), "live")
        first = ids_of(pipeline.add_stretch(field.stretch(20, step=steps[0])))
        pipeline.add_stretch(field.stretch(20, step=steps[1], sequence=1, shift=(0, 0.03, 0)))
        final = ids_of(pipeline.end_visit())
        pipeline.export()
    assert {place: ids[0] for place, ids in final.items()} == {place: ids[0] for place, ids in first.items()}
    vertex = PlyData.read(field.folder / field.csv("visits")[0]["cloud"])["vertex"]
    assert (vertex["semantic"] > 0).sum() == pytest.approx(len(field.stretch(20).cloud.points), rel=0.02)


@pytest.mark.parametrize(
    ("core", "share", "later_wins"), [(ROW, 0.9, True), (ROW, 0.7, False), (EVERYWHERE, 0.9, False)]
)
def test_a_second_pass_of_a_map_wins_unless_it_has_clearly_fewer_points(field, core, share, later_wins):
    plant, soil = field.stretch(20, plants=(1,)).cloud, np.mgrid[-0.3:0.6:0.02, -0.3:0.3:0.02, 0:1].reshape(3, -1).T
    with Pipeline(field.folder, field.settings) as pipeline:
        pipeline.start_visit("row", time_at(20), "live")
        for sequence, (kept_share, soil_end) in enumerate([(1, 0.3), (share, 0.6)]):
            kept, ground = np.random.default_rng(0).random(len(plant.points)) < kept_share, soil[soil[:, 0] < soil_end]
            points = np.vstack([plant.points[kept], ground])
            organs = np.concatenate([plant.organs[kept], np.full(len(ground), -1)])
            cloud = Cloud(points, organs, np.full(points.shape, 1 + sequence, np.uint8))  # its colour tells the pass
            pipeline.add_stretch(Stretch(cloud, core, sequence, repeated=points[:, 0] < 0.3 if sequence else None))
        assert len(pipeline.end_visit().sightings) == 1
    with Study(field.folder) as study:
        labelled = study.labelled(1)
    assert set(labelled.colours[labelled.plant_ids > 0, 0]) == {1 + later_wins}
    np.testing.assert_allclose(labelled.points[labelled.plant_ids == 0], soil, atol=1e-6)


def test_colour_reaches_the_labelled_cloud_only_where_the_input_had_it(field, monkeypatch):
    monkeypatch.setattr("plant_perception.store.points.PART", 3000)
    field.visit(20)
    west, east = field.stretch(21, core=WEST), field.stretch(21, core=EAST, sequence=1)
    colours = np.random.default_rng(0).integers(1, 256, east.cloud.points.shape, np.uint8)
    with Pipeline(field.folder, field.settings) as pipeline:
        pipeline.start_visit("row", time_at(21), "live")
        pipeline.add_stretch(west)
        with pytest.raises(InputError, match="colours must be"):
            pipeline.add_stretch(replace(east, cloud=replace(east.cloud, colours=colours / 255)))
        pipeline.add_stretch(replace(east, cloud=replace(east.cloud, colours=colours)))
        pipeline.end_visit()
        pipeline.export()
    plain, coloured = (field.folder / row["cloud"] for row in field.csv("visits"))
    assert "red" not in PlyData.read(plain)["vertex"]
    expected = colours * (east.cloud.points[:, :1] >= 0.6)
    np.testing.assert_array_equal(read_cloud(coloured, Settings()).colours, expected)
    with Study(field.folder) as study:
        assert study.labelled(1).colours is None
        np.testing.assert_array_equal(study.labelled(2).colours, expected)


def test_the_blur_reaches_the_blades_and_one_blurred_leaf_flags_its_visit(field, monkeypatch):
    def flag_the_first(leaves, settings, voxel_size, blur):
        first, *others = measure_blades(leaves, settings)
        return [replace(first, flags=("hidden", "blurred")) if blur > voxel_size else first, *others]

    monkeypatch.setattr("plant_perception.measuring.measure_blades", flag_the_first)
    with Pipeline(field.folder, field.settings) as pipeline:
        for day, blur in ((20, 0.0005), (21, 0.05)):
            pipeline.start_visit("row", time_at(day), "live")
            pipeline.add_stretch(replace(field.stretch(20, plants=(1,)), voxel_size=0.002, blur=blur))
            pipeline.end_visit()
    assert [(row["blur_m"], row["flags"]) for row in field.table("visits")] == [(0.0005, ""), (0.05, "blurred")]


def test_a_late_visit_takes_its_place_and_changes_no_id(field):
    field.visit(20)
    field.visit(22)
    before = field.ids(20), field.ids(22)
    field.visit(21)
    assert [row["source"] for row in field.table("visits")] == ["day 20", "day 21", "day 22"]
    assert (field.ids(20), field.ids(22)) == before
    assert field.ids(21).items() <= before[1].items()


def test_measuring_again_keeps_ids_though_the_plants_come_in_another_order(season):
    before, leaves = [season.ids(age) for age in (20, 21, 22)], season.csv("leaves")
    season.visit(21, redo=True)
    assert season.csv("leaves") == leaves
    for age in (20, 21, 22):
        season.visit(age, redo=True, plants=(4, 3, 2, 1), step=2)
    assert all(season.ids(age).items() <= old.items() for age, old in zip((20, 21, 22), before, strict=True))
    assert len(season.table("visits")) == len(list((season.folder / "clouds").iterdir())) == 3


def test_a_visit_that_lies_elsewhere_is_flagged_and_spoils_no_other(season):
    assert "could not be aligned" in season.visit(23, shift=(40, 7, 0))[-1]
    season.visit(24)
    season.visit(25, shift=(40, 7, 0))
    plants = season.table("plants")
    assert [sorted(row["plant_id"] for row in plants if row["visit"] == n) for n in (4, 5, 6)] == [
        [5, 6, 7, 8],
        [1, 2, 3, 4],
        [5, 6, 7, 8],
    ]
    assert {row["visit"] for row in plants if "unaligned" in row["flags"]} == {4, 6}
    assert {row["event"] for row in season.table("correspondences") if row["kind"] == "plant"} == {"new", "matched"}


@pytest.mark.parametrize("shift", [(0, 0, 0), (512_345, 5_712_345, 300)])
def test_the_labelled_cloud_holds_every_point_in_order(field, shift, monkeypatch):
    monkeypatch.setattr("plant_perception.store.points.PART", 3000)
    field.visit(20, shift=shift)
    vertex = PlyData.read(field.folder / field.csv("visits")[0]["cloud"])["vertex"]
    cloud = field.stretch(20, shift=shift).cloud
    np.testing.assert_allclose(np.column_stack([vertex[axis] for axis in "xyz"]), cloud.points, rtol=0, atol=1e-5)
    assert np.mean(vertex["semantic"] == np.minimum(cloud.organs, 1) + 1) > 0.99
    assert min(float(row["y_m"]) for row in field.csv("plants")) == pytest.approx(shift[1] - 0.04, abs=0.005)


def test_a_second_writer_is_refused_until_the_first_has_gone(season):
    with Pipeline(season.folder, season.settings), pytest.raises(InputError, match="another command or node"):
        Pipeline(season.folder, season.settings)
    season.visit(23)
    assert len(season.table("visits")) == 4


def test_a_full_disk_is_named_and_damages_nothing(season):
    before = season.table("leaves")
    with Pipeline(season.folder, season.settings) as pipeline:
        pipeline.start_visit("row", time_at(23), "live")
        pipeline.connection.execute("PRAGMA max_page_count = 1")  # SQLite takes it as: no more pages
        with pytest.raises(InputError, match="disk is full"):
            pipeline.add_stretch(season.stretch(23))
        assert season.table("leaves") == before
        pipeline.connection.execute("PRAGMA max_page_count = 100000")
        assert len(pipeline.add_stretch(season.stretch(23)).sightings) == 4


def test_a_bad_stretch_leaves_the_visit_open_and_an_empty_visit_is_forgotten(field):
    with Pipeline(field.folder, field.settings) as pipeline:
        pipeline.start_visit("row", time_at(20), "live")
        with pytest.raises(InputError):
            pipeline.add_stretch(Stretch(Cloud(np.empty((0, 3)))))
        assert not pipeline.end_visit().sightings
        assert pipeline.visit is None
    assert field.table("visits") == []


def test_a_reader_keeps_its_view_while_a_visit_is_added(season):
    with Pipeline(season.folder, season.settings) as pipeline, Study(season.folder) as study:
        pipeline.start_visit("row", time_at(23), "live")
        pipeline.add_stretch(season.stretch(23))
        pipeline.end_visit()
        assert len(study.table("visits")) == 3
    assert len(season.table("visits")) == 4


def test_the_file_alone_is_the_whole_study(season, tmp_path):
    (copy := tmp_path / "a copy?#%20").mkdir()
    shutil.copy(season.folder / "study.sqlite", copy)
    with Study(copy) as study:
        study.export()
    for path in (*season.folder.glob("*.csv"), *season.folder.glob("clouds/*")):
        assert (copy / path.relative_to(season.folder)).read_bytes() == path.read_bytes()


def test_a_newer_format_and_a_foreign_file_are_refused_untouched(season):
    path = season.folder / "study.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    for content, message in ((path.read_bytes(), "format 99"), (b"notes" * 99, "not a whole study")):
        path.write_bytes(content)
        for opener in (Study, lambda folder: Pipeline(folder, season.settings)):
            with pytest.raises(InputError, match=message):
                opener(season.folder)
        assert path.read_bytes() == content


def test_the_codec_returns_what_it_was_given(season):
    with Study(season.folder) as study:
        sighting = study.history("row", 1)[-1]
    for kind, value in ((Plant, sighting.plant), (Identity, sighting.identity)):
        assert codec.encode(codec.decode(kind, *codec.encode(value))) == codec.encode(value)
    assert sighting.plant.skeleton.nodes.dtype == np.float32
    assert sighting.plant.leaves[0].blade.midrib.flags.writeable
    assert isinstance(sighting.plant.flags, tuple)
    odd = replace(sighting.plant, height_m=np.float32(0.5), stem_length_m=np.float64("nan"))
    stored = codec.decode(Plant, *codec.encode(odd))
    assert (stored.height_m, stored.stem_length_m) == (0.5, None)
