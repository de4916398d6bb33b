"""Arguments and options that several verbs share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from plant_perception.cli import console
from plant_perception.errors import InputError

Folder = Annotated[Path, Argument(metavar="DIR", help="The study.")]
NewFolder = Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")]
LayoutFile = Annotated[
    Path | None, Option(metavar="FILE", help="The trial's plots, as a table or GeoJSON. The study keeps it.")
]
Seed = Annotated[int, Option(min=0)]


def empty_folder(folder: Path) -> Path:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use already; give --out a new or empty folder")
    return folder


def use_layout(folder: Path, layout: Path | None) -> None:
    from plant_perception.study.reader import set_layout

    if layout:
        console.warn(set_layout(folder, layout))
