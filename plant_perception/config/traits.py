from typing import Literal

from pydantic import BaseModel, Field


class TraitSettings(BaseModel):
    estimator: Literal["learned", "geodesic", "polynomial", "template"] = Field(
        "learned", description="How blades are measured; only `learned` allows for hidden parts"
    )
    leaf_model: str = Field("", description="Folder from `adapt`; empty takes the shipped model")
