"""Cloud files: PLY, PCD, LAS, LAZ and rows of text."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from plant_perception.errors import InputError
from plant_perception.io.cloud_colours import colour_fields, colours_of
from plant_perception.io.coordinates import check_coordinates, find_axes
from plant_perception.io.ply import read_ply
from plant_perception.io.point_fields import Fields
from plant_perception.io.text_clouds import read_text
from plant_perception.model import NOT_PLANT, Cloud

if TYPE_CHECKING:
    from plant_perception.config import Settings


def read_cloud(path: str | Path, settings: "Settings") -> Cloud:
    """Return the file's finite points in order, in metres with +Z up.

    What the file states outweighs `settings.units` and `settings.up`, and a scene is stood on its ground.
    The points have the file's colours, if any, and their organs if `settings.organs` is set.
    """
    labels, level = [settings.organs] if settings.organs else [], settings.level and not settings.single_plant
    points, organs, colours = _read(Path(path), settings.units, settings.up, labels, level, with_colour=True)
    return Cloud(points, organs[0] if organs else None, colours)


def read_points(
    path: Path, units: str = "m", up: str = "z", labels: Sequence[str] = (), level: bool = False
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the (N, 3) finite points, and those fields as whole numbers, with -1 for a missing value."""
    return _read(path, units, up, labels, level, with_colour=False)[:2]


def _read(
    path: Path, units: str, up: str, labels: Sequence[str], level: bool, with_colour: bool
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray | None]:
    with _opened(path) as file:
        axes, metres = find_axes(path, file, units)
        needed = axes + [_find(path, name, file.names) for name in labels]
        colours = colour_fields(set(map(_plain, file.names))) if with_colour else ()
        channels = [_find(path, name, file.names) for name in colours]
        try:
            x, y, z, *fields = file.read(needed + channels)
        except InputError:
            if not channels:
                raise
            x, y, z, *fields = file.read(needed)  # a text file's colours may have empty cells, and its points be sound
    check_coordinates(path, (x, y, z), metres)
    points = np.empty((len(x), 3))
    places = ((0, 1), (1, 1), (2, 1)) if up == "z" or file.is_upright else ((0, 1), (2, 1), (1, -1))
    with np.errstate(invalid="ignore"):
        for values, unit, (column, sign) in zip((x, y, z), metres, places, strict=True):
            np.multiply(values, sign * unit, out=points[:, column], dtype=float)
    finite = np.isfinite(x) & np.isfinite(y) & np.isfinite(z)
    if not finite.any():
        raise InputError(f"{path}: the cloud has no points with finite coordinates. Export it again, or leave it out.")
    if not finite.all():
        points, fields = points[finite], [values[finite] for values in fields]
    if level and not file.is_upright:
        from plant_perception.geometry.upright import stood_on_ground

        points = stood_on_ground(points)
    numbers = [_whole_numbers(path, name, values) for name, values in zip(labels, fields, strict=False)]
    return points, numbers, colours_of(fields[len(labels) :])


def fingerprint(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def unknown_format(path: Path) -> InputError:
    return InputError(f"{path}: this is no bag, scan list or cloud file. Clouds end in {', '.join(READERS)}.")


def field_names(path: Path) -> set[str]:
    with _opened(path) as file:
        return set(map(_plain, file.names))


def states_unit(path: Path) -> bool:
    """Tell whether `--units` means nothing to a file. One that can't be read states none."""
    with suppress(InputError), _opened(path) as file:
        return find_axes(path, file, "m") == find_axes(path, file, "mm")
    return False


@contextmanager
def _opened(path: Path) -> Iterator[Fields]:
    if path.suffix.lower() not in READERS:
        raise unknown_format(path)
    try:
        yield READERS[path.suffix.lower()](path)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Check the path.") from error
    except Exception as error:  # each library has its own errors for a broken file
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{path}: the file is cut off or damaged ({reason}). Copy or export it again.") from error


def _plain(name: str) -> str:
    """Return a field's name in lower case, and without the prefix that CloudCompare gives it."""
    return name.casefold().replace(" ", "_").removeprefix("scalar_")


def _find(path: Path, wanted: str, names: Sequence[str]) -> str:
    found = [name for name in names if name == wanted] or [name for name in names if _plain(name) == _plain(wanted)]
    if not found:
        raise InputError(f"{path}: there is no point field `{wanted}`. Name one of its fields: {', '.join(names)}.")
    return found[0]


def _whole_numbers(path: Path, name: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        values = np.where(np.isfinite(values), values, NOT_PLANT)
        if (values != np.round(values)).any():
            raise InputError(f"{path}: the field `{name}` holds fractions, so it can't be labels. Name another.")
    return values.astype(np.int64)


def _pcd(path: Path) -> Fields:
    from plant_perception.io.pcd import read_pcd  # its library is slow to load, as is the next one's

    return read_pcd(path)


def _las(path: Path) -> Fields:
    from plant_perception.io.las import read_las

    return read_las(path)


READERS: dict[str, Callable[[Path], Fields]] = {
    ".ply": read_ply,
    ".pcd": _pcd,
    ".las": _las,
    ".laz": _las,
    **dict.fromkeys((".xyz", ".txt", ".csv", ".tsv", ".asc", ".pts"), read_text),
}
