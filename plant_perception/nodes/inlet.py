"""A subscription that follows its publishers' QoS, and can say why it is silent."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks

from plant_perception.io.messages import CLOUD, IMAGE, SCAN
from plant_perception.mapping.topics import suggests_depth

SILENT = 3.0  # s


class Inlet:
    """Hands on each message's bytes. With `latched`, also those that were published before it came."""

    def __init__(
        self, node: Node, kind: type, name: str, take: Callable[[str, bytes], None], depth: int, latched: bool = False
    ) -> None:
        self.topic = node.resolve_topic_name(name)
        self.received = self.lost = 0
        self.publishers: list[Any] = []
        self._node, self._kind, self._name, self._take = node, kind, name, take
        self._depth, self._latched, self._heard = depth, latched, time.monotonic()
        self._qos: Any = None
        self._subscription: Any = None
        self.follow()

    def follow(self) -> None:
        """Ask for all that the publishers offer and no more: large clouds need reliability, and it can't be forced."""
        self.publishers = self._node.get_publishers_info_by_topic(self.topic)
        offers = [publisher.qos_profile for publisher in self.publishers]
        reliable = all(offer.reliability != ReliabilityPolicy.BEST_EFFORT for offer in offers)
        latched = self._latched and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        qos = QoSProfile(
            depth=self._depth,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        if self._qos is None or (offers and qos != self._qos):
            self.close()
            events = SubscriptionEventCallbacks(message_lost=self._on_lost, incompatible_qos=lambda _: None)
            self._qos = qos
            self._subscription = self._node.create_subscription(
                self._kind, self._name, self._on_message, qos, event_callbacks=events, raw=True
            )

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)

    def silence(self) -> str:
        """Return the likely cause if nothing has come for a while."""
        if time.monotonic() < self._heard + SILENT:
            return ""
        kind = f"{self._kind.__module__.partition('.')[0]}/msg/{self._kind.__name__}"
        if not self.publishers:
            topics = self._node.get_topic_names_and_types()
            others = [name for name, kinds in topics if kind in kinds or (kind == CLOUD and _gives_points(name, kinds))]
            others = [name for name in others if self._node.count_publishers(name)]
            others = [name for name in others if not name.endswith("/labelled_points")]
            return f"nothing publishes {self.topic}; " + (
                f"did you mean {' or '.join(others)}?" if others else "is its node running, in this ROS_DOMAIN_ID?"
            )
        if all(publisher.topic_type != kind for publisher in self.publishers):
            return f"{self.topic} is a {self.publishers[0].topic_type}, not a {kind}"
        if self._qos.reliability == ReliabilityPolicy.BEST_EFFORT:
            return f"nothing arrives on {self.topic}; it is best effort, which loses large clouds, so make it reliable"
        return f"{self.publishers[0].node_name} offers {self.topic} but sends nothing; is its sensor on?"

    def _on_message(self, raw: bytes) -> None:
        self.received, self._heard = self.received + 1, time.monotonic()
        self._take(self.topic, raw)

    def _on_lost(self, event: Any) -> None:
        self.lost += event.total_count_change


def _gives_points(topic: str, kinds: list[str]) -> bool:
    return SCAN in kinds or (IMAGE in kinds and suggests_depth(topic))
