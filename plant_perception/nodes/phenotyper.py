"""The `phenotyper` node: stretches or whole clouds in; the study, and results on topics, out."""

import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch
from rclpy.duration import Duration
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2
from threadpoolctl import threadpool_limits
from visualization_msgs.msg import MarkerArray

from plant_perception import msg, srv
from plant_perception.config import MappingSettings, Settings
from plant_perception.errors import InputError
from plant_perception.io.messages import CLOUD, OWN, deserialise, header, serialise, stamp_of
from plant_perception.io.writing import StorageError
from plant_perception.model import Stretch
from plant_perception.networks.device import choose_device
from plant_perception.nodes.adapting import Adapter
from plant_perception.nodes.base import PerceptionNode
from plant_perception.nodes.inlet import Inlet
from plant_perception.nodes.rehearsal import rehearse
from plant_perception.nodes.running import run
from plant_perception.pipeline import Pipeline
from plant_perception.publishing.labelled import labelled_message
from plant_perception.publishing.markers import Markers
from plant_perception.publishing.plants import (
    correspondences_message,
    node_correspondences_message,
    plant_message,
    plants_message,
)
from plant_perception.publishing.stretches import read_stretch, read_whole_cloud
from plant_perception.publishing.visits import time_at
from plant_perception.store.calibrations import calibrations_before
from plant_perception.store.observations import stretch_warnings
from plant_perception.study.results import Result
from plant_perception.traits.blades import model_name

KEPT_RESULTS = 20  # for late subscribers
RETRY = 3.0  # s between attempts to write to a full disk
LAST_WORDS = 8.0  # s to wait at shutdown for the end of the mapper's visit
FROM_MAPPER, FROM_CLOUDS = "live stretches", "live clouds"  # a visit's `source`
Answer = TypeVar("Answer")


