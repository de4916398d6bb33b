from typing import Literal

from pydantic import BaseModel, Field

Matcher = Literal["transport", "graph_ot", "cosine"]


class TrackingSettings(BaseModel):
    skeleton_method: Literal["axes", "pandey"] = Field("axes", description="How skeletons are extracted")
    matcher: Matcher = Field("transport", description="How leaves and skeleton nodes are matched between visits")
    max_localisation_error: float = Field(
        0.3, gt=0, description="How far, in m, a visit may lie from the earlier ones and still be aligned with them"
    )
