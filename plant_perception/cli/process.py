"""`plant-perception process`"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from plant_perception.cli import console


def process(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Bags, cloud files or scan lists.")],
    out: Annotated[Path, Option(metavar="DIR", help="The study. Visits that it has already are skipped.")],
    single_plant: Annotated[
        bool | None,
        Option("--single-plant/--no-single-plant", help="Each input is one plant, which may have been moved."),
    ] = None,
    organs: Annotated[str | None, Option(metavar="FIELD", help="Take organs from this point field.")] = None,
    units: Annotated[str | None, Option(metavar="m|cm|mm", help="Unit of cloud files.  [default: m]")] = None,
    up: Annotated[str | None, Option(metavar="z|y", help="Up axis of cloud files.  [default: z]")] = None,
    topics: Annotated[
        list[str] | None, Option(metavar="T...", help="Point cloud, depth image or laser scan topics to fuse.")
    ] = None,
    frame: Annotated[str | None, Option(metavar="F", help="The tf frame to fuse in.")] = None,
    site: Annotated[str | None, Option(metavar="NAME", help="The site of inputs given directly.")] = None,
    layout: Annotated[Path | None, Option(metavar="FILE", help="The trial's plots, as a table or GeoJSON.")] = None,
    redo: Annotated[bool, Option("--redo", help="Measure known visits again; ids and corrections stay.")] = False,
    config: Annotated[Path | None, Option(metavar="YAML", help="Settings, in the form that the nodes take.")] = None,
    bag_out: Annotated[Path | None, Option(metavar="DIR", help="Also write the results as a bag for RViz.")] = None,
    workers: Annotated[int | None, Option(metavar="N", min=1, help="Local processes.  [default: one a core]")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Measure on this Dask cluster.")] = None,
) -> None:
    """Measure and track the leaves in bags and clouds, and write the tables."""
    import plant_perception as api

    settings = api.load_settings(
        config, single_plant=single_plant, organs=organs, units=units and units.lower(), up=up and up.lower(),
        topics=list(filter(None, topics)) if topics else None, frame=frame, site=site,
    )  # fmt: skip
    console.load_pipeline()
    with console.progress("Measuring") as on_progress, ExitStack() as stack:
        on_result = None
        if bag_out:
            from plant_perception.publishing.bag import ResultBag

            on_result = stack.enter_context(ResultBag(bag_out, settings.frame)).write_result
        summary = api.process(
            inputs, out, settings, redo=redo, layout=layout, workers=workers, scheduler=scheduler,
            on_progress=on_progress, on_result=on_result,
        )  # fmt: skip
    console.note(summary.notes)
    console.note(summary.calibrations)
    console.warn(summary.warnings)
    if bag_out and summary.skipped:
        console.warn([f"{bag_out} lacks the visits that were skipped; give --redo and a new --bag-out to have them"])
    for failure in summary.failures:
        console.fail(failure)
    if summary.visits or summary.skipped:
        skipped = f", and skipped {summary.skipped:,}" if summary.skipped else ""
        typer.echo(f"Stored {console.count(len(summary.visits), 'visit')}{skipped}. The tables are in {out}.")
    if summary.failures:
        raise typer.Exit(1)
