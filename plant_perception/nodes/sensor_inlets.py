"""The mapper's subscriptions to sensors, which follow what the graph offers."""

from collections.abc import Callable, Collection

from rclpy.node import Node
from sensor_msgs import msg

from plant_perception.io.messages import CAMERA_INFO, CLOUD
from plant_perception.mapping.topics import SENSOR_KINDS, candidates, vendor_mends
from plant_perception.nodes.inlet import Inlet

FRAME_DEPTH = 60
KINDS = {kind: getattr(msg, kind.rpartition("/")[2]) for kind in (*SENSOR_KINDS, CAMERA_INFO)}


class SensorInlets:
    """`taker` makes the callback for a type of message, and `on_offer` learns the topics before their messages come."""

    def __init__(
        self,
        node: Node,
        topics: Collection[str],
        taker: Callable[[str], Callable[[str, bytes], None]],
        on_offer: Callable[[list[str], list[str]], None],
    ) -> None:
        self._node, self._taker, self._on_offer = node, taker, on_offer
        self._asked = sorted(node.resolve_topic_name(name) for name in topics or ["points"])
        self._insists = bool(topics) or self._asked != [node.resolve_topic_name("points", only_expand=True)]
        self._open: dict[tuple[str, str], Inlet] = {}  # by topic and type
        self._kinds: dict[str, str] = {}  # of the topics that have a publisher
        self._offer: tuple[list[str], list[str]] = [], []

    @property
    def inlets(self) -> list[Inlet]:
        return list(self._open.values())

    def follow(self, unused: Collection[str]) -> None:
        self._kinds = kinds = self._published()
        named = self._asked if self._insists or self._asked[0] in kinds else []
        topics = [name for name in candidates(kinds, named) if named or not self._is_measured_whole(name)]
        if (offer := (topics, named)) != self._offer:
            self._offer = offer
            self._on_offer(*offer)
        # A topic that was asked for is awaited as a cloud, until a publisher shows its type.
        earlier = dict(self._open.keys())
        wanted = {name: kinds.get(name) or earlier.get(name, CLOUD) for name in (*self._asked, *offer[0])}
        keys = {(name, kind if kind in KINDS else CLOUD) for name, kind in wanted.items() if name not in unused}
        for key in self._open.keys() - keys:
            self._open.pop(key).close()
        for name, kind in sorted(keys - self._open.keys()):
            latched = kind == CAMERA_INFO
            self._open[name, kind] = Inlet(self._node, KINDS[kind], name, self._taker(kind), FRAME_DEPTH, latched)

    def troubles(self, used: Collection[str]) -> list[str]:
        """Say why nothing comes on the topics in use, or on those that might be if none is."""
        offered, named = self._offer
        watched = {*named, *used} or offered or self._asked
        mends = vendor_mends({name: kind for name, kind in self._kinds.items() if name in named or not used})
        return mends or [cause for inlet in self.inlets if inlet.topic in watched and (cause := inlet.silence())]

    def _is_measured_whole(self, topic: str) -> bool:
        """The clouds that a phenotyper takes need no mapper."""
        takers = self._node.get_subscriptions_info_by_topic(topic)
        return topic == self._node.resolve_topic_name("cloud") or any(each.node_name == "phenotyper" for each in takers)

    def _published(self) -> dict[str, str]:
        kinds = {}
        for name, types in self._node.get_topic_names_and_types():
            if self._node.count_publishers(name):
                publishers = self._node.get_publishers_info_by_topic(name) if len(types) > 1 else []
                kinds[name] = publishers[0].topic_type if publishers else types[0]
        return kinds
