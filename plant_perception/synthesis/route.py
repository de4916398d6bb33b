"""Where a robot really is as it drives along X, and where its localisation says that it is."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from plant_perception.synthesis.faults import Faults

TICK = 0.01  # s between the samples of the speed and of the errors
TURNING = 4.0  # s for half a turn on the spot
BRAKING = 0.15  # s over which the speed changes
FILTERING = 0.05  # s over which a localisation smooths its errors
SPEED_TIME = 1.5  # s over which the speed forgets its past
SLOWEST = 0.3  # of the usual speed, except at a stop
ROCKING = np.array([4.3, 6.1, 1.1])  # radians a second, of the body's roll, pitch and yaw
WEAVE, WEAVING = 0.015, 0.9  # m across the row, and radians a second


class Route:
    """Times are seconds from the start, and poses are (K, 4, 4), of base_link in the map."""

    def __init__(
        self, rng: np.random.Generator, ends: tuple[float, float], speed: float, sway: float, faults: Faults
    ) -> None:
        self._ends, self._sway, self._faults = ends, sway, faults
        self._one_way = abs(ends[1] - ends[0]) / speed
        steady = 2 * self._one_way + TURNING if faults.second_pass else self._one_way
        self._ticks = np.arange(0, steady / SLOWEST + sum(length for _, length in faults.stops) + 5, TICK)
        pace = np.maximum(1 + faults.speed_variation * wandering(rng, len(self._ticks), 1, SPEED_TIME)[:, 0], SLOWEST)
        for start, length in faults.stops:
            pace[(self._ticks >= start) & (self._ticks < start + length)] = 0
        pace = gaussian_filter1d(pace, BRAKING / TICK)
        self._progress = TICK * (np.cumsum(pace) - pace[0])  # the time that a steady robot would have taken
        self.duration = float(np.interp(steady, self._progress, self._ticks))
        spreads = np.repeat([faults.position_noise, faults.attitude_noise], 3)
        self._errors = spreads * wandering(rng, len(self._ticks), 6, faults.noise_time) + self._drift()
        self._errors[self._ticks >= faults.jump_time] += np.insert(faults.jump, 3, [0, 0])

    def true(self, times: np.ndarray) -> np.ndarray:
        progress = np.interp(times, self._ticks, self._progress) + np.minimum(times, 0)
        places, headings = self._on_the_ground(progress)
        angles = self._sway * np.sin(ROCKING * progress[:, None]) + np.outer(headings, [0, 0, 1])
        poses = np.tile(np.eye(4), (len(times), 1, 1))
        poses[:, :3, :3], poses[:, :2, 3] = Rotation.from_euler("xyz", angles).as_matrix(), places
        return poses

    def reported(self, times: np.ndarray) -> np.ndarray:
        errors = np.column_stack([np.interp(times, self._ticks, column) for column in self._errors.T])
        return displaced(self.true(times), errors)

    def _on_the_ground(self, progress: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (K, 2) places and the headings."""
        (first, last), driven, turned = self._ends, progress, np.zeros(len(progress))
        if self._faults.second_pass:
            driven = np.minimum(progress, self._one_way) - np.maximum(progress - self._one_way - TURNING, 0)
            turned = np.sin(np.pi / 2 * np.clip((progress - self._one_way) / TURNING, 0, 1)) ** 2
        places = np.column_stack([first + (last - first) * driven / self._one_way, WEAVE * np.sin(WEAVING * progress)])
        return places, np.pi * (turned + (last < first))

    def _drift(self) -> np.ndarray:
        """Add up the steps as odometry does, each a little too long and a little turned."""
        places = self._on_the_ground(self._progress)[0] @ [1, 1j]
        steps = np.diff(places, prepend=places[0])
        headings = self._faults.heading_drift * np.cumsum(np.abs(steps))
        astray = np.cumsum(steps * ((1 + self._faults.drift) * np.exp(1j * headings) - 1))
        return np.column_stack([astray.real, astray.imag, np.zeros((len(steps), 3)), headings])


def displaced(poses: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Shift (..., 4, 4) poses and turn them about their own origins, by (..., 6) errors in their parent's axes."""
    poses = poses.copy()
    poses[..., :3, :3] = Rotation.from_rotvec(errors[..., 3:]).as_matrix() @ poses[..., :3, :3]
    poses[..., :3, 3] += errors[..., :3]
    return poses


def wandering(rng: np.random.Generator, ticks: int, columns: int, memory: float) -> np.ndarray:
    """Return Gauss-Markov noise of about unit spread, which forgets its past in `memory` seconds."""
    kept = np.exp(-TICK / memory)
    kicks = rng.normal(size=(ticks, columns))
    kicks[1:] *= np.sqrt(1 - kept**2)
    return gaussian_filter1d(lfilter([1], [1, -kept], kicks, axis=0), FILTERING / TICK, axis=0)
