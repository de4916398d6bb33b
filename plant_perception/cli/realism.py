"""`plant-perception realism`"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from plant_perception.cli import console
from plant_perception.cli.options import Seed
from plant_perception.errors import InputError

if TYPE_CHECKING:
    from plant_perception.model import Skeleton
    from plant_perception.realism.validation import Validation
    from plant_perception.realism.votes import Votes

app = typer.Typer(
    help="Describe architecture, and score how real it looks.", no_args_is_help=True, rich_markup_mode=None
)

PLANTS = "A study, a cloud of one plant, a .tree file, a folder of such files, or simulated:SPECIES[:COUNT[:DAYS]]."
SHOWN = 10  # features that are named on the screen

Inputs = Annotated[list[str], Argument(metavar="PLANTS...", help=PLANTS)]
Survey = Annotated[Path, Argument(metavar="SURVEY", help="The folder that `survey` wrote.")]
VoteFiles = Annotated[list[Path], Argument(metavar="VOTES...", help="Tables of votes, or folders of them.")]
Table = Annotated[Path, Option(metavar="CSV", help="The table to write.")]
Organs = Annotated[str | None, Option(metavar="FIELD", help="Take the clouds' organs from this field.")]
Units = Annotated[str | None, Option(metavar="m|cm|mm", help="Of the clouds.  [default: m]")]
Up = Annotated[str | None, Option(metavar="z|y", help="Up axis of the clouds.  [default: z]")]


@app.command()
def features(inputs: Inputs, out: Table, organs: Organs = None, units: Units = None, up: Up = None) -> None:
    """Write a table of architecture traits, with each plant's plausibility."""
    from plant_perception.realism.features import feature_names, features_of
    from plant_perception.realism.plausibility import plausibility_of

    plants = _skeletons(inputs, organs, units, up)
    rows = ((name, plausibility_of(one), *features_of(one).tolist()) for name, one in plants.items())
    _write(out, ("plant", "plausibility", *feature_names()), rows)
    typer.echo(f"Wrote {len(feature_names())} features of {console.count(len(plants), 'plant')} to {out}.")


@app.command()
def compare(
    first: Annotated[str, Argument(help=PLANTS)],
    second: Annotated[str, Argument(help="Likewise.")],
    out: Annotated[Path | None, Option(metavar="CSV", help="Also write the comparison of every feature.")] = None,
    shape: Annotated[bool, Option("--shape", help="Scale all plants to one size first.")] = False,
    organs: Organs = None,
    units: Units = None,
    up: Up = None,
) -> None:
    """Name the features in which two sets of plants differ most."""
    import numpy as np

    from plant_perception.realism.comparison import differences, leading
    from plant_perception.realism.features import features_of, shape_features

    sets = [_skeletons([source], organs, units, up).values() for source in (first, second)]
    rows = differences(*(np.array([*map(shape_features if shape else features_of, plants)]) for plants in sets))
    typer.echo(
        f"{f'Medians of {len(sets[0])} and {len(sets[1])} plants':40} {'first':>10} {'second':>10}  effect  q-value"
    )
    for row in leading(rows)[:SHOWN]:
        typer.echo("{:40} {:10.3g} {:10.3g} {:+7.2f} {:8.2g}".format(*astuple(row)))
    if out:
        _write(out, ("feature", "first_median", "second_median", "effect", "q_value"), map(astuple, rows))


@app.command()
def survey(
    inputs: Inputs,
    out: Annotated[Path, Option(metavar="SURVEY", help="A new folder.")],
    pairs: Annotated[int, Option(min=1, max=10_000, help="Shown to each voter.")] = 100,
    pixels: Annotated[int, Option(min=32, max=1024)] = 512,
    organs: Organs = None,
    units: Units = None,
    up: Up = None,
    seed: Seed = 0,
) -> None:
    """Render each plant from five sides, and write a page on which people vote between pairs."""
    from plant_perception.realism.survey import write_survey

    plants = _skeletons(inputs, organs, units, up)
    with console.progress("Rendering") as on_progress:
        page = write_survey(out, plants, pairs, pixels, seed, on_progress)
    typer.echo(f"Rendered {console.count(len(plants), 'plant')}. Open {page}, or send the folder to your voters.")


@app.command()
def scale(folder: Survey, files: VoteFiles, out: Table) -> None:
    """Turn votes into JOD scores with 95% intervals."""
    from plant_perception.realism import votes as voting

    votes = _votes(folder, files)[1]
    columns = [column.tolist() for column in astuple(voting.scale(votes))]
    _write(out, ("plant", "jod", "jod_low", "jod_high", "votes"), zip(votes.names, *columns, strict=True))
    typer.echo(f"Scaled {console.count(len(votes.choices), 'vote')} and wrote {out}.")


