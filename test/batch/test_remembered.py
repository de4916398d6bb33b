import shutil
from pathlib import Path

import pytest
import yaml

from plant_perception.cli import main
from plant_perception.traits.blades import model_folder


def last_settings(desk):
    return yaml.safe_load((desk.out / "settings.yaml").read_text())["/**"]["ros__parameters"]


def test_redo_keeps_the_users_organs_and_the_options_can_be_changed_back(desk):
    scan = desk.scan("a.xyz", 10)
    desk.run(scan, topics=["/a"])
    before = desk.rows("leaves", "leaf_id", "length_m")
    desk.run(scan, redo=True)
    assert "organs given" in desk.column("visits", "model")[0]
    assert desk.rows("leaves", "leaf_id", "length_m") == before
    options = ["--organs", "", "--no-single-plant", "--topics", ""]
    with pytest.raises(SystemExit):
        main(["process", str(desk.scan("b.xyz", 11)), "--out", str(desk.out), "--workers", "1", *options])
    desk.run(desk.scan("c.xyz", 12))
    assert ["organs given" in model for model in desk.column("visits", "model")] == [True, False, False]
    assert not last_settings(desk)["single_plant"] and "topics" not in last_settings(desk)


def test_a_file_without_the_sites_field_of_organs_is_segmented(desk):
    desk.run(desk.scan("a.xyz", 10))
    desk.run([desk.scan("b.xyz", 11, heading="x y z intensity"), desk.scan("c.xyz", 12)])
    assert ["organs given" in model for model in desk.column("visits", "model")] == [True, False, True]


def test_a_site_keeps_its_model_from_any_folder_until_it_is_changed(desk, monkeypatch):
    shutil.copytree(model_folder(""), desk.folder / "mine")
    monkeypatch.chdir(desk.folder)
    desk.run(desk.scan("a.xyz", 10))
    desk.run(desk.scan("b.xyz", 11), leaf_model="mine", estimator="learned")
    monkeypatch.chdir(Path.cwd().parent)
    desk.run([desk.folder / "a.xyz", desk.scan("c.xyz", 12)], redo=True)
    shutil.rmtree(desk.folder / "mine")
    assert "--config" in str(desk.run(desk.scan("d.xyz", 13)).failures[0])
    desk.run(desk.folder / "d.xyz", leaf_model="")
    assert [model.split()[:2] for model in desk.column("visits", "model")] == [
        ["learned", name] for name in ("mine", "mine", "mine", "shipped")
    ]


def test_a_column_that_a_later_list_lacks_holds_unless_it_varied(desk):
    for name, age in zip("abcd", (10, 11, 12, 13), strict=True):
        desk.scan(f"{name}.xyz", age)
    first, columns = ["a.xyz,pot,10,B73,loam,rain", "b.xyz,pot,11,B73,loam,sun"], ("genotype", "soil", "weather")
    desk.run(desk.listing(*first, columns=",genotype,soil,weather"))
    desk.run(desk.listing("a.xyz,pot,10,Ann", "c.xyz,pot,12,Ann", columns=",operator"))
    desk.run(desk.listing("d.xyz,pot,13,Mo17,", columns=",genotype,soil"))
    assert desk.rows("plants", *columns) == [
        ("B73", "loam", "rain"), ("B73", "loam", "sun"), ("B73", "loam", ""), ("Mo17", "", "")
    ]  # fmt: skip
