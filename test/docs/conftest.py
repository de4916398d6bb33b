"""A reader's folder, with the files that the manual's examples name."""

import shutil

import numpy as np
import pytest

from plant_perception import Settings, process
from plant_perception.synthesis.drive import ROBOTS, record
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.surfels import from_shoot, spacing_for
from plant_perception.synthesis.truth import time_at, write_labelled

ROW = Row("tobacco", plants=2, seed=1, width=0.6, detail=0.003)


def scan(plant_id, age):
    shoot = ROW.shoot(plant_id, age)
    return from_shoot(shoot, spacing_for(shoot, 6000))


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    for day, names in ((22, ["day1", "monday"]), (24, ["day2", "thursday"]), (26, ["day3"])):
        record(folder / names[0], ROW.scene(day), ROBOTS["depth_camera"], time_at(day), seed=day)
        for name in names[1:]:
            (folder / name).symlink_to(folder / names[0])

    write_labelled(folder / "plant.ply", scan(1, 24))
    y_up = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
    write_labelled(folder / "phone.ply", scan(1, 24).placed(np.zeros(3), y_up, scale=1000))
    rows = ["path,site,time"]
    for plant_id in (1, 2, 3):
        for age in (26, 28):
            write_labelled(folder / (path := f"labelled/{plant_id}_{age}.ply"), scan(plant_id, age))
            rows.append(f"{path},pot {plant_id},{time_at(age).date()}")
    (folder / "scans.csv").write_text("\n".join(rows))

    (folder / "trees").mkdir()
    for number, angle in enumerate(np.radians(np.linspace(20, 115, 16))):
        arm = f"({np.sin(angle)},{1 + np.cos(angle)},0)"
        (folder / f"trees/{number:02}.tree").write_text(f"#####\n(0,0,0)(0,1,0)[{arm}](0,3,0)")
    (folder / "new_trees").symlink_to(folder / "trees")
    return folder


@pytest.fixture(scope="session")
def study(inputs, tmp_path_factory):
    return process(inputs / "scans.csv", tmp_path_factory.mktemp("study"), Settings(single_plant=True)).folder


@pytest.fixture
def reader(inputs, tmp_path, monkeypatch):
    """Stand in a fresh folder that has all the inputs."""
    for path in inputs.iterdir():
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def reader_with_a_study(reader, study):
    shutil.copytree(study, reader / "study")
    return reader
