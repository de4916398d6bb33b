"""Knowing a recording in any container: converted, compressed again, split otherwise, or cut off."""

import hashlib
from contextlib import suppress
from datetime import datetime, timezone
from itertools import islice
from typing import NamedTuple

from plant_perception.errors import InputError
from plant_perception.io.bag import Bag, Source
from plant_perception.io.messages import CLOUD, COMPRESSED, IMAGE, SCAN, SECOND

SENSOR_DATA = {CLOUD: "data", IMAGE: "data", COMPRESSED: "data", SCAN: "ranges"}  # the field, by type of message
FRAMES = 2  # a copy that was cut off still has these, and no two drives have the same


class Beginning(NamedTuple):
    time: datetime  # when the first message was recorded
    fingerprint: str  # of one sensor's first frames; empty if the bag has none


def beginning_of(source: Source) -> Beginning:
    with Bag(source) as bag:
        for record in bag.records(bag.topics):
            return Beginning(datetime.fromtimestamp(record.time / SECOND, timezone.utc), _first_frames(bag))
        damage = " ".join(bag.damage.values())
        raise InputError(f"{bag.path} holds no readable message; record it again. {damage}".strip())


def _first_frames(bag: Bag) -> str:
    """Keep to one topic, since containers may interleave several in different ways."""
    for topic in sorted(name for name, kind in bag.topics.items() if kind in SENSOR_DATA):
        if frames := list(islice(bag.records([topic]), FRAMES)):
            digest = hashlib.sha256()
            for frame in frames:
                digest.update(b"%d" % frame.time)
                with suppress(InputError):  # decoded, since ROS 1 and ROS 2 serialise differently
                    digest.update(getattr(bag.decode(frame), SENSOR_DATA[frame.topic.kind]).tobytes())
            return digest.hexdigest()
    return ""
