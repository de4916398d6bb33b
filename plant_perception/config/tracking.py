from typing import Literal

from pydantic import BaseModel, Field


class TrackingSettings(BaseModel):
    skeleton_method: Literal["pandey"] = Field("pandey", description="How skeletons are extracted")
