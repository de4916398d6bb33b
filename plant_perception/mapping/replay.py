"""A bag's stretches, streamed."""

from collections.abc import Callable, Iterator
from pathlib import Path

from plant_perception.config import MappingSettings
from plant_perception.errors import InputError
from plant_perception.io.bag import Bag
from plant_perception.io.messages import CLOUD, ODOMETRY, TF
from plant_perception.io.pointcloud2 import read_frame
from plant_perception.mapping.mapper import Mapper
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.survey import is_static, survey
from plant_perception.model import Stretch


def stretches_of_bag(
    path: Path,
    settings: MappingSettings,
    on_progress: Callable[[float], None] | None = None,
    on_note: Callable[[str], None] | None = None,
) -> Iterator[Stretch]:
    """Fuse a bag's frames. Notes name the topics and the frame, and count what was dropped.

    Raises InputError if no frame can be used.
    """
    note, poses = on_note or (lambda _: None), PoseTree()
    with Bag(path) as bag:
        plan = survey(bag, settings)
        note(f"fusing {', '.join(plan.sensors)} in '{plan.frame}'")
        mapper = Mapper(poses, settings.model_copy(update={"frame": plan.frame, "topics": plan.sensors}))
        for record in plan.mounts:
            poses.add_tf(bag.decode(record), static=True)
        for record in bag.records({*plan.sensors, *plan.pose_topics}):
            name, kind = record.topic
            try:
                content = bag.decode(record)
                frame = read_frame(name, content, settings.max_frame_points) if kind == CLOUD else None
            except InputError as error:
                mapper.dropped[f"{name}: {error}"] += 1
                continue
            if kind == TF:
                poses.add_tf(content, is_static(name))
            elif kind == ODOMETRY:
                poses.add_odometry(content)
            elif on_progress:
                on_progress(record.progress)
            yield from mapper.add(frame) if frame else mapper.advance()
        yield from mapper.finish()
    faults = list(bag.damage.values())
    faults += [f"{count} frame{'s' * (count > 1)} dropped on {cause}" for cause, count in mapper.dropped.items()]
    if not mapper.fused:
        raise InputError(f"{path} has no usable frame: {'. '.join(faults) or 'they are all empty; check the sensor'}")
    for fault in faults:
        note(fault)
