"""`plant-perception adapt`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from plant_perception.cli import console


def adapt(
    study: Annotated[Path, Argument(metavar="STUDY", help="A folder that `process` or the nodes wrote.")],
    out: Annotated[Path, Option(metavar="MODEL", help="A folder. Run the same command again to resume.")],
    minutes: Annotated[float, Option(min=0.01, max=24 * 60, help="The time to take.")] = 10,
    device: Annotated[str | None, Option(metavar="auto|cpu|cuda", help="By default a GPU, if there is one.")] = None,
    config: Annotated[
        Path | None, Option(metavar="YAML", help="Names the estimator and the model to begin from.")
    ] = None,
) -> None:
    """Fit the leaf generator to a study's own leaves, and the trait estimator to what it generates."""
    from plant_perception.config.files import load_settings
    from plant_perception.learning import adapting
    from plant_perception.study.well_seen import well_seen_leaves

    settings = load_settings(config, device=device and device.lower())
    leaves = well_seen_leaves(study, adapting.MOST_LEAVES)
    with console.progress("Adapting") as on_progress:
        result = adapting.adapt(
            leaves,
            out,
            seconds=60 * minutes,
            start=settings.leaf_model,
            device=settings.device,
            estimator=settings.estimator,
            on_progress=lambda stage, share: on_progress(share, 1),
        )
    typer.echo(f"Learned from {console.count(result.leaf_count, 'leaf', 'leaves')} on the {result.device.upper()}.")
    typer.echo(
        f"Error on generated leaves kept apart: {result.error_before:.2%} before, {result.error_after:.2%} after."
    )
    if result.improved:
        typer.echo(f"Use it with `leaf_model: {out}` in your --config file, and --redo to measure the study again.")
    else:
        typer.echo(
            f"Kept the old estimator, which is better on these or on other shapes. The new generator is in {out}."
        )
