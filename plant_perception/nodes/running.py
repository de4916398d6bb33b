"""A node as a process, with an orderly end."""

import signal
import threading
import time
from collections.abc import Callable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import TransitionCallbackReturn
from rclpy.signals import SignalHandlerOptions

from plant_perception.errors import InputError
from plant_perception.nodes.base import PerceptionNode


def run(build: Callable[[], PerceptionNode]) -> None:
    """Spin until SIGINT or SIGTERM. rclpy's own handlers would close the publishers before the visit's last words."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = build()
    except InputError as error:
        raise SystemExit(f"error: {error}") from error
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    if node.settings.autostart:
        if node.trigger_configure() != TransitionCallbackReturn.SUCCESS:
            raise SystemExit(1)
        node.trigger_activate()
    while not stop.is_set():
        executor.spin_once(timeout_sec=0.1)
    stopped = time.monotonic()
    while not node.may_stop(time.monotonic() - stopped):
        executor.spin_once(timeout_sec=0.1)
    node.on_shutdown(None)
    node.destroy_node()
    rclpy.shutdown()
