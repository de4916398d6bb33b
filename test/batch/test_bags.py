"""One recording is one visit, in whatever files it comes."""

import shutil
import sqlite3

import pytest
from rosbags.convert.converter import convert

from plant_perception import Settings, process
from plant_perception.io.bag import Bag
from plant_perception.io.bag_writer import BagWriter
from plant_perception.synthesis.drive import ROBOTS, record
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.truth import time_at


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("bags") / "drive"
    record(path, Row("sugar_beet", plants=2, width=0.3, weeds=0).scene(12), ROBOTS["line_scanner"], time_at(12))
    return path


def as_ros1(source, target):
    convert([source], target, "sqlite3", 9, "lz4", "file", None, None, (), (), (), ())
    return target


def run(desk, inputs, **settings):
    summary = process(inputs, desk.out, Settings(estimator="geodesic", **settings), workers=1)
    assert not summary.failures
    return summary


def test_the_whole_copy_replaces_one_that_was_cut_off_and_never_the_other_way(desk, bag):
    data = next(bag.glob("*.mcap")).read_bytes()
    (cut := desk.folder / "cut.mcap").write_bytes(data[: len(data) // 2])
    run(desk, cut)
    assert desk.column("visits", "flags") == ["cut_off"]
    first = desk.column("plants", "plant_id")
    run(desk, [cut, bag])
    assert desk.rows("visits", "source", "flags") == [(str(bag), "")]
    assert (first, desk.column("plants", "plant_id")) == (["1"], ["1", "2"])
    (other := desk.folder / "other.mcap").write_bytes(data[: len(data) // 2 + 1])
    assert run(desk, [cut, other]).skipped == 2
    assert desk.column("visits", "source") == [str(bag)]


def test_the_parts_of_a_converted_bag_are_the_visit_that_an_older_study_has(desk, bag):
    summary = run(desk, bag, units="mm", up="y")
    assert "neither used nor kept" in summary.warnings[0]
    before = desk.rows("leaves", "plant_id", "leaf_id", "length_m")
    with sqlite3.connect(desk.out / "study.sqlite") as connection:
        connection.execute("DELETE FROM origins")  # as in format 1
    connection.close()
    assert run(desk, bag).skipped == 1
    with Bag(bag) as source:
        messages = [(one.topic.name, one.time, source.decode(one)) for one in source.records(source.topics)]
    parts = []
    for number, half in enumerate((messages[: len(messages) // 2], messages[len(messages) // 2 :])):
        with BagWriter(desk.folder / "half") as writer:
            for message in half:
                writer.write(*message)
        parts.append(as_ros1(desk.folder / "half", desk.folder / f"drive_{number}.bag"))
        shutil.rmtree(desk.folder / "half")
    run(desk, parts[::-1])
    assert desk.column("visits", "source") == [str(parts[0])]
    assert desk.rows("leaves", "plant_id", "leaf_id", "length_m") == before
    assert run(desk, [bag, *parts]).skipped == 2
    run(desk, desk.scan("a.xyz", 10), single_plant=True, organs="organ")
    assert 0.01 < float(desk.column("plants", "height_m")[-1]) < 0.1
