"""What the verbs say, and their progress bar. Results go to stdout, and all else to stderr."""

import gc
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module

import typer

MOST_LINES = 20  # of notes or warnings
LOG_INTERVAL = 30.0  # s between lines of progress where there is no terminal


def fail(error: Exception) -> None:
    typer.echo(typer.style("error: ", fg="red", bold=True) + str(error), err=True)


def warn(warnings: Sequence[str]) -> None:
    _list(typer.style("warning: ", fg="yellow"), warnings)


def note(notes: Sequence[str]) -> None:
    _list("", notes)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def load_pipeline() -> None:
    """Import the stages, and have the first process that compiles any of them say so."""
    gc.disable()
    announce_compiling()
    load("pipeline")


def load(module: str) -> None:
    """Import one of our modules at a verb's start."""
    gc.disable()  # searching the libraries' objects for garbage would take a quarter of the start-up
    import_module(f"plant_perception.{module}")
    gc.freeze()
    gc.enable()


@cache
def announce_compiling() -> None:
    from multiprocessing import Lock

    from numba.core import event

    unsaid = Lock()

    class Announcer(event.Listener):
        def on_start(self, _: event.Event) -> None:
            if unsaid.acquire(block=False):
                typer.echo("Compiling for this machine. It takes a minute or two, on the first run only.", err=True)

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Announcer())


@contextmanager
def progress(description: str) -> Iterator[Callable[[float, float], None]]:
    """Yield a function of the work done and the total. It has no thread of its own, so workers may be forked."""
    if not sys.stderr.isatty():
        yield _logger(description)
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), auto_refresh=False, transient=True) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)


def _logger(description: str) -> Callable[[float, float], None]:
    last = time.monotonic()

    def log(done: float, total: float) -> None:
        nonlocal last
        if time.monotonic() - last > LOG_INTERVAL:
            last = time.monotonic()
            typer.echo(f"{description}: {done / total:.0%}", err=True)

    return log


def _list(prefix: str, lines: Sequence[str]) -> None:
    for line in lines[:MOST_LINES]:
        typer.echo(prefix + line, err=True)
    if len(lines) > MOST_LINES:
        typer.echo(f"{prefix}and {len(lines) - MOST_LINES} more", err=True)
