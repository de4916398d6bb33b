"""The `plant-perception` command. Each verb imports its libraries when it runs, so that `--help` is quick."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence

import typer

from plant_perception.cli import (
    adapt,
    console,
    correct,
    demo,
    evaluate,
    export,
    process,
    realism,
    report,
    simulate,
    simulate_leaves,
    train,
)
from plant_perception.errors import InputError

LISTS = ("--topics", "--labels")  # options that take several values

app = typer.Typer(
    help="Tracked leaf traits from a field robot's point clouds.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for verb in (demo.demo, process.process, report.report, export.export, evaluate.evaluate, adapt.adapt):
    app.command()(verb)
simulate.app.command()(simulate_leaves.leaves)
app.add_typer(correct.app, name="correct")
app.add_typer(realism.app, name="realism")
app.add_typer(simulate.app, name="simulate")
app.add_typer(train.app, name="train")


def main(arguments: Sequence[str] | None = None) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and our matrices are small
    try:
        app(list(_one_value_each(sys.argv[1:] if arguments is None else arguments)), prog_name="plant-perception")
    except InputError as error:
        console.fail(error)
        sys.exit(1)
    finally:
        gc.freeze()  # or Python spends half a second on the libraries' objects before it exits


def _one_value_each(arguments: Sequence[str]) -> Iterator[str]:
    """Spell `--topics A B` as `--topics A --topics B`, the only form that Typer knows."""
    option = previous = ""
    for argument in arguments:
        if argument.startswith("-"):
            option = argument
        elif option in LISTS and previous != option:
            yield option
        yield argument
        previous = argument
