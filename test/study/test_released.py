"""released.zip holds what the code of commit 31795fe wrote: a results folder, a leaf model and a segmenter.

The folder has a seedling on two days, and lacks only Plotly's script. Each of the models' large tensors repeats its
first 61 values, so that they pack small; their names, shapes and files are the release's.
"""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from plant_perception import Corrector, Settings, Study, measure, write_report
from plant_perception.learning.leaves.refitting import Generator, LeafEncoder
from plant_perception.segmentation.models import trained_network
from plant_perception.traits.corrector import RibbonCorrector
from plant_perception.traits.models import leaf_network


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("released.zip"), tmp_path)
    return tmp_path


def test_its_models_open_whole_and_measure(released, field):
    cpu, kinds = torch.device("cpu"), {"corrector": RibbonCorrector, "encoder": LeafEncoder}
    paths = sorted(released.glob("*/*.safetensors"))
    for path in paths:
        if path.parent.name == "segmenter":
            network = trained_network(path.parent, path.stem, cpu)
        else:
            network = leaf_network(kinds.get(path.stem, Generator), path.parent, path.stem, cpu)
        torch.testing.assert_close(dict(network.state_dict()), load_file(path), rtol=0, atol=0, check_dtype=False)
    assert len(paths) == 6
    stretch, given = field.stretch(20, plants=(1,)), Settings(single_plant=True, organs="organ")
    shipped, own = (
        [leaf.blade.length_m for leaf in measure(stretch, settings).plants[0].leaves]
        for settings in (given, given.model_copy(update={"leaf_model": str(released / "leaves")}))
    )
    assert own != shipped and own == pytest.approx(shipped, rel=0.5)


def test_its_unchanged_clouds_are_replaced_and_all_that_may_be_edited_is_kept(released):
    folder = released / "study"
    edited, unchanged = sorted(folder.glob("clouds/*"))
    edited.write_bytes(edited.read_bytes()[:-1] + b"\7")
    with (folder / "leaves.csv").open("a") as stream:
        stream.write("my note\n")
    (folder / "report/plants/2024-05.js").write_text("mine")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    with Corrector(folder) as corrector:
        corrector.exclude((1, 2))
    write_report(folder)
    with Study(folder) as study:
        study.export_brapi(folder / "brapi")
        clouds = [folder / row["cloud"] for row in study.table("visits")]
    assert clouds == [edited.with_stem(f"{edited.stem}_2"), unchanged] and clouds[0].exists()
    assert edited.read_bytes() == before[edited] and "my note" not in (folder / "leaves.csv").read_text()
    contents = {path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert {path for path in before if before[path] not in contents} == {unchanged, folder / "study.sqlite"}
