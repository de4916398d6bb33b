"""`plant-perception export`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from plant_perception.cli import console
from plant_perception.cli.options import Folder, LayoutFile, use_layout


def export(
    folder: Folder,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to write.  [default: the study]")] = None,
    layout: LayoutFile = None,
    brapi: Annotated[bool, Option("--brapi", help="Also write BrAPI v2 observations.")] = False,
    graphml: Annotated[bool, Option("--graphml", help="Also write each skeleton as GraphML.")] = False,
    mtg: Annotated[bool, Option("--mtg", help="Also write each skeleton as an MTG, for OpenAlea.")] = False,
) -> None:
    """Write the tables and labelled clouds, also while a node is writing the study."""
    console.load("study.reader")
    from plant_perception.study.reader import Study

    use_layout(folder, layout)
    with Study(folder) as study:
        console.warn(study.export(out))
        if brapi:
            console.warn(study.export_brapi((out or folder) / "brapi"))
        if graphml:
            console.warn(study.export_skeletons((out or folder) / "skeletons", "graphml"))
        if mtg:
            console.warn(study.export_skeletons((out or folder) / "skeletons", "mtg"))
    typer.echo(f"Wrote {console.count(len(study.visits) - len(study.damage), 'visit')} to {out or folder}.")
    study.require_whole()
