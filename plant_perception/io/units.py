"""The units of length that headings and comments state."""

import re
from typing import NamedTuple

SPELLINGS = {
    1.0: "m meter meters metre metres",
    0.1: "dm",
    0.01: "cm centimeter centimeters centimetre centimetres",
    0.001: "mm millimeter millimeters millimetre millimetres",
    1e-6: "um \N{GREEK SMALL LETTER MU}m micron microns",
    1000.0: "km",
    0.0254: "in inch inches",
    0.3048: "ft foot feet",
    1200 / 3937: "ftus usft",
}
METRES = {name: metres for metres, names in SPELLINGS.items() for name in names.split()}
DEGREES = "deg"
AXES = {"x": "x", "y": "y", "z": "z", "easting": "x", "northing": "y", "elevation": "z"}
GEOGRAPHIC = {"lon": "x", "long": "x", "longitude": "x", "lat": "y", "latitude": "y"}


class Axis(NamedTuple):
    name: str  # x, y or z
    unit: str  # as it was written, and not always one of METRES; empty if none was


def axis_of(heading: str) -> Axis | None:
    """Read headings such as `X`, `//X`, `x_cm`, `Xcm`, `Z [mm]`, `y in mm`, R's `X..m.` and `Easting`."""
    first, *rest = re.findall(r"^[xyz](?=[cm]m$)|[^\W_]+", heading.casefold().removeprefix("scalar_")) or [""]
    unit = "".join(rest[1:] if len(rest) > 1 and rest[0] == "in" else rest)
    if first in GEOGRAPHIC and (not unit or unit.startswith(DEGREES)):
        return Axis(GEOGRAPHIC[first], DEGREES)
    is_unit = not unit or unit in METRES or re.fullmatch(r"\W*\w+\s*[\[(].*[\])]", heading)  # unlike in `x_normal`
    return Axis(AXES[first], unit) if first in AXES and is_unit else None


def unit_in_comments(text: str) -> str:
    """Return the unit of a remark such as `units: mm` or `coordinates in cm`, or nothing."""
    found = re.findall(
        r"\b(?:units?(?: are| is)?(?: in)?|coordinates(?: are)? in)[ \t:=,;\"\[(]+(\w+)", text.casefold()
    )
    return next((unit for unit in found if unit in METRES), "")
