from typing import Literal

from pydantic import BaseModel, Field


class TraitSettings(BaseModel):
    estimator: Literal["geodesic"] = Field("geodesic", description="How blades are measured")
