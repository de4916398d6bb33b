"""What RViz draws: skeletons, trait labels, and lines from where each leaf's tip was on the visit before."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from plant_perception.io.messages import header, message, point, points
from plant_perception.model import Sighting
from plant_perception.palette import leaf_colours
from plant_perception.publishing.plants import node_leaf_ids
from plant_perception.study.results import Result

MARKER = "visualization_msgs/Marker"
LINE_LIST, TEXT_VIEW_FACING, DELETE, DELETEALL = 5, 9, 2, 3
LEAVES_PER_PLANT = 1000  # marker ids that are set aside for one plant's labels
WHITE = (255, 255, 255)


class Markers:
    """Remembers what is on show, so that nothing stale stays there."""

    def __init__(self) -> None:
        self._visit = ""
        self._shown: dict[int, set[tuple[str, int]]] = {}  # by plant_id

    def update(self, result: Result, frame: str) -> Any:
        where, changes = header(0, frame), []  # stamp 0 takes the viewer's latest pose
        if result.final or result.visit.key != self._visit:
            self._visit, self._shown = result.visit.key, {}
            changes.append(message(MARKER, header=where, action=DELETEALL))
        for sighting in result.sightings:
            plant_id = sighting.identity.plant.id
            drawn = [message(MARKER, header=where, **form) for form in _draw(sighting, result.previous.get(plant_id))]
            names = {(marker.ns, marker.id) for marker in drawn}
            stale = sorted(self._shown.get(plant_id, set()) - names)
            changes += [message(MARKER, header=where, ns=ns, id=number, action=DELETE) for ns, number in stale] + drawn
            self._shown[plant_id] = names
        return message("visualization_msgs/MarkerArray", markers=changes)


def _draw(sighting: Sighting, previous: Sighting | None) -> Iterator[dict[str, Any]]:
    plant, plant_id = sighting.plant, sighting.identity.plant.id
    nodes, size = plant.skeleton.nodes, max(float(np.ptp(plant.skeleton.nodes, axis=0).max()), 0.02)
    if len(nodes) > 1:
        bones = np.stack([nodes[plant.skeleton.parents[1:]], nodes[1:]], axis=1)
        yield _lines("skeletons", plant_id, plant.base, bones, node_leaf_ids(sighting)[1:], size / 90)
    summary = f"#{plant_id}\n{100 * plant.height_m:.0f}cm\n{1e4 * (plant.leaf_area_m2 or 0):.0f}cm2"
    yield _text("plant labels", plant_id, plant.base + np.array([0, 0, plant.height_m + size / 2]), summary, size / 9)
    tips = _tips(sighting)
    for number, (leaf, link) in enumerate(zip(plant.leaves[:LEAVES_PER_PLANT], sighting.identity.leaves, strict=False)):
        label = f"{link.id}:{100 * leaf.blade.length_m:.1f}cm" if leaf.blade.length_m else str(link.id)
        place = plant.base + tips[link.id] + [0, 0, size / 20]
        yield _text("leaf labels", plant_id * LEAVES_PER_PLANT + number, place, label, size / 15)
    if previous and (kept := sorted(tips.keys() & (before := _tips(previous)).keys())):
        move = np.linalg.inv(sighting.identity.pose) @ previous.identity.pose
        starts = (previous.plant.base + [before[leaf_id] for leaf_id in kept]) @ move[:3, :3].T + move[:3, 3]
        ways = np.stack([starts - plant.base, [tips[leaf_id] for leaf_id in kept]], axis=1)
        yield _lines("previous visit", plant_id, plant.base, ways, np.array(kept), size / 160)


def _tips(sighting: Sighting) -> dict[int, np.ndarray]:
    pairs = zip(sighting.plant.leaves, sighting.identity.leaves, strict=True)
    return {link.id: leaf.blade.midrib[-1] for leaf, link in pairs}


def _lines(
    ns: str, number: int, base: np.ndarray, ends: np.ndarray, leaf_ids: np.ndarray, width: float
) -> dict[str, Any]:
    palette = {leaf_id: _colour(leaf_colours(leaf_id)) for leaf_id in np.unique(leaf_ids).tolist()}
    colours = [palette[leaf_id] for leaf_id in np.repeat(leaf_ids, 2).tolist()]
    return _form(ns, number, LINE_LIST, base, (width, 0, 0)) | {
        "points": points(ends.reshape(-1, 3)),
        "colors": colours,
    }


def _text(ns: str, number: int, place: np.ndarray, text: str, height: float) -> dict[str, Any]:
    """RViz 2 does not shrink spaces with the text, so labels have none."""
    return _form(ns, number, TEXT_VIEW_FACING, place, (0, 0, height)) | {"text": text}


def _form(ns: str, number: int, kind: int, place: np.ndarray, scale: tuple[float, float, float]) -> dict[str, Any]:
    pose = message("geometry_msgs/Pose", position=point(place), orientation=message("geometry_msgs/Quaternion", w=1))
    size = point(scale, "geometry_msgs/Vector3")
    return {"ns": ns, "id": number, "type": kind, "pose": pose, "scale": size, "color": _colour(WHITE)}


def _colour(rgb: Any) -> Any:
    return message("std_msgs/ColorRGBA", r=rgb[0] / 255, g=rgb[1] / 255, b=rgb[2] / 255, a=1)
