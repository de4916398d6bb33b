"""Publishes a bag's frames and poses at their recorded pace."""

import time
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage

from plant_perception.io.bag import Bag
from plant_perception.io.messages import CLOUD, SECOND, TF
from plant_perception.mapping.survey import is_static

KINDS = {CLOUD: PointCloud2, TF: TFMessage}
PATIENCE = 30.0  # s to wait for subscribers


class Player:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}

    def play(self, path: Path, rate: float = 1.0) -> None:
        """Wait until every topic is heard, and play the bag to its end."""
        with Bag(path) as bag:
            topics = {name: kind for name, kind in bag.topics.items() if kind in KINDS}
            for name in topics.keys() - self._publishers.keys():
                durability = DurabilityPolicy.TRANSIENT_LOCAL if is_static(name) else DurabilityPolicy.VOLATILE
                qos = QoSProfile(depth=50 if topics[name] == CLOUD else 1000, durability=durability)
                self._publishers[name] = self._node.create_publisher(KINDS[topics[name]], name, qos)
            deadline = time.monotonic() + PATIENCE
            while time.monotonic() < deadline and not all(self._heard(name) for name in topics):
                time.sleep(0.1)
            time.sleep(0.3)  # a subscriber learns of the match a moment after the publisher
            began, first = time.monotonic(), None
            for record in bag.records(topics):
                first = record.time if first is None else first
                time.sleep(max(began + (record.time - first) / SECOND / rate - time.monotonic(), 0))
                self._publishers[record.topic.name].publish(bytes(record.payload))

    def _heard(self, name: str) -> bool:
        return self._publishers[name].get_subscription_count() > 0
