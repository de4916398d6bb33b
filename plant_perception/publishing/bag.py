"""Results as a bag, for RViz or Foxglove."""

from pathlib import Path

from plant_perception.io.bag_writer import BagWriter
from plant_perception.io.messages import SECOND, header
from plant_perception.publishing.labelled import labelled_message
from plant_perception.publishing.markers import Markers
from plant_perception.publishing.plants import correspondences_message, plants_message
from plant_perception.publishing.visits import stamp_at
from plant_perception.study.results import Result

SHOWING = 2 * SECOND  # a visit's time in the bag; recorded days apart, the bag would take days to play


class ResultBag(BagWriter):
    """Writes what the phenotyper would publish. Headers keep each visit's own time."""

    def __init__(self, path: Path, frame: str = "") -> None:
        super().__init__(path)
        self._frame, self._markers, self._clock = frame or "map", Markers(), 0

    def write_result(self, result: Result) -> None:
        where = header(stamp_at(result.visit.time), self._frame)
        self._clock = self._clock + SHOWING if self._clock else stamp_at(result.visit.time)
        self.write("/plants", self._clock, plants_message(result, where), latched=True)
        self.write("/correspondences", self._clock, correspondences_message(result, where), latched=True)
        self.write("/labelled_points", self._clock, labelled_message(result, where), latched=True)
        self.write("/markers", self._clock, self._markers.update(result, self._frame), latched=True)
