"""`plant-perception report`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from plant_perception.cli import console
from plant_perception.cli.options import Folder, LayoutFile, use_layout


def report(
    folder: Folder,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to write it.  [default: DIR/report]")] = None,
    layout: LayoutFile = None,
) -> None:
    """Write an HTML report that works offline."""
    console.load("exports.report")
    from plant_perception.exports.report import write_report
    from plant_perception.study.reader import Study

    use_layout(folder, layout)
    if layout:  # or the tables would keep the old plots
        with Study(folder) as study:
            console.warn(study.export())
    typer.echo(f"Open {write_report(folder, out, console.warn)} in a browser.")
