"""A first look into a bag: which topics are sensors, where poses come from, and which frame to fuse in."""

from contextlib import suppress
from dataclasses import dataclass

from plant_perception.config import MappingSettings
from plant_perception.errors import InputError
from plant_perception.io.bag import Bag
from plant_perception.io.bag_formats import Record
from plant_perception.io.messages import CLOUD, ODOMETRY, OWN, SECOND, TF
from plant_perception.mapping.poses import NoPose, PoseTree, tracked_frame

PATIENCE = 30 * SECOND  # how long into the bag a better frame than the present root may appear


@dataclass(frozen=True)
class Plan:
    sensors: list[str]
    pose_topics: list[str]
    frame: str
    mounts: list[Record]  # the static transforms, which a bag may hold later than its first frames


def survey(bag: Bag, settings: MappingSettings) -> Plan:
    """Read no further than needed. Raises InputError, with the candidates, where the choice is unclear."""
    clouds = _cloud_topics(bag, settings)
    tf, odometry = _of_kind(bag, TF), _named(bag, ODOMETRY, (settings.odometry,) if settings.odometry else ())
    tree, frames, mounts, spare, start = PoseTree(), dict[str, str](), [], {}, None
    for record in bag.records({*clouds, *tf, *odometry}):
        name, start = record.topic.name, start or record.time
        if name in frames or name in spare:
            continue
        with suppress(InputError):  # garbled messages are counted when the bag is replayed
            content = bag.decode(record)
            if name in odometry:
                spare[name] = content
            elif name in tf:
                tree.add_tf(content, is_static(name))
                mounts += [record._replace(payload=memoryview(bytes(record.payload)))] if is_static(name) else []
            elif content.width * content.height:
                frames[name] = content.header.frame_id.lstrip("/")
        if len(frames) == len(clouds):
            roots = {tree.ancestors(frame)[-1] for frame in frames.values()}
            if (goal := settings.frame or "map") in tree and roots == {tree.ancestors(goal)[-1]}:
                break
            if record.time - start > PATIENCE and (spare or all(map(tree.is_world, roots))):
                break
    if not frames:
        raise InputError(f"{bag.path} has no points on {', '.join(clouds)}; check the sensor. {_damage(bag)}".strip())

    # Odometry is needed where it tracks a frame that hangs fixed from the top of a sensor's tree.
    roots = {tree.ancestors(frame)[-1] for frame in frames.values() if not tree.is_world(frame)}
    parts = {name: tracked_frame(content) for name, content in sorted(spare.items())}
    useful = [name for name, part in parts.items() if tree.ancestors(part)[-1] in roots and not tree.moves(part)]
    if len(useful) > 1:
        raise InputError(f"{bag.path} has poses on {', '.join(useful)}; choose one with the setting `odometry`")
    for name in useful:
        tree.add_odometry(spare[name])
    sensors = clouds if settings.topics else _sensors(bag, tree, frames)
    target = _target(bag, tree, [frames[name] for name in sensors if name in frames], settings.frame.lstrip("/"))
    return Plan(sensors, tf + useful, target, mounts)


def is_static(topic: str) -> bool:
    return topic.endswith("tf_static")


def _cloud_topics(bag: Bag, settings: MappingSettings) -> list[str]:
    own = {name.rpartition("/")[0] + "/labelled_points" for name, kind in bag.topics.items() if kind.startswith(OWN)}
    clouds = _named(bag, CLOUD, settings.topics)
    if clouds := [name for name in clouds if settings.topics or name not in {*own, "/labelled_points"}]:
        return clouds
    listing = ", ".join(f"{name} ({kind})" for name, kind in sorted(bag.topics.items())) or "none"
    raise InputError(
        f"{bag.path} has no sensor's PointCloud2 topic; record one. Its topics: {listing}. {_damage(bag)}".strip()
    )


def _of_kind(bag: Bag, kind: str) -> list[str]:
    return sorted(name for name in bag.topics if bag.topics[name] == kind)


def _named(bag: Bag, kind: str, names: tuple[str, ...]) -> list[str]:
    """Return the topics that the user named, or else all of a kind."""
    found, wanted = _of_kind(bag, kind), sorted({"/" + name.lstrip("/") for name in names})
    if absent := [name for name in wanted if name not in found]:
        choice = ", ".join(found) or "none"
        raise InputError(f"{bag.path} has no {kind} topic {', '.join(absent)}; choose among those it has: {choice}")
    return wanted or found


def _sensors(bag: Bag, tree: PoseTree, frames: dict[str, str]) -> list[str]:
    """Clouds in a world frame are a SLAM system's output, and are taken only where there is nothing else."""
    raw = [name for name in sorted(frames) if not tree.is_world(frames[name])]
    if len({frames[name] for name in raw}) < len(raw) or (not raw and len(frames) > 1):
        listing = ", ".join(f"{name} (in '{frame}')" for name, frame in sorted(frames.items()))
        raise InputError(f"{bag.path} has clouds that may repeat each other; choose with --topics among {listing}")
    return raw or list(frames)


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
