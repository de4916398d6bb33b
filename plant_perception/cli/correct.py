"""`plant-perception correct`"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from plant_perception.cli import console
from plant_perception.cli.options import Folder
from plant_perception.errors import InputError

if TYPE_CHECKING:
    from plant_perception.store.corrections import Correction
    from plant_perception.study.corrections import Corrector, Target

app = typer.Typer(
    help="Mend ids. A plant is named by its id, as in 4, and a leaf by both ids, as in 4:2.", no_args_is_help=True
)

WAITING = " [waits for a --redo that finds its plant or leaf again]"

Id = Annotated[str, Argument(help="A plant, as in 4, or a leaf, as in 4:2.")]
Site = Annotated[str | None, Option(metavar="NAME", help="Needed where the study has several sites.")]
FromVisit = Annotated[int, Option(metavar="N", help="The first visit that is wrong.")]


@app.command()
def join(folder: Folder, kept: Id, other: Id, site: Site = None) -> None:
    """Make two plants or leaves one, under the first id."""
    _correct(folder, site, lambda study: study.join(_target(kept), _target(other)))


@app.command()
def split(folder: Folder, target: Id, from_visit: FromVisit, site: Site = None) -> None:
    """Give a plant or leaf a fresh id from one visit on."""
    _correct(folder, site, lambda study: study.split(_target(target), from_visit))


@app.command()
def swap(
    folder: Folder,
    one: Id,
    other: Id,
    from_visit: FromVisit,
    to_visit: Annotated[
        int | None, Option(metavar="N", help="The last visit that is wrong, if not all later ones.")
    ] = None,
    site: Site = None,
) -> None:
    """Let two plants or leaves change ids."""
    _correct(folder, site, lambda study: study.swap(_target(one), _target(other), from_visit, to_visit))


@app.command()
def exclude(
    folder: Folder,
    leaf: Annotated[str, Argument(help="A leaf, as in 4:2.")],
    visit: Annotated[int | None, Option(metavar="N", help="Only on this visit.")] = None,
    site: Site = None,
) -> None:
    """Leave a leaf out of all results."""
    target = _target(leaf)
    if not isinstance(target, tuple):
        raise InputError(f"{leaf} is a plant. Name a leaf by both ids, as in {leaf}:2.")
    _correct(folder, site, lambda study: study.exclude(target, visit))


@app.command()
def remove_visit(
    folder: Folder, visit: Annotated[int, Argument(help="Its number in visits.csv.")], site: Site = None
) -> None:
    """Leave a visit out of all results. Ids stay as they are."""
    _correct(folder, site, lambda study: study.remove_visit(visit))


@app.command()
def undo(folder: Folder, number: Annotated[int | None, Argument(help="By default the last.")] = None) -> None:
    """Take back a correction."""
    _correct(folder, None, lambda study: study.undo(number))


@app.command("list")
def list_all(folder: Folder) -> None:
    """List the corrections."""
    from plant_perception.study.corrections import list_corrections

    typer.echo("\n".join(map(_line, list_corrections(folder))) or "There are no corrections.")


def _correct(folder: Path, site: str | None, action: Callable[["Corrector"], "Correction"]) -> None:
    console.load("study.corrections")
    from plant_perception.study.corrections import Corrector

    with Corrector(folder, site) as study, study.all_or_nothing():
        correction = action(study)
    typer.echo(_line(correction))
    console.warn(study.warnings)


def _line(correction: "Correction") -> str:
    state = " [undone]" if correction.undone else WAITING if correction.waiting else ""
    return f"{correction.number}  {correction.made[:10]}  {correction.site}: {correction.description}{state}"


def _target(text: str) -> "Target":
    match = re.fullmatch(r"(\d{1,9})(?::(\d{1,9}))?", text)
    if not match:
        raise InputError(f"{text!r} is no id. Name a plant as in 4, and a leaf as in 4:2.")
    return (int(match[1]), int(match[2])) if match[2] else int(match[1])
