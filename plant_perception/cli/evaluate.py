"""`plant-perception evaluate`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from plant_perception.cli import console
from plant_perception.cli.options import Folder

SCORES_MARKER, PLOT_MARKER = b'{\n "', b"Matplotlib"  # by which the files of version 0.1.0 are known


def evaluate(
    folder: Folder,
    labels: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="Labelled clouds, or a scan list of them.")
    ] = None,
    measurements: Annotated[Path | None, Option(metavar="FILE", help="A table of ruler measurements.")] = None,
    organs: Annotated[str, Option(metavar="FIELD", help="The labelled clouds' field of organs.")] = "organ",
    units: Annotated[str, Option(metavar="m|cm|mm", help="Unit of the labelled clouds.")] = "m",
    up: Annotated[str, Option(metavar="z|y", help="Up axis of the labelled clouds.")] = "z",
    align: Annotated[bool, Option("--align", help="Lay the truth onto each map first.")] = False,
) -> None:
    """Score a study against your labels or measurements; with neither, against its own second passes."""
    import plant_perception as api
    from plant_perception.evaluation.measurements import draw
    from plant_perception.io.outputs import Outputs

    form = api.load_settings(units=units.lower(), up=up.lower())
    out, scores = folder / "evaluation", dict[str, dict[str, dict[str, Any]]]()
    if labels:
        found = api.evaluate_labels(folder, labels, organs=organs, units=form.units, up=form.up, align=align)
        for name, value in found.items():
            kind, _, score = name.partition("_")
            scores.setdefault("labels", {}).setdefault(kind, {})[score] = value
    if measurements:
        accuracies = api.evaluate_measurements(folder, measurements, align=align)
        scores["measurements"] = {
            trait: {"n": len(one.measured), "missed": one.missed, "bias": one.bias, "rmse": one.rmse, "r2": one.r2}
            for trait, one in accuracies.items()
        }
    if not scores:
        scores["repeatability"] = {trait: asdict(one) for trait, one in api.evaluate_repeatability(folder).items()}
    for title, rows in scores.items():
        _print_table(title, rows)
    with Outputs(out) as outputs:
        for title, rows in scores.items():
            outputs.write_text(out / f"{title}.json", json.dumps(rows, indent=1), SCORES_MARKER)
        if measurements:
            with outputs.write(out / "measurements.png", PLOT_MARKER) as scratch:
                draw(accuracies, scratch)
    console.warn(outputs.warnings)
    typer.echo(f"The scores{' and plots' if measurements else ''} are in {out}.")


def _print_table(title: str, rows: dict[str, dict[str, Any]]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    typer.echo(f"{title:14}" + "".join(f"{column:>12}" for column in columns))
    for name, row in rows.items():
        cells = [row.get(column) for column in columns]
        texts = ["" if cell is None else str(cell) if isinstance(cell, int) else f"{cell:.3g}" for cell in cells]
        typer.echo(f"{name:14}" + "".join(f"{text:>12}" for text in texts))
    typer.echo()
