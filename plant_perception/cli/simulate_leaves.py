"""`plant-perception simulate leaves`"""

import csv
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from plant_perception.cli import console
from plant_perception.cli.options import NewFolder, Seed, empty_folder
from plant_perception.errors import InputError
from plant_perception.io.writing import replacing

BATCH = 32


def leaves(
    out: NewFolder,
    length: Annotated[float, Option(min=0.001, max=5, help="The blade's midrib, in metres.")] = 0.1,
    width: Annotated[float, Option(min=0.0001, max=5, help="The longest arc across it, in metres.")] = 0.04,
    count: Annotated[int, Option(min=1, max=100_000)] = 10,
    points: Annotated[int, Option(min=10, max=1_000_000, help="On each blade.")] = 2000,
    petiole: Annotated[bool, Option("--petiole", help="Give each blade a petiole, labelled as stem.")] = False,
    model: Annotated[str, Option("--model", metavar="MODEL", help="From `adapt`, for leaves like your own.")] = "",
    seed: Seed = 0,
) -> None:
    """Write labelled clouds of single leaves of one size, from a generator that learned from real ones."""
    import numpy as np
    import torch

    from plant_perception.geometry.sheets import scatter, size_of
    from plant_perception.model import STEM
    from plant_perception.synthesis.leaves.generated import generate
    from plant_perception.synthesis.leaves.skeletons import BREADTHS, build
    from plant_perception.synthesis.surfels import Surfels
    from plant_perception.synthesis.truth import write_labelled
    from plant_perception.traits.models import model_folder

    if not BREADTHS[0] <= width / length <= BREADTHS[1]:
        raise InputError(f"--width must be {BREADTHS[0]} to {BREADTHS[1]} times --length; both are in metres")
    folder, out, rng = model_folder(model), empty_folder(out), np.random.default_rng(seed)
    rows: list[list] = []
    with console.progress("Generating") as on_progress:
        while len(rows) < count:
            skeletons = [build(width / length, rng, petiole) for _ in range(min(BATCH, count - len(rows)))]
            for leaf in generate(folder, skeletons, rng, torch.device("cpu")):
                cloud = length * np.vstack([scatter(leaf.sheet, points, rng)[0], leaf.petiole])
                organs, name = np.repeat([1, STEM], [points, len(leaf.petiole)]), f"leaf_{len(rows) + 1}.ply"
                ones = np.ones(len(cloud))
                write_labelled(Path(out, name), Surfels(cloud, 0 * cloud, 0 * ones, organs, ones))
                rows.append([name, *(f"{value:.6g}" for value in size_of(length * leaf.sheet))])
            on_progress(len(rows), count)
    with replacing(out / "leaves.csv") as scratch, scratch.open("w", newline="") as stream:
        csv.writer(stream).writerows([["path", "length_m", "width_m", "area_m2"], *rows])
    typer.echo(f"Wrote {console.count(count, 'leaf', 'leaves')}. Their sizes are in {out / 'leaves.csv'}.")
