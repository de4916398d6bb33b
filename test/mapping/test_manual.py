import json
from pathlib import Path

from plant_perception.config import MappingSettings, NodeSettings


def test_the_manual_gives_each_robot_setting_with_its_default():
    manual = (Path(__file__).resolve().parents[2] / "docs" / "robot.md").read_text()
    for name, field in (MappingSettings.model_fields | NodeSettings.model_fields).items():
        assert f"| `{name}` | `{json.dumps(field.default)}` | {field.description} |" in manual
