"""What a node says of itself, in the log and on /diagnostics."""

import socket
import time
import traceback
from collections import Counter
from collections.abc import Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from plant_perception.errors import InputError
from plant_perception.nodes.inlet import Inlet

FAULT_MEMORY = 10.0  # s for which a fault is repeated


class Diagnostics:
    """A fault has happened, and is remembered for a while. A trouble goes on, and is named each time."""

    def __init__(self, node: Node) -> None:
        self._node, self._publisher = node, node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._faults: dict[str, tuple[float, bytes]] = {}
        self._troubles: set[str] = set()
        self._counts = time.monotonic(), Counter[str]()

    def warn(self, text: str) -> None:
        if text not in self._faults:
            self._node.get_logger().warning(text)
        self._faults[text] = time.monotonic(), DiagnosticStatus.WARN

    def report(self, error: Exception) -> None:
        text = str(error) if isinstance(error, InputError) else "".join(traceback.format_exception(error))
        if text not in self._faults:
            self._node.get_logger().error(text)
        self._faults[text] = time.monotonic(), DiagnosticStatus.ERROR

    def rates(self, inlets: Sequence[Inlet]) -> dict[str, object]:
        """Return each topic's rate since the last call."""
        now, (then, before) = time.monotonic(), self._counts
        self._counts = now, Counter({inlet.topic: inlet.received for inlet in inlets})
        return {
            f"rate of {topic} (Hz)": f"{(count - before[topic]) / (now - then):.1f}"
            for topic, count in self._counts[1].items()
        }

    def publish(self, state: str, figures: dict[str, object], troubles: Sequence[str]) -> None:
        now = time.monotonic()
        for trouble in set(troubles) - self._troubles:
            self._node.get_logger().warning(trouble)
        self._troubles = set(troubles)
        for text, (moment, _) in self._faults.copy().items():
            if moment < now - FAULT_MEMORY:
                del self._faults[text]
        faults = dict.fromkeys(troubles, (now, DiagnosticStatus.WARN)) | self._faults
        status = DiagnosticStatus(
            level=max((level for _, level in faults.values()), default=DiagnosticStatus.OK),
            name=self._node.get_fully_qualified_name(),
            hardware_id=socket.gethostname(),
            message=" | ".join(faults) or state,
            values=[KeyValue(key=key, value=str(value)) for key, value in {"state": state, **figures}.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
