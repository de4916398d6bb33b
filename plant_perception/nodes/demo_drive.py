"""The `demo_drive` node: a simulated robot that drives over a growing row on several days."""

from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from plant_perception.nodes.player import Player
from plant_perception.srv import StartVisit
from plant_perception.synthesis.drive import ROBOTS, record
from plant_perception.synthesis.faults import ORDINARY
from plant_perception.synthesis.field import DEMO_AGES, DEMO_ROW


def main() -> None:
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, now = Node("demo_drive"), datetime.now(timezone.utc)
    player = Player(node)
    with suppress(KeyboardInterrupt):
        for visit, age in enumerate(DEMO_AGES):
            with TemporaryDirectory() as folder:
                bag, day = Path(folder) / "drive", now + timedelta(age - DEMO_AGES[-1])
                scene, robot = DEMO_ROW.scene(age), ROBOTS["depth_camera"]
                record(bag, scene, robot, day, faults=ORDINARY, native=True, seed=visit, backwards=visit % 2 == 1)
                _call(node, StartVisit, "mapper/start_visit", site=f"demo {now:%Y-%m-%d %H:%M:%S}")
                node.get_logger().info(f"driving on day {age}")
                player.play(bag)
                _call(node, Trigger, "mapper/end_visit")
    rclpy.shutdown()


def _call(node: Node, kind: Any, name: str, **fields: object) -> None:
    client: Any = node.create_client(kind, name)
    client.wait_for_service()
    rclpy.spin_until_future_complete(node, client.call_async(kind.Request(**fields)))
    node.destroy_client(client)
