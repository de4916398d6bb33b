from typing import Literal

from pydantic import BaseModel, Field


class SegmentationSettings(BaseModel):
    single_plant: bool = Field(
        False, description="Each input is one plant, which may be moved or turned between visits"
    )
    max_plant_height: float = Field(5.0, gt=0, description="Taller plants, in m, are taken for a mistake of units")
    segmenter: str = Field("", description="Folder from `train segmenter`; empty takes the shipped model")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="Where networks run; auto takes a GPU if any")
