"""A bag's stretches, streamed."""

from collections.abc import Callable, Iterator, Sequence

from plant_perception.config import MappingSettings
from plant_perception.errors import InputError
from plant_perception.io.bag import Bag, Source
from plant_perception.io.messages import ODOMETRY, TF
from plant_perception.mapping.frames import FrameReader
from plant_perception.mapping.mapper import Mapper
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.survey import is_static, survey
from plant_perception.model import Calibration, Stretch


def stretches_of_bag(
    source: Source,
    settings: MappingSettings,
    on_progress: Callable[[float], None] | None = None,
    on_note: Callable[[str], None] | None = None,
    calibrations: Sequence[Calibration] = (),
    on_damage: Callable[[], None] | None = None,
) -> Iterator[Stretch]:
    """Fuse a bag's frames. Notes name the topics and the frame, and count what was dropped.

    `calibrations` are those of an earlier visit, to start from. `on_damage` is called if part of the bag is lost.
    Raises InputError if no frame can be used.
    """
    note, poses = on_note or (lambda _: None), PoseTree()
    with Bag(source) as bag:
        plan = survey(bag, settings)
        for text in (f"fusing {', '.join(map(str, plan.sensors))} in '{plan.frame}'", *plan.notes):
            note(text)
        chosen = {"frame": plan.frame, "topics": [sensor.topic for sensor in plan.sensors]}
        mapper = Mapper(poses, settings.model_copy(update=chosen), calibrations=calibrations)
        reader = FrameReader(poses, settings.max_frame_points)
        reader.sensors, reader.infos = plan.sensors, plan.infos
        for record in plan.mounts:
            poses.add_tf(bag.decode(record), static=True)
        for record in bag.records({*plan.pose_topics}.union(*(sensor.topics for sensor in plan.sensors))):
            name, kind = record.topic
            try:
                content = bag.decode(record)
            except InputError as error:
                reader.refused[f"{name}: {error}"] += 1
                continue
            if kind == TF:
                poses.add_tf(content, is_static(name))
            elif kind == ODOMETRY:
                poses.add_odometry(content)
            elif on_progress:
                on_progress(record.progress)
            if kind in (TF, ODOMETRY):
                yield from mapper.advance()
            else:
                for frame in reader.add(name, content, record.time):
                    yield from mapper.add(frame)
        for frame in reader.finish():
            yield from mapper.add(frame)
        yield from mapper.finish()
    if bag.damage and on_damage:
        on_damage()
    faults = [*bag.damage.values(), *poses.conflicts.values(), *reader.notes]
    dropped = reader.refused + mapper.dropped
    faults += [f"{count} frame{'s' * (count > 1)} dropped on {cause}" for cause, count in dropped.items()]
    if not mapper.fused:
        raise InputError(
            f"{bag.path} has no usable frame: {'. '.join(faults) or 'they are all empty; check the sensor'}"
        )
    for text in (*faults, *mapper.notes):
        note(text)
