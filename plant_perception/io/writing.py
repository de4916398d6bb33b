"""Files that appear whole or not at all."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plant_perception.errors import InputError


class StorageError(InputError):
    """Results can't be written, so there is no use in going on to the next input."""


def remove_scraps(folder: Path) -> None:
    """Delete the scratch files of processes that were killed."""
    for path in folder.glob(".*.*-*.part"):
        try:
            os.kill(int(path.suffixes[-2][1:].partition("-")[0]), 0)  # signal 0 only asks whether it is there
        except ProcessLookupError:
            path.unlink(missing_ok=True)
        except (OSError, ValueError, OverflowError):
            continue


def scratch_path(path: Path) -> Path:
    """Return a hidden path beside `path`, which no other process or thread uses."""
    return path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.part")


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn a failure of the disk into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"{path} can't be written: {error.strerror}. Free some space, close the file, or choose another folder."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is written."""
    scratch = scratch_path(path)
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
