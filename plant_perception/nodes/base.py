"""What both nodes share: the lifecycle, parameters, visit services and a worker."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future
from std_srvs.srv import Trigger

from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.nodes.diagnostics import Diagnostics
from plant_perception.nodes.inlet import Inlet
from plant_perception.nodes.parameters import declare_settings, read_settings
from plant_perception.nodes.visits import VisitGate
from plant_perception.nodes.worker import Worker
from plant_perception.srv import StartVisit

MEGABYTE = 2**20


class PerceptionNode(LifecycleNode):
    """Callbacks only queue; everything that touches a visit runs on the worker's thread."""

    def __init__(self, name: str, settings: Iterable[str]) -> None:
        super().__init__(name)
        declare_settings(self, settings)
        self.add_on_set_parameters_callback(self._check_parameters)
        self.settings: Settings = read_settings(self)
        self.gate = VisitGate(self.settings.site, self.settings.visit_silence)
        self.inlets: list[Inlet] = []
        self.worker: Worker | None = None  # while active
        self.overflow = 0  # messages that were dropped because the backlog was full
        self.ready = self.closing = self._configured = False
        self._diagnostics = Diagnostics(self)
        self.warn, self.report = self._diagnostics.warn, self._diagnostics.report
        self.steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(0.2, self.follow, clock=self.steady)
        self.create_timer(1.0, self._diagnose, clock=self.steady)
        self.patient = ReentrantCallbackGroup()  # for callbacks that await the worker
        self.serve(StartVisit, "~/start_visit", self._start_by_service)
        self.serve(Trigger, "~/end_visit", self._end_by_service)

    def acquire(self) -> None:
        """Take what the node needs while it is configured. Raises InputError."""

    def release(self) -> None:
        """Undo `acquire`."""

    def subscribe(self) -> list[Inlet]:
        raise NotImplementedError

    def prepare(self) -> None:
        """Load the compiled code, and take up a visit that an earlier process left open."""
        raise NotImplementedError

    def end_visit(self) -> bool:
        """End the open visit, and tell whether there was one."""
        raise NotImplementedError

    def status(self) -> tuple[dict[str, object], list[str]]:
        """Return the node's own figures and its present troubles. Runs beside the worker."""
        raise NotImplementedError

    def tick(self) -> None:
        if self.gate.silent:
            self.gate.held = False
            self.end_visit()

    def leave_visit(self) -> None:
        """Do what is right for the open visit when the node stops."""
        self.end_visit()

    def may_stop(self, waited: float) -> bool:
        return True

    def on_configure(self, _: object) -> TransitionCallbackReturn:
        try:
            self.settings = read_settings(self)
            self.gate = VisitGate(self.settings.site, self.settings.visit_silence)
            self.acquire()
        except InputError as error:
            self.report(error)
            return TransitionCallbackReturn.FAILURE
        self._configured = True
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _: object) -> TransitionCallbackReturn:
        self.closing = False
        self.gate.hear()
        self.worker = Worker(self.tick, self.report)
        self.worker.submit(self.prepare)
        self.worker.submit(partial(setattr, self, "ready", True))
        self.inlets = self.subscribe()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: object) -> TransitionCallbackReturn:
        self.closing = True
        if self.worker:
            self.worker.submit(self.leave_visit)
            self.worker.close()
        for inlet in self.inlets:
            inlet.close()
        self.inlets, self.worker, self.ready = [], None, False
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, _: object) -> TransitionCallbackReturn:
        if self._configured:
            self.release()
        self._configured = False
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: object) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def latched(self, kind: type, name: str, depth: int) -> Any:
        return self.create_publisher(kind, name, QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL))

    def queued(self, job: Callable[..., None], room: float = 1.0) -> Callable[..., None]:
        """Make a callback that leaves a message to the worker, or drops it when `room` backlogs are full."""

        def take(topic: str, raw: bytes, *more: object) -> None:
            limit = room * self.settings.backlog * MEGABYTE
            if self.worker and not self.worker.submit(partial(job, topic, raw, *more), len(raw), limit):
                self.overflow += 1
                self.warn(f"{topic}: messages are dropped because the node can't keep up; slow the sensor or the robot")

        return take

    def serve(self, kind: type, name: str, answer: Callable[[Any, Any], None]) -> None:
        """Offer a service that the worker answers. An InputError becomes the response's `message`."""

        async def callback(request: Any, response: Any) -> Any:
            done: Future = Future(executor=self.executor)

            def job() -> None:
                try:
                    answer(request, response)
                    response.success = True
                except InputError as error:
                    response.message = str(error)
                finally:
                    done.set_result(None)

            if self.worker:
                self.worker.submit(job)
                await done
            else:
                response.message = "the node is not active"
            return response

        self.create_service(kind, name, callback, callback_group=self.patient)

    def _start_by_service(self, request: Any, response: Any) -> None:
        self.end_visit()
        self.gate.site, self.gate.held = request.site or self.gate.site, False
        response.message = f"the next data starts a visit to {self.gate.site}"

    def _end_by_service(self, _: Any, response: Any) -> None:
        if not self.end_visit():
            raise InputError("no visit is open")
        self.gate.held = True
        response.message = "the visit has ended; the next starts by `start_visit`, or after a silence"

    def _check_parameters(self, parameters: list[Any]) -> SetParametersResult:
        changes = {each.name: each.value for each in parameters if each.name in Settings.model_fields}
        try:
            read_settings(self, **changes)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if self._configured and any(value != getattr(self.settings, name) for name, value in changes.items()):
            return SetParametersResult(successful=False, reason="deactivate and clean up the node to change a setting")
        return SetParametersResult(successful=True)

    def follow(self) -> None:
        for inlet in self.inlets:
            inlet.follow()

    def _diagnose(self) -> None:
        figures, troubles = self.status() if self.ready else ({}, [])
        figures |= self._diagnostics.rates(self.inlets)
        figures["dropped by overload"] = self.overflow
        figures["lost in transport"] = sum(inlet.lost for inlet in self.inlets)
        figures["backlog (MB)"] = f"{self.worker.backlog / MEGABYTE if self.worker else 0:.1f}"
        state = "running" if self.ready else "loading compiled code" if self.worker else "not active"
        self._diagnostics.publish(state, figures, troubles)
