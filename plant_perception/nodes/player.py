"""Publishes a bag's frames and poses at their recorded pace."""

import time
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from plant_perception.io.bag import Bag
from plant_perception.io.messages import SECOND, TF
from plant_perception.mapping.survey import is_static
from plant_perception.nodes.sensor_inlets import KINDS as SENSOR_KINDS

KINDS = SENSOR_KINDS | {TF: TFMessage}
PATIENCE = 30.0  # s to wait for subscribers
STRAGGLERS = 2.0  # s to wait for the other topics once a sensor is heard; the mapper need not want them all


class Player:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}

    def play(self, path: Path, rate: float = 1.0) -> None:
        """Wait until the topics are heard, and play the bag to its end."""
        with Bag(path) as bag:
            topics = {name: kind for name, kind in bag.topics.items() if kind in KINDS}
            for name in topics.keys() - self._publishers.keys():
                durability = DurabilityPolicy.TRANSIENT_LOCAL if is_static(name) else DurabilityPolicy.VOLATILE
                qos = QoSProfile(depth=1000 if topics[name] == TF else 50, durability=durability)
                self._publishers[name] = self._node.create_publisher(KINDS[topics[name]], name, qos)
            deadline = time.monotonic() + PATIENCE
            while time.monotonic() < deadline and not all(self._heard(name) for name in topics):
                if any(self._heard(name) for name in topics if topics[name] != TF):
                    deadline = min(deadline, time.monotonic() + STRAGGLERS)
                time.sleep(0.1)
            time.sleep(0.3)  # a subscriber learns of the match a moment after the publisher
            began, first = time.monotonic(), None
            for record in bag.records(topics):
                first = record.time if first is None else first
                time.sleep(max(began + (record.time - first) / SECOND / rate - time.monotonic(), 0))
                self._publishers[record.topic.name].publish(bytes(record.payload))

    def _heard(self, name: str) -> bool:
        return self._publishers[name].get_subscription_count() > 0
