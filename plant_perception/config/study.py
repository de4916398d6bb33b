from typing import Literal

from pydantic import BaseModel, Field


class StudySettings(BaseModel):
    units: Literal["m", "cm", "mm"] = Field("m", description="Unit of length of cloud files")
    up: Literal["z", "y"] = Field("z", description="The axis that points up in cloud files")
    organs: str = Field("", description="Point field that holds the organs; empty segments them")
