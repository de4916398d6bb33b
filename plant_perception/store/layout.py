"""A trial's layout: which plot, genotype, replicate and treatment stands where."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plant_perception.errors import InputError
from plant_perception.io.outputs import Outputs
from plant_perception.io.tables import Columns, Row, column_name, decode, read_table

LAYOUT_FILE = "layout.geojson"
SIDES: Columns = {
    f"{axis}_{side}": (f"{axis}_{side}_m", f"{axis}{side}", f"{side}_{axis}", f"{axis}{index}")
    for side, index in (("min", 0), ("max", 1))
    for axis in "xy"
}
PLOT: Columns = {"plot": ("plot_id", "plot_no", "plot_number")}
FACTORS: Columns = {"genotype": (), "replicate": ("rep",), "treatment": ()}
BLOCKS = ("block", "replication", "repetition", "trial", "experiment")  # other columns in which plots are counted


@dataclass(frozen=True)
class Plot:
    site: str  # empty for every site
    details: dict[str, str]  # `plot`, and the layout's other columns
    polygons: list[list[np.ndarray]]  # each an outline and its holes, (N, 2) in the site's frame


@dataclass(frozen=True)
class Layout:
    plots: tuple[Plot, ...] = ()

    def of_site(self, site: str) -> dict[int, Plot]:
        return {index: plot for index, plot in enumerate(self.plots) if plot.site in ("", site)}

    def locate(self, site: str, positions: Mapping[int, tuple[float, float]]) -> dict[int, int]:
        """Return the index of the first plot that holds each position, for those that lie in one."""
        ids, points = np.array(list(positions), int), np.array(list(positions.values())).reshape(-1, 2)
        found: dict[int, int] = {}
        for index, plot in self.of_site(site).items():
            for rings in plot.polygons:
                near = np.flatnonzero(((points >= rings[0].min(axis=0)) & (points <= rings[0].max(axis=0))).all(axis=1))
                inside = np.sum([_crossings(points[near], ring) for ring in rings], axis=0) % 2 == 1
                found |= {plant_id: index for plant_id in ids[near[inside]].tolist() if plant_id not in found}
        return found


def plot_key(details: Mapping[str, str]) -> tuple[str, ...]:
    """Return what tells a plot from the others. Its number alone may start again in each replicate or block."""
    return tuple(details.get(name, "") for name in (*PLOT, *FACTORS, *BLOCKS))


def read_layout(path: Path) -> Layout:
    """Read GeoJSON polygons or a table of rectangles, in metres in the site's frame."""
    if path.suffix.lower() in (".geojson", ".json"):
        return Layout(tuple(_from_geojson(path)))
    return Layout(tuple(map(_rectangle, read_table(path, {**PLOT, **SIDES}, FACTORS))))


def study_layout(folder: Path) -> Layout:
    return read_layout(folder / LAYOUT_FILE) if (folder / LAYOUT_FILE).exists() else Layout()


def save_layout(layout: Layout, folder: Path) -> list[str]:
    """Keep the layout beside the study's file, where it can be changed while a node is writing that.

    An earlier one that was edited is set aside, and a warning comes back.
    """
    features = [
        {
            "type": "Feature",
            "properties": plot.details | ({"site": plot.site} if plot.site else {}),
            "geometry": {
                "type": "MultiPolygon",
                "coordinates": [[ring.tolist() for ring in rings] for rings in plot.polygons],
            },
        }
        for plot in layout.plots
    ]
    text, path = json.dumps({"type": "FeatureCollection", "features": features}), folder / LAYOUT_FILE
    with Outputs(folder) as outputs:
        outputs.write_text(path, text, marker=None)
    return outputs.warnings


def _crossings(points: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """Count the edges to the right of each point. A point on a shared border falls into just one plot."""
    (x0, y0), (x1, y1), (x, y) = ring.T, np.roll(ring, -1, axis=0).T, points.T[:, :, None]
    left = ((x1 - x0) * (y - y0) - (x - x0) * (y1 - y0)) * np.sign(y1 - y0) > 0
    return (((y0 > y) != (y1 > y)) & left).sum(axis=1)


def _rectangle(row: Row) -> Plot:
    x0, y0, x1, y1 = map(row.number, SIDES)
    if x0 == x1 or y0 == y1:
        raise InputError(f"{row.where}: plot {row.text('plot')} has no area. Check {', '.join(SIDES)}.")
    details = {name: cell for name, cell in row.cells.items() if name not in (*SIDES, "site")}
    outline = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)])
    return Plot(row.cells.get("site", ""), details | {"plot": row.text("plot")}, [[outline]])


def _from_geojson(path: Path) -> list[Plot]:
    try:
        document = json.loads(decode(path, path.read_bytes()))
        features = [document] if document["type"] == "Feature" else document["features"]
        return [_polygon(feature, f"{path}, feature {number}") for number, feature in enumerate(features, 1)]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: this is not a GeoJSON collection of polygons ({error}). Export it again.") from error


def _polygon(feature: dict[str, Any], where: str) -> Plot:
    aliases = {alias: name for name, others in {**PLOT, **FACTORS}.items() for alias in others}
    properties = {column_name(name): value for name, value in (feature.get("properties") or {}).items()}
    renamed = {alias: name for alias, name in aliases.items() if name not in properties}
    details = {renamed.get(name, name): "" if value is None else str(value) for name, value in properties.items()}
    geometry = feature["geometry"] or {"type": "nothing"}
    if not details.get("plot"):
        raise InputError(f"{where}: it has no property `plot`. Give each polygon its plot's name.")
    if geometry["type"] not in ("Polygon", "MultiPolygon"):
        raise InputError(f"{where}: a plot must be a Polygon or a MultiPolygon, not {geometry['type']}.")
    parts = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
    polygons = [[np.array(ring, float)[:, [0, 1]] for ring in rings] for rings in parts]
    if not all(rings and all(len(ring) >= 3 and np.isfinite(ring).all() for ring in rings) for rings in polygons):
        raise InputError(f"{where}: a polygon needs at least three corners with finite coordinates.")
    return Plot(details.pop("site", ""), details, polygons)
