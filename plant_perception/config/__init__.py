"""Every setting, once. The command and the nodes read the same YAML form."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

Matcher = Literal["transport", "graph_ot", "cosine"]


class StudySettings(BaseModel):
    site: str = Field("field", min_length=1, description="The site of live visits, and of inputs given directly")
    units: Literal["m", "cm", "mm"] = Field("m", description="Unit of length of cloud files: `m`, `cm` or `mm`")
    up: Literal["z", "y"] = Field("z", description="The axis that points up in cloud files: `z` or `y`")
    organs: str = Field("", description="Point field that holds the organs; empty segments them")
    second_pass_reach: float = Field(
        0.05, gt=0, le=1, description="How far apart, in m, two passes of one visit may see the same stem base"
    )


class MappingSettings(BaseModel):
    topics: tuple[str, ...] = Field(
        default=(),
        description="Cloud, depth image or laser scan topics to fuse; empty finds the sensors",
    )
    frame: str = Field(default="", description="Frame to fuse in; empty takes `map`, or else the root of the tf tree")
    level: bool = Field(default=True, description="A frame or scene that is not level is turned; false trusts its +Z")
    odometry: str = Field(
        default="", description="Odometry topic that gives poses where tf does not; empty finds it in a bag"
    )
    pose_timeout: float = Field(default=5.0, gt=0, le=30, description="How long a frame waits for its pose, in s")
    voxel_size: float = Field(
        default=0.0, ge=0, le=0.1, description="Edge of the map's voxels in m; 0 follows the sensor"
    )
    min_range: float = Field(default=0.1, ge=0, le=100, description="Points nearer to their sensor, in m, are dropped")
    max_range: float = Field(
        default=4.0,
        gt=0,
        le=100,
        validate_default=True,
        description="Points further from their sensor, in m, are dropped",
    )
    body: tuple[float, ...] = Field(
        default=(), description="Boxes around the robot's own parts, in m: least x, y, z and greatest x, y, z of each"
    )
    body_frame: str = Field(default="base_link", description="Frame in which `body` is given")
    stretch_length: float = Field(default=2.0, ge=0.2, le=20, description="Way along which a stretch's core runs, in m")
    plant_reach: float = Field(
        default=0.0,
        ge=0,
        le=3,
        description="How far leaves reach from their stem base, in m; 0 follows the crop's height",
    )
    max_frame_points: int = Field(default=20_000_000, ge=1, le=200_000_000, description="Larger frames are refused")

    @field_validator("max_range")
    @classmethod
    def _beyond_min_range(cls, max_range: float, others: ValidationInfo) -> float:
        if max_range <= others.data.get("min_range", 0):
            raise ValueError("it must be greater than min_range")
        return max_range

    @field_validator("body")
    @classmethod
    def _whole_boxes(cls, body: tuple[float, ...]) -> tuple[float, ...]:
        if len(body) % 6 or any(body[i] >= body[i + 3] for i in range(len(body)) if i % 6 < 3):
            raise ValueError("each box takes six numbers, the least x, y, z before the greatest")
        return body


class NodeSettings(BaseModel):
    study: str = Field(default="plant_study", description="Folder of the study that the nodes write")
    visit_silence: float = Field(
        default=60.0, ge=0.5, le=86400, description="A live visit ends after this long without data, in s"
    )
    backlog: int = Field(
        default=512, ge=1, le=16384, description="Most data that waits in a node, in MB; more is dropped"
    )
    autostart: bool = Field(default=True, description="The nodes configure and activate themselves")


class SegmentationSettings(BaseModel):
    single_plant: bool = Field(
        False, description="Each input is one plant, which may be moved or turned between visits"
    )
    max_plant_height: float = Field(5.0, gt=0, description="Taller plants, in m, are taken for a mistake of units")
    segmenter: str = Field("", description="Folder from `train segmenter`; empty takes the shipped model")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="Where networks run; auto takes a GPU if any")


class TraitSettings(BaseModel):
    estimator: Literal["learned", "geodesic", "polynomial", "template"] = Field(
        "learned", description="How blades are measured: `learned`, `geodesic`, `polynomial` or `template`"
    )
    leaf_model: str = Field("", description="Folder from `adapt`; empty takes the shipped model")


class SkeletonSettings(BaseModel):
    skeleton_method: Literal["axes", "pandey"] = Field(
        "axes", description="How skeletons are extracted: `axes` or `pandey`"
    )


class TrackingSettings(BaseModel):
    matcher: Matcher = Field(
        "transport", description="How leaves and skeleton nodes are matched: `transport`, `graph_ot` or `cosine`"
    )
    max_localisation_error: float = Field(
        0.3, gt=0, description="How far, in m, a visit may lie from the earlier ones and still be aligned with them"
    )


class Settings(
    StudySettings,
    TrackingSettings,
    TraitSettings,
    SkeletonSettings,
    SegmentationSettings,
    NodeSettings,
    MappingSettings,
):
    model_config = ConfigDict(frozen=True, extra="forbid")
