"""A picture of a site's tracked leaves."""

import sqlite3
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from plant_perception.io.writing import replacing
from plant_perception.palette import leaf_colours
from plant_perception.store.points import labelled_cloud
from plant_perception.store.visits import select_visits

TILT = np.radians(38)  # by which the view looks down
SOIL_COLOUR = "#e6dccf"
SOIL_REACH = 0.12  # m of soil drawn around the plants
OUTLINE = withStroke(linewidth=2, foreground="w")


def draw_tracked_leaves(connection: sqlite3.Connection, path: Path) -> None:
    """Draw one visit under the other, each leaf in the colour of its id and with that id on it."""
    visits = select_visits(connection)
    clouds = [labelled_cloud(connection, visit) for visit in visits]
    crop = np.vstack([cloud.points[cloud.plant_ids > 0] for cloud in clouds])
    low, high = crop[:, :2].min(axis=0) - [SOIL_REACH, 0], crop[:, :2].max(axis=0) + np.array([SOIL_REACH, 0])
    onto_page = np.array([[1, 0, 0], [0, np.sin(TILT), np.cos(TILT)], [0, -np.cos(TILT), np.sin(TILT)]]).T
    figure = Figure(figsize=(12, 2.3 * len(clouds)), dpi=110, layout="constrained")
    panels = figure.subplots(len(clouds), sharex=True, sharey=True, squeeze=False)[:, 0]
    for axes, visit, cloud in zip(panels, visits, clouds, strict=True):
        page = cloud.points @ onto_page
        soil = (cloud.plant_ids == 0) & ((cloud.points[:, :2] > low) & (cloud.points[:, :2] < high)).all(axis=1)
        axes.plot(*page[soil, :2].T, ",", color=SOIL_COLOUR, zorder=0)
        shown = np.flatnonzero(cloud.plant_ids)
        shown = shown[np.argsort(page[shown, 2])]  # the nearest last
        axes.scatter(*page[shown, :2].T, s=6, c=leaf_colours(cloud.leaf_ids[shown]) / 255, linewidths=0)
        ids = np.column_stack([cloud.plant_ids, cloud.leaf_ids])[shown]
        for pair in np.unique(ids[ids[:, 1] > 0], axis=0):
            x, y, _ = np.median(page[shown[(ids == pair).all(axis=1)]], axis=0)
            axes.text(x, y, str(pair[1]), size=8, ha="center", va="center", path_effects=[OUTLINE])
        axes.text(0, 1, visit.stamp[:10], transform=axes.transAxes, va="top", color="0.3")
        axes.set_aspect("equal")
        axes.set_axis_off()
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", bbox_inches="tight")
