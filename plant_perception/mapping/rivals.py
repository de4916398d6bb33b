"""Tell apart two publishers of one tf link. Their messages carry no sender, but each one's poses are smooth."""

from typing import NamedTuple

import numpy as np

FEWEST_SAMPLES = 14  # in a window; with fewer, noise may fall into two groups by chance
FEWEST_SWITCHES = 5  # from one stream to the other; a jump of the localisation makes one, and a glitch two
AGREEMENT = 0.003  # m, or half as many radians: streams that are nearer than this blur nothing
DISTINCT, STILL_DISTINCT = 8.0, 3.5  # distance between the streams in their own scatter; noise alone gives about 3
DEGREE = 3  # of the polynomial that a robot's way follows for a second


class Split(NamedTuple):
    sides: np.ndarray  # (N,) True or False for each sample's stream
    distance: float


def split_streams(seconds: np.ndarray, samples: np.ndarray, suspected: bool) -> Split | None:
    """Part (N, 7) poses of about a second into two interleaved streams, if they are two.

    Less proof is needed where two publishers are `suspected` already.
    """
    if len(seconds) < FEWEST_SAMPLES or not np.ptp(seconds):
        return None
    steps, time = _odd_steps(seconds, samples), (seconds - seconds.mean()) / np.ptp(seconds)
    if np.count_nonzero(np.linalg.norm(steps, axis=1) > AGREEMENT) < FEWEST_SWITCHES - 3 * suspected:
        return None
    along = _continuous(samples) @ np.linalg.svd(steps, full_matrices=False)[2][0]
    way = np.vander(time, DEGREE + 1)
    off = along - way @ np.linalg.lstsq(way, along, rcond=None)[0]
    sides = off > (off.min() + off.max()) / 2
    for _ in range(3):  # the second stream lies off the first by a distance that may drift
        terms = np.column_stack([way, sides * time, sides])
        fit = np.linalg.lstsq(terms, along, rcond=None)[0]
        off, apart = along - way @ fit[:-2], fit[-1] + fit[-2] * time
        sides = np.abs(off - apart) < np.abs(off)
    scatter = np.sqrt(np.square(off - sides * apart).sum() / (len(time) - len(fit)))
    switches, distance = sides[1:] != sides[:-1], float(np.abs(apart).mean())
    # One driver that repeats each pose until the next is known also zigzags about the robot's way.
    repeats = (samples[1:] == samples[:-1]).all(axis=1)[switches].any()
    if repeats or switches.sum() < FEWEST_SWITCHES - 3 * suspected:
        return None
    distinct = distance > max(AGREEMENT, scatter * (STILL_DISTINCT if suspected else DISTINCT))
    return Split(sides, distance) if distinct else None


def roughness(seconds: np.ndarray, samples: np.ndarray) -> float:
    """Return the largest step between (N, 7) poses that the way as a whole does not explain."""
    return float(np.linalg.norm(_odd_steps(seconds, samples), axis=1).max()) if np.ptp(seconds) else 0.0


def speed(seconds: np.ndarray, samples: np.ndarray) -> float:
    return float(np.linalg.norm(samples[-1, :3] - samples[0, :3]) / max(seconds[-1] - seconds[0], 1e-9))


def _odd_steps(seconds: np.ndarray, samples: np.ndarray) -> np.ndarray:
    values, time = _continuous(samples), seconds - seconds.mean()
    return np.diff(values - np.outer(time, time @ values / (time @ time)), axis=0)


def _continuous(samples: np.ndarray) -> np.ndarray:
    """Return the poses relative to the first, and with quaternions of one sign."""
    signs = np.where(samples[:, 3:] @ samples[0, 3:] < 0, -1, 1)
    return np.column_stack([samples[:, :3], samples[:, 3:] * signs[:, None]]) - samples[0]
