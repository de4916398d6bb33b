from typing import Literal

from pydantic import BaseModel, Field


class StudySettings(BaseModel):
    site: str = Field("field", min_length=1, description="The site of live visits, and of inputs given directly")
    units: Literal["m", "cm", "mm"] = Field("m", description="Unit of length of cloud files")
    up: Literal["z", "y"] = Field("z", description="The axis that points up in cloud files")
    organs: str = Field("", description="Point field that holds the organs; empty segments them")
    second_pass_reach: float = Field(
        0.05, gt=0, le=1, description="How far apart, in m, two passes of one visit may see the same stem base"
    )