class PhenotyperNode(PerceptionNode):
    def __init__(self) -> None:
        mapping = MappingSettings.model_fields.keys() - {"max_frame_points"}
        super().__init__("phenotyper", [name for name in Settings.model_fields if name not in mapping])
        self._plants = self.latched(msg.Plants, "plants", KEPT_RESULTS)
        self._correspondences = self.latched(msg.Correspondences, "correspondences", KEPT_RESULTS)
        self._markers = self.latched(MarkerArray, "markers", KEPT_RESULTS)
        self._points = self.latched(PointCloud2, "labelled_points", 1)
        self._nodes = self.latched(msg.NodeCorrespondences, "node_correspondences", 1)
        self.serve(srv.PlantHistory, "~/plant_history", self._history)
        self._adapter = Adapter(self, self._swap_model)
        self._drawing = Markers()
        self._header = header(0, "map")
        self._unheard: dict[Any, Callable[[], Any]] = {}  # by publisher: costly messages that nobody has asked for yet
        self._source = ""  # of the open visit
        self._figures: dict[str, object] = {}

    def acquire(self) -> None:
        self._figures = {"device": choose_device(self.settings.device), "model": model_name(self.settings)}
        self._pipeline = Pipeline(Path(self.settings.study).expanduser(), self.settings)
        self.get_logger().info(f"writing the study {self._pipeline.folder.resolve()}")

    def release(self) -> None:
        self._adapter.stop()
        self._unheard = {}
        self._pipeline.close()

    def subscribe(self) -> list[Inlet]:
        self._stretches = Inlet(self, msg.Stretch, "stretches", self.queued(self._add_stretch), 20, latched=True)
        self._clouds = Inlet(self, PointCloud2, "cloud", self.queued(self._add_cloud), 10)
        return [self._stretches, self._clouds]

    def prepare(self) -> None:
        torch.set_num_threads(1)  # as in the command, whose results are then the same
        threadpool_limits(1)
        visit = self._pipeline.visit
        self._source = visit.source if visit else ""
        if visit and self._source == FROM_CLOUDS:
            self.gate.site = visit.site
            if time.time() > visit.touched + self.settings.visit_silence:
                self.end_visit()
        self._export()  # an earlier process may have died before it
        rehearse(self.settings)
        self.gate.hear()

    def tick(self) -> None:
        if self._source == FROM_MAPPER and self._stretches.publishers:
            self.gate.hear()  # a halted robot sends no stretches; the mapper says when its visit ends
        super().tick()
        self._publish_if_heard()

    def end_visit(self) -> bool:
        self.gate.stamps = {}
        if not self._source:
            return False
        result = self._persist(self._pipeline.end_visit)
        self._source = ""
        self._publish(result)
        self._export()
        self.get_logger().info(f"the visit to {result.visit.site} has ended, with {len(result.sightings)} plants")
        return True

    def may_stop(self, waited: float) -> bool:
        """When the whole launch stops, the mapper's last stretch is yet to come."""
        awaited = self.worker and self._stretches.publishers and (self._source == FROM_MAPPER or waited < 1)
        return waited > LAST_WORDS or not (awaited or (self.worker and not self.worker.idle))

    def leave_visit(self) -> None:
        """A visit that a mapper is still making stays open, for this node's next start."""
        if self._source != FROM_MAPPER or not self.count_publishers(self._stretches.topic):
            self.end_visit()
        self._plants.wait_for_all_acked(Duration(seconds=2))

    def status(self) -> tuple[dict[str, object], list[str]]:
        unfed = not self._stretches.publishers and not self._clouds.publishers
        causes = [cause] if unfed and (cause := self._stretches.silence()) else []
        return self._figures | {"visit": self._source or "none"}, causes

    def _add_stretch(self, _: str, raw: bytes) -> None:
        self.gate.hear()
        content = deserialise(raw, OWN + "Stretch")
        site, start, pipeline = content.visit.site, time_at(stamp_of(content.visit.time)), self._pipeline
        if ended := pipeline.find_visit(site, start):
            if not content.last and content.sequence not in stretch_warnings(pipeline.connection, ended):
                self.warn(f"stretches are skipped: the visit to {site} at {ended.stamp} has ended already")
        elif not content.last:
            self._header = header(stamp_of(content.header.stamp), content.header.frame_id)
            self._open(site, start, FROM_MAPPER)
            if content.sequence > pipeline.next_sequence:
                self.warn(f"stretches before number {content.sequence} never came, so their plants count as unseen")
            self._measure(read_stretch(content))
        elif (visit := pipeline.visit) and visit.key == content.visit.id:
            self._header = header(stamp_of(content.header.stamp), content.header.frame_id)
            self.end_visit()

    def _add_cloud(self, topic: str, raw: bytes) -> None:
        self.gate.hear()
        try:
            content = deserialise(raw, CLOUD)
            stamp, cloud = stamp_of(content.header.stamp) or time.time_ns(), read_whole_cloud(content, self.settings)
        except InputError as error:
            raise InputError(f"{topic}: {error}") from error
        if "optical" in content.header.frame_id:
            raise InputError(
                f"{topic}: a cloud in a camera's optical frame has no +Z up; send it to the mapper instead"
            )
        if self.gate.breaks(topic, stamp):
            self.end_visit()
        if self.gate.held:
            return
        if self._source != FROM_CLOUDS:
            self._open(self.gate.site, time_at(stamp), FROM_CLOUDS)
        self.gate.stamps[topic], self._header = stamp, header(stamp, content.header.frame_id)
        self._measure(Stretch(cloud, sequence=self._pipeline.next_sequence))
        self.gate.hear()

    def _open(self, site: str, start: datetime, source: str) -> None:
        if (visit := self._pipeline.visit) and (visit.site, visit.time) != (site, start):
            self.end_visit()
        # The mapper has started from the same, and `process --redo` of this drive's bag will.
        initial = calibrations_before(self._pipeline.connection, site, start) if source == FROM_MAPPER else ()
        self._persist(partial(self._pipeline.start_visit, site, start, source, calibrations=initial))
        self._source = source

    def _measure(self, stretch: Stretch) -> None:
        began = time.monotonic()
        result = self._persist(partial(self._pipeline.add_stretch, stretch))
        if result.sequence is not None:  # else the study had it already
            self._publish(result)
            self._figures = self._figures | {
                "time for the last stretch (s)": f"{time.monotonic() - began:.2f}",
                "blur of the last stretch (mm)": "unknown" if stretch.blur is None else f"{1000 * stretch.blur:.2f}",
            }

    def _persist(self, write: Callable[[], Answer]) -> Answer:
        """Keep trying while the disk is full: once someone makes room, nothing is lost."""
        while True:
            try:
                return write()
            except StorageError as error:
                if self.closing:
                    raise
                self.report(error)
                time.sleep(RETRY)

    def _publish(self, result: Result) -> None:
        self._plants.publish(serialise(plants_message(result, self._header)))
        self._correspondences.publish(serialise(correspondences_message(result, self._header)))
        self._markers.publish(serialise(self._drawing.update(result, self._header.frame_id)))
        self._unheard = {
            self._points: partial(labelled_message, result, self._header),
            self._nodes: partial(node_correspondences_message, result, self._header, self.settings),
        }
        self._publish_if_heard()
        for warning in result.warnings:
            self.warn(f"the visit to {result.visit.site} at {result.visit.stamp}: {warning}")

    def _publish_if_heard(self) -> None:
        for publisher in [each for each in self._unheard if each.get_subscription_count()]:
            publisher.publish(serialise(self._unheard.pop(publisher)()))

    def _export(self) -> None:
        try:
            self._pipeline.export()
        except StorageError as error:  # the study has it all, and the next export makes up for this one
            self.report(error)

    def _history(self, request: Any, response: Any) -> None:
        site = request.site or self.gate.site
        if not (sightings := self._pipeline.history(site, request.plant_id)):
            raise InputError(f"no finished visit to the site '{site}' has a plant {request.plant_id}")
        response.history = [deserialize_message(serialise(plant_message(each)), msg.Plant) for each in sightings]

    def _swap_model(self, folder: str) -> None:
        settings = self.settings.model_copy(update={"leaf_model": folder})
        self._figures = self._figures | {"model": model_name(settings)}
        self.settings = self._pipeline.settings = settings
        self.set_parameters([Parameter("leaf_model", value=folder)])


def main() -> None:
    run(PhenotyperNode)
