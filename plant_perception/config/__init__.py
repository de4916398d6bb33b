"""Every setting, once. The command and the nodes read the same YAML form."""

from pydantic import ConfigDict

from plant_perception.config.robot import RobotSettings
from plant_perception.config.segmentation import SegmentationSettings
from plant_perception.config.study import StudySettings
from plant_perception.config.tracking import TrackingSettings
from plant_perception.config.traits import TraitSettings


class Settings(StudySettings, TrackingSettings, TraitSettings, SegmentationSettings, RobotSettings):
    model_config = ConfigDict(frozen=True, extra="forbid")
