"""The `plant-perception` command. Each verb imports its libraries when it runs, so that `--help` is quick."""

import os
import sys

import typer

from plant_perception.cli import console, process
from plant_perception.errors import InputError

app = typer.Typer(
    help="Tracked leaf traits from a field robot's point clouds.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.command()(process.process)


@app.callback()
def _verbs() -> None:
    pass


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and our matrices are small
    try:
        app(prog_name="plant-perception")
    except InputError as error:
        console.fail(error)
        sys.exit(1)
