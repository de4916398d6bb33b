"""`plant-perception adapt`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from plant_perception.cli import console

if TYPE_CHECKING:
    from plant_perception.traits import LeafCloud

WELL_SEEN = 0.85  # completeness; a generator that learned from hidden leaves would take them for whole
POINTS_KEPT = 2500  # of a leaf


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

    settings, leaves = load_settings(config, **{"device": device.lower()} if device else {}), leaves_of(study)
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


def leaves_of(study: Path) -> "list[LeafCloud]":
    """Return a study's newest leaves that are well seen. It may be read while a node writes it."""
    from plant_perception import Study, traits
    from plant_perception.learning.adapting import MOST_LEAVES

    leaves: list[traits.LeafCloud] = []
    with Study(study) as opened:
        for plant, points, organs in opened.plant_clouds():
            clouds = traits.leaves_of(points, organs, [leaf.placement.attachment for leaf in plant.leaves])
            leaves += [
                traits.LeafCloud(cloud.thinned(POINTS_KEPT).astype("f4"), cloud.attachment, cloud.stem)
                for cloud, leaf in zip(clouds, plant.leaves, strict=True)
                if not leaf.blade.flags and (leaf.blade.completeness or 1) >= WELL_SEEN
            ]
            if len(leaves) >= MOST_LEAVES:
                break
    return leaves
