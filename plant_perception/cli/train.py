"""`plant-perception train`"""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from plant_perception.cli import console
from plant_perception.cli.options import Seed
from plant_perception.errors import InputError

app = typer.Typer(help="Fit a model to your own labelled plants.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def segmenter(
    clouds: Annotated[list[Path], Argument(metavar="CLOUD...", help="Cloud files of one labelled plant each.")],
    out: Annotated[Path, Option(metavar="MODEL", help="A folder. Run the same command again to resume.")],
    organs: Annotated[
        str, Option(metavar="FIELD", help="The labels: negative is not plant, 0 is stem, each positive number a leaf.")
    ] = "organ",
    up: Annotated[str, Option(metavar="z|y", help="Up axis of the clouds.")] = "z",
    steps: Annotated[int, Option(min=1, help="For the organ network; the plant network takes half as many.")] = 600,
    start: Annotated[Path | None, Option(metavar="MODEL", help="Begin from this, not the shipped model.")] = None,
    device: Annotated[str, Option(metavar="auto|cpu|cuda")] = "auto",
    seed: Seed = 0,
) -> None:
    """Fine-tune the segmenter on labelled plants, mixed with simulated ones so that it forgets no other crop."""
    from plant_perception.config.files import load_settings
    from plant_perception.io.clouds import read_cloud
    from plant_perception.learning.segmenter.nursery import FEWEST_POINTS, LabelledPlant
    from plant_perception.learning.segmenter.training import Recipe, train
    from plant_perception.networks.device import choose_device
    from plant_perception.segmentation.models import SHIPPED

    settings, plants = load_settings(None, organs=organs, up=up.lower(), device=device.lower()), []
    for path in clouds:
        cloud = read_cloud(path, settings)
        if cloud.organs is None or (cloud.organs >= 0).sum() < FEWEST_POINTS:
            raise InputError(
                f"{path}: `{organs}` marks fewer than {FEWEST_POINTS} points as plant; leave this file out"
            )
        plants.append(LabelledPlant(cloud.points, cloud.organs))
    hardware, workers = choose_device(settings.device), min((os.cpu_count() or 1) // 2, 8)
    points = 60_000 if hardware.type == "cuda" else 10_000
    for recipe in (
        Recipe("organs", steps, batch_points=points, seed=seed),
        Recipe("plants", (steps + 1) // 2, batch_points=points, seed=seed),
    ):
        with console.progress(f"Learning {recipe.task} on the {hardware.type.upper()}") as on_progress:
            train(
                plants, recipe, out, start=start or SHIPPED, device=hardware, workers=workers, on_progress=on_progress
            )
    typer.echo(
        f"Trained on {console.count(len(plants), 'plant')}. Use it with `segmenter: {out}` in your --config file."
    )
