"""Which fields of a cloud are its coordinates, in what unit, and whether they can carry a plant."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plant_perception.errors import InputError
from plant_perception.io.point_fields import Fields
from plant_perception.io.units import DEGREES, METRES, axis_of

FLOAT32_REACH = 2.0**15  # m from zero, beyond which float32 has steps of 4 mm and more
SAMPLE = 1000  # points
FEWEST_ROUNDED = 100  # values that all fit float32, which shows that they once were float32
THINNEST = 0.002  # a cloud's breadth over its height; a metre is 0.00001 degrees
IN_DEGREES = "its x and y are degrees of longitude and latitude, which are no lengths"
REPROJECT = "Reproject it to the local UTM zone, as with `pdal translate` or `las2las`."


def find_axes(path: Path, file: Fields, units: str) -> tuple[list[str], Sequence[float]]:
    """Return the fields x, y and z, and the metres in a unit of each. `units` holds where the file states none."""
    found = [(name, axis) for name in file.names if (axis := axis_of(name))]
    found.sort(key=lambda each: (each[1].unit not in ("", *METRES), each[0] != each[1].name))
    names, stated = [], []
    for wanted in "xyz":
        name, axis = next((each for each in found if each[1].name == wanted), ("", None))
        if not axis:
            raise InputError(f"{path}: there is no point field `{wanted}`. Its fields: {', '.join(file.names)}.")
        if axis.unit.startswith(DEGREES):
            raise InputError(f"{path}: {IN_DEGREES}. {REPROJECT}")
        if axis.unit and axis.unit not in METRES:
            raise InputError(f"{path}: `{name}` is in no known unit of length. Write m, cm, mm, in or ft, or none.")
        names.append(name)
        stated.append(METRES.get(axis.unit))
    metres = [own or other for own, other in zip(stated, file.metres or [METRES[units]] * 3, strict=True)]
    if not all(stated) and not file.metres and len(set(metres)) > 1:
        raise InputError(f"{path}: only some of {', '.join(names)} have a unit. Give each its own, or give --units.")
    return names, metres


def check_coordinates(path: Path, columns: Sequence[np.ndarray], metres: Sequence[float]) -> None:
    """Refuse x, y and z that were rounded too coarsely for leaves, or that are degrees."""
    sample = np.array([values[:: len(values) // SAMPLE + 1] for values in columns], float)
    sample = sample[:, np.isfinite(sample).all(axis=0) & sample.any(axis=0)]
    if not sample.size:
        return
    enough, middles = sample.shape[1] >= FEWEST_ROUNDED, np.median(np.abs(sample), axis=1)
    for column, values, middle, unit in zip(columns, sample, middles, metres, strict=True):
        with np.errstate(over="ignore"):
            step, fit = np.spacing(np.float32(middle)) * unit, (values.astype(np.float32) == values).all()
        if middle * unit >= FLOAT32_REACH and fit and (enough or column.dtype.itemsize == 4):
            raise InputError(
                f"{path}: its coordinates were saved as float32, which has steps of {step:.2g} m "
                f"at {middle * unit:,.0f} m from zero, too coarse for leaves. Export it again from its source as LAS "
                "or with doubles, or subtract an offset first. If it is not in metres, give --units."
            )
    x, y, z = np.ptp(sample, axis=1)
    if enough and 0 < min(x, y) <= max(x, y) < THINNEST * z and 1 < middles[:2].max() <= 360:
        raise InputError(f"{path}: {IN_DEGREES}. {REPROJECT}")
