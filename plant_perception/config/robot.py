from typing import Literal

from pydantic import BaseModel, Field


class RobotSettings(BaseModel):
    topics: tuple[str, ...] = Field((), description="PointCloud2 topics to fuse; empty finds the sensors in a bag")
    frame: str = Field("", description="Frame to fuse in; empty takes `map`, or else the root of the tf tree")
    voxel_size: float = Field(0.0, ge=0, le=0.1, description="Edge of the map's voxels in m; 0 follows the sensor")
