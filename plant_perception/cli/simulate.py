"""`plant-perception simulate`"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated

import typer
from typer import Option

from plant_perception.cli import console
from plant_perception.cli.options import NewFolder, Seed, empty_folder
from plant_perception.errors import InputError

app = typer.Typer(help="Make plants, fields and leaves with exact truth.", no_args_is_help=True, rich_markup_mode=None)

OLDEST = 200  # days
Species = Annotated[str, Option(metavar="NAME", help="maize, sorghum, wheat, tomato, tobacco, sugar_beet or leafless.")]
Days = Annotated[str, Option(metavar="D,D...", help="The ages of the visits; all species are grown by day 65.")]
Plants = Annotated[int, Option(min=1, max=500)]
Generated = Annotated[bool, Option("--generated-leaves", help="Take the blades from the leaf generator.")]


@app.command()
def plants(
    out: NewFolder,
    species: Species = "tomato",
    days: Days = "10,14,18",
    plants: Plants = 3,
    scanner: Annotated[str, Option(metavar="NAME", help="laser, depth_camera, lidar, phone or exact.")] = "laser",
    pot: Annotated[bool, Option("--pot", help="Stand each plant in a pot.")] = False,
    generated_leaves: Generated = False,
    seed: Seed = 0,
) -> None:
    """Write labelled clouds of single growing plants."""
    from plant_perception.synthesis.field import Row
    from plant_perception.synthesis.season import SCANNERS, scan_plants
    from plant_perception.synthesis.species import SPECIES

    row = Row(_one_of(SPECIES, species, "--species"), plants, seed=seed, generated_leaves=generated_leaves)
    scanner, ages = _one_of(SCANNERS, scanner, "--scanner"), _ages(days)
    with console.progress("Scanning") as on_progress:
        scans = scan_plants(empty_folder(out), row, ages, scanner, potted=pot, on_progress=on_progress)
    typer.echo(f"Wrote the clouds and their truth. Next: plant-perception process {scans} --single-plant --out STUDY")


@app.command()
def field(
    out: NewFolder,
    species: Species = "tobacco",
    days: Days = "20,23,26",
    plants: Plants = 6,
    gap: Annotated[float, Option(min=0.02, max=2, help="Metres between plants.")] = 0.3,
    sensor: Annotated[str, Option(metavar="NAME", help="depth_camera, lidar or line_scanner.")] = "depth_camera",
    faults: Annotated[str, Option(metavar="NAME", help="The robot's errors: none, ordinary or random.")] = "none",
    wind: Annotated[
        float, Option(min=0, max=5, help="1 is a breeze that moves a plant's top by 1.5% of its height.")
    ] = 0,
    second_pass: Annotated[bool, Option("--second-pass", help="Turn at the row's end and drive back.")] = False,
    native: Annotated[
        bool, Option("--native", help="Record depth and colour images, or LaserScan, in place of clouds.")
    ] = False,
    generated_leaves: Generated = False,
    seed: Seed = 0,
) -> None:
    """Record bags of a robot that drives along a growing row, in soil with weeds."""
    import numpy as np

    from plant_perception.synthesis.drive import ROBOTS
    from plant_perception.synthesis.faults import ORDINARY, PERFECT, in_wind, random_faults
    from plant_perception.synthesis.field import Row
    from plant_perception.synthesis.season import drive_row
    from plant_perception.synthesis.species import SPECIES

    robot, ages = ROBOTS[_one_of(ROBOTS, sensor, "--sensor")], _ages(days)
    species = _one_of(SPECIES, species, "--species")
    row = Row(species, plants, gap, seed, robot.detail, robot.swath, generated_leaves=generated_leaves)
    kinds = {"none": PERFECT, "ordinary": ORDINARY, "random": random_faults(np.random.default_rng(seed))}
    errors = kinds[_one_of(kinds, faults, "--faults")]
    errors = replace(in_wind(errors, wind) if wind else errors, second_pass=second_pass)
    with console.progress("Driving") as on_progress:
        scans = drive_row(empty_folder(out), row, ages, robot, faults=errors, native=native, on_progress=on_progress)
    typer.echo(f"Wrote the bags and their truth. Next: plant-perception process {scans} --out STUDY")


def _one_of(names: Iterable[str], name: str, option: str) -> str:
    if (spelled := name.lower().replace("-", "_").replace(" ", "_")) not in names:
        raise InputError(f"{option} can't be `{name}`; choose from {', '.join(names)}")
    return spelled


def _ages(days: str) -> list[float]:
    try:
        ages = sorted({float(day) for day in days.split(",")})
    except ValueError:
        ages = []
    if not ages or not all(0 <= age <= OLDEST for age in ages):
        raise InputError(
            f"--days can't be `{days}`; give ages from 0 to {OLDEST} with commas between, such as 10,14,18"
        )
    return ages
