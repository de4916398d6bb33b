"""The `adapt` action. Training runs in a process of its own, at low priority, so that perception never waits for it."""

import math
import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.task import Future

from plant_perception.action import Adapt
from plant_perception.config import Settings
from plant_perception.errors import InputError

if TYPE_CHECKING:
    from plant_perception.nodes.base import PerceptionNode

DEFAULT_SECONDS, MOST_SECONDS = 600.0, 86400.0


class Adapter:
    def __init__(self, node: "PerceptionNode", swap: Callable[[str], None]) -> None:
        self._node, self._swap, self._busy = node, swap, False
        self._process: Any = None
        self._server = ActionServer(
            node,
            Adapt,
            "~/adapt",
            self._execute,
            goal_callback=self._judge,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=node.patient,
        )

    def stop(self) -> None:
        """End the training. It keeps a checkpoint, from which the next goal goes on."""
        if self._process:
            self._process.terminate()
            self._process.join()

    def _judge(self, goal: Any) -> GoalResponse:
        if self._busy or not self._node.worker or not 0 <= goal.seconds <= MOST_SECONDS:
            self._node.warn(f"`adapt` takes one goal at a time, of up to {MOST_SECONDS:.0f} s, on an active node")
            return GoalResponse.REJECT
        self._busy = True
        return GoalResponse.ACCEPT

    async def _execute(self, handle: Any) -> Any:
        context = multiprocessing.get_context("spawn")
        done: Future = Future(executor=self._node.executor)
        news, sender = context.Pipe(duplex=False)
        arguments = self._node.settings, handle.request.seconds or DEFAULT_SECONDS, sender
        self._process = context.Process(target=_train, args=arguments, daemon=True)
        self._process.start()
        sender.close()
        poll = partial(self._poll, handle, news, done)
        timer = self._node.create_timer(0.2, poll, clock=self._node.steady)
        outcome: Any = await done
        self._node.destroy_timer(timer)
        self.stop()
        news.close()
        self._busy, result = False, Adapt.Result(error_before=math.nan, error_after=math.nan)
        if isinstance(outcome, str):
            result.message = outcome
            (handle.canceled if handle.is_cancel_requested else handle.abort)()
            return result
        result.model, result.error_before, result.error_after, result.swapped = outcome
        if result.swapped:
            self._swap(result.model)
        result.message = "the new model is in use" if result.swapped else "the former model is better, and stays"
        handle.succeed()
        return result

    def _poll(self, handle: Any, news: Connection, done: Future) -> None:
        try:
            while not done.done() and news.poll():
                kind, content = news.recv()
                if kind == "progress":
                    handle.publish_feedback(Adapt.Feedback(stage=content[0], progress=float(content[1])))
                else:
                    done.set_result(content)
        except EOFError:
            done.set_result("training ended early; the node's log says why")
        if handle.is_cancel_requested and not done.done():
            done.set_result("cancelled; the next goal goes on from here")


def _train(settings: Settings, seconds: float, news: Connection) -> None:
    """Send progress, and then a result or a reason. If the node dies, the broken pipe ends this process too."""
    os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the node decides
    import torch

    from plant_perception.learning.adapting import MOST_LEAVES, REPORT, adapt
    from plant_perception.study.well_seen import well_seen_leaves

    torch.set_num_threads(max(torch.get_num_threads() // 2, 1))
    study = Path(settings.study).expanduser().resolve()
    folders = (study / "models" / f"adapted_{number}" for number in count(1))
    with suppress(BrokenPipeError):
        try:
            result = adapt(
                well_seen_leaves(study, MOST_LEAVES),
                next(folder for folder in folders if not (folder / REPORT).exists()),
                seconds=seconds,
                start=settings.leaf_model,
                device=settings.device,
                estimator=settings.estimator,
                on_progress=lambda *progress: news.send(("progress", progress)),
            )
        except InputError as error:
            news.send(("end", str(error)))
        else:
            errors = float(result.error_before), float(result.error_after)
            news.send(("end", (str(result.model), *errors, bool(result.improved))))
