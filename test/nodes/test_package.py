"""What colcon installs."""

import os
import subprocess
import sys

import pytest
import yaml
from rig import CHECKOUT, INSTALL, SHARE, build, launched

from plant_perception import load_settings
from plant_perception.io.messages import OWN, all_types


def test_the_installed_copy_is_whole(tmp_path):
    script = """if True:
        import plant_perception.nodes.mapper as node
        from plant_perception.io.messages import message
        message("plant_perception/Plants")
        print(node.__file__)"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=build(), capture_output=True, text=True)
    assert done.stdout.startswith(str(INSTALL)), done.stderr
    assert list(INSTALL.rglob("*.safetensors")) and list(INSTALL.rglob("schema.sql"))


@pytest.mark.parametrize("path", sorted(CHECKOUT.glob("msg/*.msg")), ids=lambda path: path.stem)
def test_bags_and_rosidl_agree_on_a_type(path):
    described = yaml.safe_load((SHARE / "msg" / f"{path.stem}.json").read_text())
    assert described["type_hashes"][0]["hash_string"] == all_types().hash_rihs01(OWN + path.stem)


@pytest.mark.parametrize("path", sorted(CHECKOUT.glob("config/*.yaml")), ids=lambda path: path.stem)
def test_an_overlay_holds_valid_settings(path):
    assert load_settings(SHARE / "config" / path.name).model_fields_set


@pytest.mark.parametrize(("name", "extra"), [("perception", []), ("replay", []), ("demo", ["demo_drive"])])
def test_a_launch_file_names_what_is_installed(name, extra):
    commands = launched(f"{name}.launch.xml", bag="drive")
    assert list(commands) == ["mapper", "phenotyper", *extra]
    for command in commands.values():
        assert all(os.access(word, os.R_OK) for word in command if word.startswith(str(INSTALL)))
        assert os.access(command[0], os.X_OK)
