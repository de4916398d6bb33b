"""One link of the tf tree over time."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field

import numpy as np

from plant_perception.io.messages import SECOND
from plant_perception.mapping.rivals import roughness, speed, split_streams

HISTORY = 40 * SECOND
LONGEST_GAP = 1.5  # s over which a moving link is interpolated
STILL = 0.02  # m, and about as many radians: a link that moved less may have gaps of any length
FASTEST = 15.0  # m/s; anything quicker is the localisation jumping
WINDOW, WINDOW_STEP = SECOND, SECOND // 4  # of the search for a second publisher
SAME_SPEED = 0.3  # share by which two publishers' speeds may differ; a slipping wheel stays within it
CREEPING = 0.05  # m/s below which speeds are not compared


class NoPose(Exception):
    """There is no pose for that stamp, and none will come."""


class NoPoseYet(NoPose):
    """The pose may still come."""


@dataclass
class Track:
    stamps: list[int] = field(default_factory=list)
    samples: list[np.ndarray] = field(default_factory=list)  # x, y, z and a unit quaternion

    def replace_from(self, start: int, stamps: list[int], samples: list[np.ndarray]) -> None:
        place = bisect_left(self.stamps, start)
        self.stamps[place:], self.samples[place:] = stamps, samples
        self.forget()

    def forget(self) -> None:
        stale = max(bisect_left(self.stamps, self.stamps[-1] - HISTORY) - 1, 0)
        del self.stamps[:stale], self.samples[:stale]


@dataclass
class Link:
    parent: str
    child: str
    source: str  # "static", "tf" or "odometry"
    heard: Track = field(default_factory=Track)
    followed: Track | None = None  # one publisher's part of that, where there are two
    offset: np.ndarray | None = None  # the child's pose in the frame that the samples track, if that is another
    former: "Link | None" = None  # the same link before its clock jumped back
    disagreement: float = 0.0  # between its two publishers
    _disputed: list[int] = field(default_factory=list)  # ends of the windows in which they differ on the speed
    _searched: int = 0  # the stamp up to which a second publisher has been looked for

    def __str__(self) -> str:
        return f"'{self.parent}' -> '{self.child}'"

    @property
    def end(self) -> int:
        return self.heard.stamps[-1]

    def add(self, stamp: int, sample: np.ndarray) -> None:
        """Two publishers may use the same stamps, so each stamp keeps its first pose and its latest."""
        stamps, samples = self.heard.stamps, self.heard.samples
        first, last = bisect_left(stamps, stamp), bisect_right(stamps, stamp)
        if first == last or not np.array_equal(samples[first], sample):
            place = slice(min(first + 1, last), last)
            stamps[place], samples[place] = [stamp], [sample]
            self.heard.forget()

    def matrices(self, stamps: list[int]) -> np.ndarray:
        """Return the child's (K, 4, 4) poses in the parent. Raises NoPose."""
        if self.source == "static":
            samples = self.heard.samples
        else:
            self._search(max(stamps))
            samples = [self._interpolate(stamp) for stamp in stamps]
        matrices = np.array([_matrix(*sample.tolist()) for sample in samples])
        return matrices if self.offset is None else matrices @ self.offset

    def _search(self, needed: int) -> None:
        """Go through the windows that are whole by now. They lie on a fixed grid, so that a replay finds the same."""
        stamps = self.heard.stamps
        while (place := bisect_left(stamps, self._searched)) < len(stamps):
            end = (stamps[place] // WINDOW_STEP + 1) * WINDOW_STEP
            if end > self.end:
                if self.followed and self.followed.stamps[-1] < needed <= self.end:
                    self._search_window(end)
                return
            self._search_window(end)
            self._searched = end

    def _search_window(self, end: int) -> None:
        window = slice(bisect_left(self.heard.stamps, end - WINDOW), bisect_left(self.heard.stamps, end))
        stamps, samples = np.array(self.heard.stamps[window]), np.array(self.heard.samples[window])
        seconds = (stamps - end) / SECOND
        if split := split_streams(seconds, samples, suspected=bool(self.followed)):
            speeds = [speed(seconds[side], samples[side]) for side in (split.sides, ~split.sides)]
            if min(speeds) > CREEPING and min(speeds) < (1 - SAME_SPEED) * max(speeds) - CREEPING:
                self._disputed = [*self._disputed[-HISTORY // WINDOW_STEP :], end]
            own = self._own_side(stamps, samples, split.sides)
            self.disagreement = split.distance
            self.followed = self.followed or Track(self.heard.stamps[:], self.heard.samples[:])
            self.followed.replace_from(int(stamps[0]), stamps[own].tolist(), list(samples[own]))
        elif self.followed and roughness(seconds, samples) < self.disagreement / 2:  # they agree, or one has stopped
            new = stamps > self.followed.stamps[-1]
            self.followed.replace_from(end, stamps[new].tolist(), list(samples[new]))

    def _own_side(self, stamps: np.ndarray, samples: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """Stay with the stream that was followed so far, or that came first, unless it is a mere placeholder."""
        own = sides == sides[0]
        if self.followed:
            last = min(bisect_left(self.followed.stamps, stamps[len(stamps) // 2]), len(self.followed.stamps) - 1)
            own = sides == sides[np.abs(samples - self.followed.samples[last]).sum(axis=1).argmin()]
        constant = [not np.ptp(samples[side], axis=0).any() for side in (own, ~own)]
        return ~own if constant == [True, False] else own

    def _interpolate(self, stamp: int) -> np.ndarray:
        track = self.followed or self.heard
        after = bisect_left(track.stamps, stamp)
        if any(end - WINDOW <= stamp < end for end in self._disputed):
            raise NoPose(f"poses {self} have two publishers, which disagree on the robot's speed; stop the wrong one")
        if after == len(track.stamps):
            raise NoPoseYet(f"poses {self} end before the frame; they stopped, come late, or follow another clock")
        if track.stamps[after] == stamp:
            return track.samples[after]
        if after == 0:
            raise NoPoseYet(f"poses {self} begin after the frame; they started late, or follow another clock")
        first, second = track.samples[after - 1], track.samples[after].copy()
        if first[3:] @ second[3:] < 0:
            second[3:] *= -1
        gap, step = track.stamps[after] - track.stamps[after - 1], math.dist(first, second)
        if gap > LONGEST_GAP * SECOND and step > STILL:
            raise NoPose(f"poses {self} have a gap of over {LONGEST_GAP} s")
        if math.dist(first[:3], second[:3]) > FASTEST * max(gap / SECOND, 0.02):
            raise NoPose(f"poses {self} jump")
        return first + (second - first) * ((stamp - track.stamps[after - 1]) / gap)


def _matrix(px: float, py: float, pz: float, x: float, y: float, z: float, w: float) -> list[list[float]]:
    """Spelt out because a line scanner asks a thousand times a second, and SciPy's Rotation takes 20 times as long."""
    s = 2 / (x * x + y * y + z * z + w * w)
    return [
        [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), px],
        [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), py],
        [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), pz],
        [0.0, 0.0, 0.0, 1.0],
    ]