@app.command()
def importances(
    folder: Survey,
    files: VoteFiles,
    out: Annotated[Path | None, Option(metavar="CSV", help="Also write the share of every statistic.")] = None,
    trees: Annotated[int, Option(min=1, help="In each forest.")] = 200,
    splits: Annotated[int, Option(min=1, help="Of the plants, 80:20.")] = 8,
    seed: Seed = 0,
) -> None:
    """Rank the features by how much they decide the votes."""
    import numpy as np

    from plant_perception.realism import votes as voting
    from plant_perception.realism.features import feature_names, features_of
    from plant_perception.realism.importances import by_family, forest_importances

    plants, votes = _votes(folder, files)
    table, jod = np.array([*map(features_of, plants)]), voting.scale(votes, resamples=0).jod
    with console.progress("Growing forests") as on_progress:
        shares, validation = forest_importances(table, jod, trees, splits, seed, on_progress)
    for name, share in by_family(shares)[:SHOWN]:
        typer.echo(f"{name:40} {share:6.1%}")
    _show(validation)
    if out:
        rows = zip(feature_names(), shares.tolist(), strict=True)
        _write(out, ("feature", "importance"), sorted(rows, key=lambda row: -row[1]))


@app.command()
def train(
    folder: Survey,
    files: VoteFiles,
    out: Annotated[Path, Option(metavar="MODEL", help="The file to write.")],
    images: Annotated[bool, Option("--images", help="Train the image network, not the feature network.")] = False,
    splits: Annotated[int | None, Option(min=1, help="Of the plants, 80:20.  [default: 8; 1 with --images]")] = None,
    pixels: Annotated[int, Option(min=32, max=512, help="With --images.")] = 64,
    steps: Annotated[int, Option(min=1, help="In each of the image network's stages.")] = 150,
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="With --images.")] = "auto",
    seed: Seed = 0,
) -> None:
    """Cross-validate a network that predicts your voters' scores, then train it on all plants."""
    import numpy as np

    from plant_perception.config.files import load_settings
    from plant_perception.networks.device import choose_device
    from plant_perception.realism import votes as voting
    from plant_perception.realism.feature_network import FeatureNetwork, train_feature_network
    from plant_perception.realism.features import features_of
    from plant_perception.realism.image_network import ImageNetwork, Recipe, album_of, train_image_network
    from plant_perception.realism.models import load_predictor, save_predictor
    from plant_perception.realism.validation import cross_validate

    if out.exists():
        load_predictor(out)  # only a model may be written over
    hardware, recipe = choose_device(load_settings(device=device.lower()).device), Recipe(pixels, steps, seed=seed)
    plants, votes = _votes(folder, files)
    table, jod = np.array([*map(features_of, plants)]), voting.scale(votes, resamples=0).jod
    album = album_of(plants, recipe) if images else None

    def learn(known: np.ndarray) -> FeatureNetwork | ImageNetwork:
        if album is None:
            return train_feature_network(table[known], jod[known], seed=seed)
        with console.progress(f"Learning from {len(known)} plants") as on_progress:
            return train_image_network(album, jod, votes.outcomes, known, recipe, hardware, on_progress)

    def predict(known: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        return learn(known).score([plants[index] for index in unseen])

    _show(cross_validate(predict, jod, splits or (1 if images else 8), seed))
    save_predictor(out, learn(np.flatnonzero(np.isfinite(jod))))
    typer.echo(f"Wrote {out}. Use it with `realism predict`.")


@app.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="The file that `train` wrote.")],
    inputs: Inputs,
    out: Table,
    organs: Organs = None,
    units: Units = None,
    up: Up = None,
) -> None:
    """Score plants as the voters of your survey would."""
    from plant_perception.realism.models import load_predictor

    network, plants = load_predictor(model), _skeletons(inputs, organs, units, up)
    _write(out, ("plant", "jod"), zip(plants, network.score(list(plants.values())).tolist(), strict=True))
    typer.echo(f"Scored {console.count(len(plants), 'plant')} and wrote {out}.")


def _skeletons(inputs: Sequence[str], organs: str | None, units: str | None, up: str | None) -> "dict[str, Skeleton]":
    from plant_perception.cli.skeleton_sources import read_skeletons
    from plant_perception.config.files import load_settings

    return read_skeletons(inputs, load_settings(organs=organs, units=units and units.lower(), up=up and up.lower()))


def _votes(folder: Path, files: Sequence[Path]) -> "tuple[list[Skeleton], Votes]":
    from plant_perception.realism.survey import read_survey
    from plant_perception.realism.votes import read_votes, without_one_sided

    plants = read_survey(folder)
    votes, dropped = without_one_sided(read_votes(files, list(plants)))
    console.warn([f"left out the voter {name!r}, who always chose the same side" for name in dropped])
    return list(plants.values()), votes


def _show(validation: "Validation") -> None:
    typer.echo("On unseen plants  Pearson  Spearman  RMSE (JOD)")
    for name, agreement in validation.items():
        typer.echo("{:16} {:8.3f} {:9.3f} {:11.2f}".format(name, *astuple(agreement)))


def _write(path: Path, columns: Sequence[str], rows: Iterable[tuple]) -> None:
    """Write a table, over an earlier one of its kind but over nothing else, such as votes."""
    from plant_perception.io.csv_cells import row_writer
    from plant_perception.io.writing import replacing

    header, line = ",".join(columns) + "\n", row_writer(columns)
    with replacing(path) as scratch:
        if path.is_file() and path.stat().st_size and not path.read_bytes().startswith(header.encode()):
            raise InputError(f"{path} holds something else, which would be lost. Give --out another name.")
        known = (tuple(None if isinstance(x, float) and not math.isfinite(x) else x for x in row) for row in rows)
        scratch.write_bytes((header + "".join(line(row) + "\n" for row in known)).encode())
