"""A sensor that nothing synchronises counts from its power-on. This puts its frames on the poses' clock."""

from dataclasses import dataclass, field, replace

from plant_perception.io.messages import SECOND
from plant_perception.io.pointcloud2 import Frame
from plant_perception.mapping.poses import CLOCK_JUMP, PoseTree

YEAR_2000 = 946_684_800 * SECOND  # no sensor has been on for so long, and no calendar clock is so early
TRIAL = SECOND  # of frames, the promptest of which shows the offset between the clocks


@dataclass
class SensorClock:
    poses: PoseTree
    offset: int | None = None  # ns to add to its stamps
    _latest: int = 0
    _trial: list[tuple[Frame, int]] = field(default_factory=list)  # with their arrivals on the poses' clock

    def add(self, frame: Frame, received: int) -> list[Frame]:
        """Return the frames whose stamps are settled by now. The offset holds until the sensor restarts."""
        newest = self.poses.newest
        now = received if not newest or abs(received - newest) < CLOCK_JUMP else newest  # as when a bag is played
        if not frame.stamp < YEAR_2000 < now:
            return [*self.finish(), frame]
        if abs(frame.stamp - self._latest) > CLOCK_JUMP and abs(frame.stamp + (self.offset or 0) - now) > CLOCK_JUMP:
            self.offset = None
        self._latest = frame.stamp
        if self.offset is not None:
            return [replace(frame, stamp=frame.stamp + self.offset)]
        if self._trial and abs(now - self._trial[-1][1]) > CLOCK_JUMP:  # the poses have only now shown their clock
            self._trial = [(earlier, now - (frame.stamp - earlier.stamp)) for earlier, _ in self._trial]
        self._trial.append((frame, now))
        first, then = self._trial[0]
        return self.finish() if max(now - then, frame.stamp - first.stamp) >= TRIAL else []

    def finish(self) -> list[Frame]:
        """Return the frames that wait. Stamps that stand still, or that the poses share, are left as they are."""
        trial, self._trial = self._trial, []
        if len({frame.stamp for frame, _ in trial}) < 2 or self.poses.newest < YEAR_2000:
            return [frame for frame, _ in trial]
        self.offset = offset = min(arrival - _end(frame) for frame, arrival in trial)
        return [replace(frame, stamp=frame.stamp + offset) for frame, _ in trial]


def _end(frame: Frame) -> int:
    """A sweep is sent when its last point is measured."""
    return frame.stamp + (0 if frame.times is None else round(float(frame.times.max()) * SECOND))
