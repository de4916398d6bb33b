"""Cloud files: PLY, PCD, LAS, LAZ and rows of text."""

import hashlib
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from plant_perception.errors import InputError
from plant_perception.io.cloud_colours import colour_fields, colours_of
from plant_perception.io.ply import HEADER_REACH, read_vertices
from plant_perception.io.text_clouds import TextFields
from plant_perception.model import NOT_PLANT, Cloud

if TYPE_CHECKING:
    from plant_perception.config import Settings

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
MOST_POINTS = 500_000_000

Fields = tuple[Sequence[str], Callable[[Sequence[str]], list[np.ndarray]]]  # their names, and a reader of some


def read_cloud(path: str | Path, settings: "Settings") -> Cloud:
    """Return the file's finite points in order, in metres with +Z up.

    They have the file's colours, if any, and their organs if `settings.organs` is set.
    """
    labels = [settings.organs] if settings.organs else []
    points, organs, colours = _read(Path(path), settings.units, settings.up, labels, with_colour=True)
    return Cloud(points, organs[0] if organs else None, colours)


def read_points(
    path: Path, units: str = "m", up: str = "z", labels: Sequence[str] = ()
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the (N, 3) finite points, and those fields as whole numbers, with -1 for a missing value."""
    return _read(path, units, up, labels, with_colour=False)[:2]


def _read(
    path: Path, units: str, up: str, labels: Sequence[str], with_colour: bool
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray | None]:
    with _opened(path) as (names, read):
        needed = [_find(path, name, names) for name in ("x", "y", "z", *labels)]
        channels = [_find(path, name, names) for name in colour_fields(set(map(_plain, names))) if with_colour]
        try:
            x, y, z, *fields = read(needed + channels)
        except InputError:
            if not channels:
                raise
            x, y, z, *fields = read(needed)  # a text file's colours may have empty cells, and its points be sound
    points = np.empty((len(x), 3))
    with np.errstate(invalid="ignore"):
        points[:, 0], points[:, 1], points[:, 2] = (x, y, z) if up == "z" else (x, -z.astype(float), y)
    points *= METRES[units]
    finite = np.isfinite(x) & np.isfinite(y) & np.isfinite(z)
    if not finite.any():
        raise InputError(f"{path}: the cloud has no points with finite coordinates. Export it again, or leave it out.")
    if not finite.all():
        points, fields = points[finite], [values[finite] for values in fields]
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
    with _opened(path) as (names, _):
        return set(map(_plain, names))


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


def _check_count(path: Path, announced: int, held: int = MOST_POINTS) -> None:
    claim = f"{path}: it announces {announced:,} points"
    if announced > MOST_POINTS:
        raise InputError(f"{claim}, more than the limit of {MOST_POINTS:,}. Split it into sites.")
    if announced > held:
        raise InputError(f"{claim}, but is cut off before their end. Copy or export it again.")


def _ply(path: Path) -> Fields:
    announced, vertices = read_vertices(path)
    _check_count(path, announced, len(vertices))
    return vertices.dtype.names or (), lambda names: [vertices[name] for name in names]


def _pcd(path: Path) -> Fields:
    from pypcd4 import PointCloud

    with path.open("rb") as stream:
        is_text = re.search(rb"(?m)^DATA\s+ascii", stream.read(HEADER_REACH))
        stream.seek(0)
        # pypcd4 takes a space at the end of a line for one more column.
        source: Any = io.BytesIO(b"\n".join(map(bytes.strip, stream))) if is_text else stream
        cloud = PointCloud.from_fileobj(source)
    rows = np.atleast_1d(cloud.pc_data)
    _check_count(path, cloud.metadata.points, len(rows))
    return rows.dtype.names or (), lambda names: [rows[name] for name in names]


def _las(path: Path) -> Fields:
    import laspy

    # The parallel decompressor's threads would not survive the fork of a worker.
    with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs) as reader:
        announced = reader.header.point_count
        _check_count(path, announced)
        las = reader.read()
    _check_count(path, announced, len(las.points))
    others = [name for name in las.point_format.dimension_names if name not in ("X", "Y", "Z")]
    return ["x", "y", "z", *others], lambda names: [np.asarray(las[name]) for name in names]


def _text(path: Path) -> Fields:
    fields = TextFields(path)
    return fields.names, fields.read


READERS: dict[str, Callable[[Path], Fields]] = {
    ".ply": _ply,
    ".pcd": _pcd,
    ".las": _las,
    ".laz": _las,
    **dict.fromkeys((".xyz", ".txt", ".csv", ".tsv", ".asc", ".pts"), _text),
}
