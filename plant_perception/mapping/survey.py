"""A first look into a bag: which topics are sensors, where poses come from, and which frame to fuse in."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from plant_perception.config import MappingSettings
from plant_perception.errors import InputError
from plant_perception.io.bag import Bag
from plant_perception.io.bag_formats import Record
from plant_perception.io.messages import CAMERA_INFO, CLOUD, ODOMETRY, SCAN, SECOND, TF
from plant_perception.mapping.frames import Sensor
from plant_perception.mapping.poses import BASE_FRAMES, NoPose, PoseTree, is_map, tracked_frame
from plant_perception.mapping.sensors import choose_sensors
from plant_perception.mapping.topics import SENSOR_KINDS, Heard, candidates, hear, suggests_depth, vendor_mends

PATIENCE = 30 * SECOND  # how long into the bag a better frame than the present root may appear


@dataclass(frozen=True)
class Plan:
    sensors: list[Sensor]
    pose_topics: list[str]
    frame: str
    mounts: list[Record]  # the static transforms, which a bag may hold later than its first frames
    infos: dict[str, Any]  # likewise the first CameraInfo, by topic
    notes: list[str]


def survey(bag: Bag, settings: MappingSettings) -> Plan:
    """Read no further than needed. Raises InputError, with the candidates, where the choice is unclear."""
    named = _named(bag, (*SENSOR_KINDS, CAMERA_INFO), settings.topics)
    topics, tf = candidates(bag.topics, named), _of_kind(bag, (TF,))
    odometry = _named(bag, (ODOMETRY,), (settings.odometry,) if settings.odometry else ()) or _of_kind(bag, (ODOMETRY,))
    awaited = {*named} or {name for name in topics if bag.topics[name] == CLOUD or _is_depth(bag, name)}
    tree, heard, mounts, spare, start = PoseTree(), dict[str, Heard](), [], {}, None
    moving: set[str] = set()  # the frames whose poses come on /tf
    for record in bag.records({*topics, *tf, *odometry} if topics else ()):
        (name, kind), start = record.topic, start or record.time
        if name in heard or name in spare:
            continue
        record = record._replace(payload=memoryview(bytes(record.payload)))  # what is kept must not hold its chunk
        with suppress(InputError):  # garbled messages are counted when the bag is replayed
            content = bag.decode(record)
            if name in odometry:
                spare[name] = content
            elif name in tf:
                tree.add_tf(content, is_static(name))
                mounts += [record] if is_static(name) else []
                moving.update(each.child_frame_id.lstrip("/") for each in content.transforms if not is_static(name))
            elif first := hear(name, kind, content):
                heard[name] = first
        roots = {each.topic: tree.ancestors(each.frame_id)[-1] for each in heard.values() if each.measures}
        if roots and awaited <= heard.keys():
            goal = settings.frame or next(filter(is_map, tree.ancestors(heard[min(roots)].frame_id)), "map")
            if len(heard) == len(topics) and goal in tree and {*roots.values()} == {tree.ancestors(goal)[-1]}:
                break
            needed = [roots[name] for name in awaited & roots.keys() or roots]
            if record.time - start > PATIENCE and (spare or all(map(tree.is_world, needed))):
                break

    frames = {name: each.frame_id for name, each in heard.items() if each.measures or name in named}
    # Odometry is needed where it tracks a frame that hangs fixed from the top of a sensor's tree.
    tops = {tree.ancestors(frame)[-1] for frame in frames.values() if not tree.is_world(frame)}
    parts = {name: tracked_frame(content) for name, content in sorted(spare.items())}
    useful = [name for name, part in parts.items() if tree.ancestors(part)[-1] in tops and not tree.moves(part)]
    if len(useful) > 1:
        raise InputError(f"{bag.path} has poses on {', '.join(useful)}; choose one with the setting `odometry`")
    for name in useful:
        tree.add_odometry(spare[name])
    try:
        choice = choose_sensors(heard, named, tree, settings.max_frame_points)
    except InputError as error:
        raise InputError(f"{bag.path} has {error}") from error
    if not choice.sensors or (named and choice.faults):
        raise InputError(f"{bag.path} {_lack(bag, topics, choice.faults)}. {_damage(bag)}".strip())
    carried = [frames[sensor.topic] for sensor in choice.sensors]
    _check_mounted(bag, tree, carried, [*parts.values(), *moving], settings.frame.lstrip("/"))
    target = _target(bag, tree, carried, settings.frame.lstrip("/"))
    infos = {name: each.first for name, each in heard.items() if each.role == "info"}
    notes = choice.notes + [f"leaving out {fault}" for fault in choice.faults]
    return Plan(choice.sensors, tf + useful, target, mounts, infos, notes + ([] if named else vendor_mends(bag.topics)))


def is_static(topic: str) -> bool:
    return topic.endswith("tf_static")


def _is_depth(bag: Bag, topic: str) -> bool:
    return bag.topics[topic] != CAMERA_INFO and suggests_depth(topic)


def _lack(bag: Bag, topics: list[str], faults: list[str]) -> str:
    """Say why a bag has no sensor to fuse."""
    if faults := faults + vendor_mends(bag.topics):
        return f"can't be used: {'. '.join(faults)}"
    if silent := [name for name in topics if bag.topics[name] in (CLOUD, SCAN) or _is_depth(bag, name)]:
        return f"has no points on {', '.join(silent)}; check the sensor"
    listing = ", ".join(f"{name} ({kind})" for name, kind in sorted(bag.topics.items())) or "none"
    return (
        "has no sensor's PointCloud2 topic, depth Image (encoding 16UC1 or 32FC1) or LaserScan; record one. "
        f"Its topics: {listing}"
    )


def _of_kind(bag: Bag, kinds: tuple[str, ...]) -> list[str]:
    return sorted(name for name in bag.topics if bag.topics[name] in kinds)


def _named(bag: Bag, kinds: tuple[str, ...], names: tuple[str, ...]) -> list[str]:
    """Return the topics that the user named, which must have one of the given types."""
    found, wanted = _of_kind(bag, kinds), sorted({"/" + name.lstrip("/") for name in names})
    if absent := [name for name in wanted if name not in found]:
        if mends := vendor_mends({name: bag.topics.get(name, "") for name in absent}):
            raise InputError(f"{bag.path} can't be used: {'. '.join(mends)}")
        what, choice = "sensor" if CLOUD in kinds else kinds[0], ", ".join(found) or "none"
        raise InputError(f"{bag.path} has no {what} topic {', '.join(absent)}; choose among those it has: {choice}")
    return wanted


def _check_mounted(bag: Bag, tree: PoseTree, frames: list[str], tracked: list[str], chosen: str) -> None:
    """Refuse a bag that has the robot's poses, but no link from the robot to any of its sensors."""
    tops = {tree.ancestors(frame)[-1] for frame in frames}
    robots = sorted(frame for frame in tracked if frame not in tree or tree.is_world(tree.ancestors(frame)[-1]))
    if not robots or any(map(tree.is_world, tops)) or tops & {tree.ancestors(frame)[-1] for frame in (*robots, chosen)}:
        return
    robot = next((frame for frame in robots if frame.endswith(BASE_FRAMES)), robots[0])
    cause = "its /tf_static lacks that link" if any(map(is_static, bag.topics)) else "it has no /tf_static"
    raise InputError(
        f"{bag.path} has poses of '{robot}', but not the mount of '{min(tops)}' on it, since {cause}; "
        "record /tf_static with the mount, or, if this is a later part of a split bag, give the first part too"
    )


def _target(bag: Bag, tree: PoseTree, frames: list[str], chosen: str) -> str:
    if chosen:
        if not any(tree.ancestors(frame)[-1] == tree.ancestors(chosen)[-1] for frame in frames):
            choice = ", ".join(dict.fromkeys(name for frame in frames for name in reversed(tree.ancestors(frame))))
            raise InputError(f"{bag.path} has no poses of its sensors in '{chosen}'; choose --frame among {choice}")
        return chosen
    worlds, fault = set(), ""
    for frame in frames:
        try:
            worlds.add(tree.world_of(frame))
        except NoPose as error:
            fault = str(error)
    if not worlds:
        raise InputError(f"{bag.path} has no poses: {fault}")
    if len(worlds) > 1 and "map" not in worlds:
        raise InputError(f"{bag.path} has separate tf trees; choose --frame among {', '.join(sorted(worlds))}")
    return "map" if "map" in worlds else worlds.pop()


def _damage(bag: Bag) -> str:
    return " ".join(bag.damage.values())
