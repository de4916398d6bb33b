"""What goes wrong on a real robot. The defaults are those of a perfect one."""

from dataclasses import dataclass, replace

import numpy as np

DEGREE = np.pi / 180


@dataclass(frozen=True)
class Faults:
    """Lengths are in metres, angles in radians and times in seconds; a random error is a standard deviation."""

    # The localisation.
    position_noise: float = 0.0  # along each axis
    attitude_noise: float = 0.0  # about each axis
    noise_time: float = 2.0  # over which these two forget their past
    drift: float = 0.0  # share by which it overstates the distance driven
    heading_drift: float = 0.0  # for each metre driven
    jump: tuple[float, float, float, float] = (0, 0, 0, 0)  # in x, y, z and heading
    jump_time: float = 0.0  # after the drive's start
    second_publisher: float = 0.0  # by which another node, which publishes the same link, disagrees

    # The sensors, in the order of the robot's mounts. Those past a tuple's end are exact.
    mount_errors: tuple[tuple[float, ...], ...] = ()  # true less stated: a shift and a rotation vector in base_link
    delays: tuple[float, ...] = ()  # by which their stamps are late
    power_on_stamps: bool = False  # their clocks count from when they were switched on
    bleed: float = 0.0  # pixels, up to 1, by which a near surface spreads past its edge; below 0 it erodes

    # Stereo depth, which only cameras have.
    ripple: float = 0.0  # at a range of 1 m; it grows with the square of the range
    ripple_width: float = 0.02  # as an angle; there are also ripples of half and twice this width
    fixed_ripple: float = 0.2  # share of the ripples' variance that is the same in every frame
    depth_step: float = 0.0

    # The wind.
    bend: float = 0.0  # of a plant's top about its base
    flap: float = 0.0  # of a leaf about its own base

    # The route.
    speed_variation: float = 0.0  # relative
    stops: tuple[tuple[float, float], ...] = ()  # when, and for how long
    second_pass: bool = False  # it turns at the row's end and drives back


PERFECT = Faults()
ORDINARY = Faults(
    position_noise=0.008,
    attitude_noise=0.25 * DEGREE,
    mount_errors=(
        (0.005, -0.004, 0.003, 0.6 * DEGREE, -0.5 * DEGREE, 0.4 * DEGREE),
        (-0.003, 0.006, -0.004, -0.4 * DEGREE, 0.7 * DEGREE, -0.6 * DEGREE),
    ),
    delays=(0.04, 0.025),
    bleed=0.2,
    ripple=0.0025,
    depth_step=0.001,
    speed_variation=0.1,
)


def in_wind(faults: Faults, breezes: float = 1.0) -> Faults:
    return replace(faults, bend=0.015 * breezes, flap=0.025 * breezes)


def random_faults(rng: np.random.Generator, sensors: int = 2) -> Faults:
    """Draw a robot from anywhere between a surveyor's and a poor one, on a calm day or a windy one.

    It has no second publisher and no power-on stamps, which are to be found and mended, and never learned.
    """

    def up_to(most: float, chance: float = 0.85) -> float:
        return float(most * rng.random() ** 1.5 * (rng.random() < chance))  # small errors are the commoner

    straying, wind = up_to(1), up_to(1, chance=0.35)
    mounting = up_to(1) * np.repeat([0.01, 1.2 * DEGREE], 3)
    return Faults(
        position_noise=0.02 * straying * rng.uniform(0.4, 1),
        attitude_noise=0.7 * DEGREE * straying * rng.uniform(0.4, 1),
        noise_time=float(np.exp(rng.uniform(np.log(0.5), np.log(8)))),
        drift=up_to(0.02, chance=0.2) * rng.choice([-1, 1]),
        heading_drift=up_to(0.3 * DEGREE, chance=0.2) * rng.choice([-1, 1]),
        jump=tuple(up_to(1, chance=0.1) * rng.normal(0, [0.04, 0.04, 0.02, 0.5 * DEGREE])),
        jump_time=rng.uniform(1, 6),
        mount_errors=tuple(tuple(rng.normal(0, mounting)) for _ in range(sensors)),
        delays=tuple(up_to(0.15) * rng.uniform(-0.3, 1, sensors)),
        bleed=up_to(1, chance=0.6) * rng.choice([-0.7, 1, 1]),
        ripple=up_to(0.008),
        ripple_width=float(np.exp(rng.uniform(np.log(0.006), np.log(0.06)))),
        fixed_ripple=rng.uniform(0, 0.4),
        depth_step=0.001 * (rng.random() < 0.8),
        bend=0.04 * wind * rng.uniform(0.3, 1),
        flap=0.07 * wind * rng.uniform(0.1, 1),
        speed_variation=up_to(0.3),
        stops=((rng.uniform(1, 6), rng.uniform(0.5, 2)),) if rng.random() < 0.1 else (),
        second_pass=bool(rng.random() < 0.12),
    )
