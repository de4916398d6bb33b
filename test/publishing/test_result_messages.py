from datetime import datetime, timezone

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from plant_perception import Pipeline, Settings
from plant_perception.errors import InputError
from plant_perception.io.messages import OWN, deserialise, header, serialise
from plant_perception.io.pointcloud2 import cloud_message, read_fields
from plant_perception.mapping.replay import stretches_of_bag
from plant_perception.mapping.voxel_map import GRAIN
from plant_perception.model import Calibration, Cloud, Stretch
from plant_perception.palette import leaf_colours
from plant_perception.publishing import labelled
from plant_perception.publishing.bag import ResultBag
from plant_perception.publishing.markers import DELETE, DELETEALL, Markers
from plant_perception.publishing.stretches import read_stretch, read_whole_cloud, stretch_message
from plant_perception.synthesis.field import Row

ROW = Row("tobacco", plants=3, gap=0.5, width=0.3, weeds=0, detail=0.003)


def stretch(age, shift=0.0, sequence=0, without=()):
    scene = ROW.scene(age)
    scene = scene[~np.isin(scene.organs, without)]
    organs = np.where(scene.organs > 0, scene.organs + 100 * scene.plants, scene.organs)
    return Stretch(Cloud(scene.points + shift, organs), sequence=sequence)


def day(number):
    return datetime(2026, 6, number, tzinfo=timezone.utc)


@pytest.fixture
def pipeline(tmp_path):
    with Pipeline(tmp_path / "study", Settings(organs="organ")) as opened:
        yield opened


def test_a_result_bag_explains_itself_to_another_reader(tmp_path, pipeline):
    """The second visit is the first again, with its localisation 3 cm off."""
    with ResultBag(tmp_path / "results") as bag:
        for number, shift in ((1, 0), (2, 0.03)):
            pipeline.start_visit("north", day(number), "test")
            pipeline.add_stretch(stretch(22, shift))
            bag.write_result(result := pipeline.end_visit())
    with AnyReader([tmp_path / "results"]) as reader:
        assert reader.duration < 5e9
        last = {each.topic: reader.deserialize(raw, each.msgtype) for each, _, raw in reader.messages()}

    sighting, plant = result.sightings[0], last["/plants"].plants[0]
    assert (last["/plants"].visit.number, last["/plants"].header.stamp.sec) == (2, day(2).timestamp())
    assert [(leaf.leaf_id, leaf.area_m2) for leaf in plant.leaves] == [
        (link.id, leaf.blade.area_m2)
        for link, leaf in zip(sighting.identity.leaves, sighting.plant.leaves, strict=True)
    ]
    assert plant.skeleton.nodes[3].x == pytest.approx(sighting.plant.base[0] + sighting.plant.skeleton.nodes[3, 0])
    assert {link.event for link in last["/correspondences"].correspondences if link.kind == "leaf"} == {"matched"}

    fields = {name: column[0] for name, column in read_fields(last["/labelled_points"]).items()}
    colours = fields["rgb"].copy().view(np.uint8).reshape(-1, 4)[:, 2::-1]
    assert np.array_equal(colours[fields["leaf_id"] > 0], leaf_colours(fields["leaf_id"][fields["leaf_id"] > 0]))

    markers = last["/markers"].markers
    assert markers[0].action == DELETEALL and len({(each.ns, each.id) for each in markers}) == len(markers)
    lines = [[(p.x, p.y, p.z) for p in each.points] for each in markers if each.ns == "previous visit"]
    assert len(lines) == 3 and np.median(np.linalg.norm(np.diff(np.vstack(lines), axis=0)[::2], axis=1)) < 0.005

    with pytest.raises(InputError, match="no sensor's PointCloud2 topic"):
        list(stretches_of_bag(tmp_path / "results", Settings()))
    with pytest.raises(InputError, match="exists already"):
        ResultBag(tmp_path / "results")


def test_markers_of_a_replaced_plant_are_removed(pipeline):
    markers, poorer = Markers(), stretch(22)
    pipeline.start_visit("north", day(1), "test")
    first = markers.update(
        pipeline.add_stretch(Stretch(Cloud(poorer.cloud.points[::3], poorer.cloud.organs[::3]))), "map"
    )
    second = markers.update(pipeline.add_stretch(stretch(22, sequence=1, without=[1])), "map")
    shown, still = ({(each.ns, each.id) for each in array.markers if not each.action} for array in (first, second))
    assert {(each.ns, each.id) for each in second.markers if each.action == DELETE} == shown - still != set()


def test_labelled_points_are_thinned_evenly_to_a_limit(pipeline, monkeypatch):
    monkeypatch.setattr(labelled, "MOST_PLANT_POINTS", 1000)
    pipeline.start_visit("north", day(1), "test")
    for sequence in range(3):
        pipeline.add_stretch(stretch(22, np.array([500_000 + 2 * sequence, 0, 0]), sequence))
    fields = read_fields(labelled.labelled_message(pipeline.end_visit(), header(0, "utm")))
    counts = np.bincount(fields["plant_id"][0])[1:].reshape(3, 3).sum(axis=1)
    assert 500 <= counts.sum() <= 1001 and np.ptp(counts) <= 3 and fields["x"].dtype == np.float64


def over_the_wire(sent):
    content = stretch_message(sent, header(0, "utm"), "north", day(1))
    return read_stretch(deserialise(serialise(content), OWN + "Stretch"))


def test_a_stretch_crosses_the_wire_without_loss():
    rng = np.random.default_rng(0)
    points = np.rint(rng.uniform(0, 20, (1000, 3)) / GRAIN) * GRAIN + [512_345, 5_612_345, 0]
    colours, repeated = rng.integers(0, 256, points.shape, np.uint8), rng.random(1000) < 0.5
    calibration = Calibration("camera", "base", (0.1,) * 6, tuple(rng.random(6)), 0.15, (*rng.random(6), np.inf))
    sent = Stretch(Cloud(points, colours=colours), (1.0, 2.0, 3.0, 4.0), 7, 0.002, 0.0013, (calibration,), repeated)
    got = over_the_wire(sent)
    np.testing.assert_equal(vars(got.cloud), vars(sent.cloud))
    np.testing.assert_equal(vars(got) | {"cloud": None}, vars(sent) | {"cloud": None})
    assert (got.cloud.colours.dtype, got.repeated.dtype) == (np.uint8, bool)

    bare = over_the_wire(Stretch(Cloud(points)))
    assert (bare.cloud.colours, bare.blur, bare.calibrations, bare.repeated) == (None, None, (), None)


def test_a_whole_cloud_keeps_its_colours():
    points, rgb = np.array([[1, 2, 3], [np.nan, 0, 0], [4, 5, 6]]), np.array([0x102030, 0, 0xFF0001], np.uint32)
    cloud = read_whole_cloud(cloud_message(header(0, "map"), points, rgb=rgb.view(np.float32)), Settings())
    assert cloud.colours.tolist() == [[0x10, 0x20, 0x30], [255, 0, 1]]
    assert read_whole_cloud(cloud_message(header(0, "map"), points), Settings()).colours is None
