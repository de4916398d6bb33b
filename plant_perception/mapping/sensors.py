"""Which topics to fuse, with one to each sensor. A bag and a live graph get the same choice."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from plant_perception.errors import InputError
from plant_perception.mapping.frames import Sensor, depth_with_camera
from plant_perception.mapping.poses import NoPose, PoseTree
from plant_perception.mapping.topics import Heard, info_beside

ONE_HOUSING = 0.08  # m between the lenses of one camera; a RealSense D455 has 59 mm from depth to colour
BESIDE = 0.2  # m from a depth camera to a colour camera that may paint its points
PARALLEL = np.cos(np.radians(10))  # an Azure Kinect's depth camera is tilted by 6° from its colour camera


@dataclass
class Choice:
    sensors: list[Sensor] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # topics that can't be used, each with its mend
    notes: list[str] = field(default_factory=list)


def choose_sensors(heard: Mapping[str, Heard], named: Collection[str], tree: PoseTree, max_points: int) -> Choice:
    """Take the named topics, or else find the sensors. Raises InputError where clouds may repeat each other."""
    choice, usable = Choice(), {}
    for name, each in sorted(heard.items()):
        if each.role in ("cloud", "scan") and (name in named or not named):
            usable[name] = Sensor(name)
        elif (name in named and each.role != "info") if named else each.role == "depth":
            try:
                usable[name] = _camera(each, heard, named, tree, max_points)
            except InputError as error:
                choice.faults.append(f"{name}: {error}")
    if named:
        painting = tuple(f"{sensor.colour}: " for sensor in usable.values() if sensor.colour)
        return Choice(list(usable.values()), [fault for fault in choice.faults if not fault.startswith(painting)])

    # Clouds in a world frame are a SLAM system's output, and are taken only where there is nothing else.
    found = [heard[name] for name in usable]
    raw = [each for each in found if not tree.is_world(each.frame_id)]
    placed = [each for each in raw if has_pose(each, tree)]
    if placed or len(raw) < len(found):
        strays = [each for each in raw if each not in placed and each.role != "cloud"]
        choice.faults += [f"{each.topic}: tf gives no pose of '{each.frame_id}'; publish its mount" for each in strays]
        raw = [each for each in raw if each not in strays]
    # Beside any other sensor, a LaserScan is most often the robot's guard against obstacles.
    registered = [each for each in found if each.role == "cloud" and tree.is_world(each.frame_id)]
    kept = _one_per_camera([each for each in raw if each.role != "scan"], usable, tree) or registered or raw or found
    if len({each.frame_id for each in kept}) < len(kept) or (kept is registered and len(kept) > 1):
        listing = ", ".join(f"{each.topic} (in '{each.frame_id}')" for each in found)
        raise InputError(f"clouds that may repeat each other; choose with --topics among {listing}")
    choice.sensors = [usable[name] for name in sorted(each.topic for each in kept)]
    if spare := [each.topic for each in raw if each not in kept]:
        choice.notes.append(f"leaving out {', '.join(spare)}; the setting `topics` chooses otherwise")
    return choice


def has_pose(each: Heard, tree: PoseTree) -> bool:
    try:
        return bool(tree.world_of(each.frame_id))
    except NoPose:
        return False


def _camera(depth: Heard, heard: Mapping[str, Heard], named: Collection[str], tree: PoseTree, most: int) -> Sensor:
    """Find a depth image's CameraInfo and colour image, and try its first message."""
    info = _info_of(depth, heard)
    depth_with_camera(depth.topic, depth.first, info, heard[info].first if info else None, most)
    colours = [
        (each.topic not in named, not each.coloured, round(apart, 3), len(each.topic), each.topic)
        for each in heard.values()
        if each.role == "colour" and (apart := _apart(depth, each, tree)) <= BESIDE
        if each.frame_id == depth.frame_id or _info_of(each, heard)
    ]
    colour = min(colours)[-1] if colours else ""
    return Sensor(depth.topic, info, colour, _info_of(heard[colour], heard) if colour else "")


def _info_of(image: Heard, heard: Mapping[str, Heard]) -> str:
    """Return the CameraInfo beside an image, or else one for the same frame."""
    infos = sorted(name for name, each in heard.items() if each.role == "info")
    beside = [name for name in info_beside(image.topic) if name in infos]
    return next(iter(beside + [name for name in infos if heard[name].frame_id == image.frame_id]), "")


def _apart(image: Heard, other: Heard, tree: PoseTree) -> float:
    """Return the distance between two sensors that are fixed together and look the same way, or else infinity."""
    if tree.carrier(image.frame_id) != tree.carrier(other.frame_id):
        return np.inf
    pose = tree.lookup(image.frame_id, other.frame_id, [0])[0]
    forward = max(pose[2, 0], pose[2, 2]) if other.role == "cloud" else pose[2, 2]  # a cloud may have x forward
    return float(np.linalg.norm(pose[:3, 3])) if forward > PARALLEL else np.inf


def _one_per_camera(found: list[Heard], sensors: Mapping[str, Sensor], tree: PoseTree) -> list[Heard]:
    """Prefer the form that has colour, then depth as it was measured, then depth that was aligned, then the cloud."""

    def rank(each: Heard) -> tuple[bool, bool, bool, int]:
        aligned = any(word in each.topic for word in ("aligned", "registered", "_to_"))
        return not (each.coloured or sensors[each.topic].colour), each.role == "cloud", aligned, len(each.topic)

    depths = [each for each in found if each.role == "depth"]
    kept: list[Heard] = []
    for each in sorted(found, key=rank):
        twins = [depth for depth in depths if not each.sweeps and _apart(depth, each, tree) <= ONE_HOUSING]
        if not any(not other.sweeps and _apart(twin, other, tree) <= ONE_HOUSING for twin in twins for other in kept):
            kept.append(each)
    return kept
