"""Getting the phenotyper ready for its first stretch."""

from contextlib import suppress
from datetime import datetime, timezone
from tempfile import TemporaryDirectory

from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.io.messages import header
from plant_perception.model import Cloud, Stretch
from plant_perception.pipeline import Pipeline
from plant_perception.publishing.plants import (
    plants_message,
)
from plant_perception.synthesis.field import Row


def rehearse(settings: Settings) -> None:
    """Take two simulated visits through a scratch study, so that the first real stretch finds everything loaded."""
    stretch = Stretch(Cloud(Row("tobacco", plants=2, detail=0.003, width=0.4, weeds=0).scene(20).points))
    with (
        TemporaryDirectory() as folder,
        suppress(InputError),
        Pipeline(folder, settings.model_copy(update={"organs": ""})) as pipeline,
    ):
        for day in (1, 2):
            pipeline.start_visit("rehearsal", datetime(2000, 1, day, tzinfo=timezone.utc), "", fingerprint="scratch")
            pipeline.add_stretch(stretch)
            plants_message(pipeline.end_visit(), header(0, ""))
