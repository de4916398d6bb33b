"""Random short rows and random robots to drive over them, for training on what the mapper makes of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from plant_perception.config import Settings
from plant_perception.synthesis.drive import ROBOTS, Robot
from plant_perception.synthesis.field import HEADLAND
from plant_perception.synthesis.leaves.procedural import log_uniform
from plant_perception.synthesis.scenery import Soil
from plant_perception.synthesis.sensors import Sensor, looking
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import Surfels, from_shoot, joined, spacing_for

# Broad leaves are drawn more often, since the real scans have more narrow ones.
SPECIES_SHARES = {"maize": 0.1, "sorghum": 0.1, "wheat": 0.05, "tomato": 0.25, "tobacco": 0.3, "sugar_beet": 0.2}
AGES = (8, 34)  # days
DISCS_PER_LEAF, DISCS = 1500, (10_000, 40_000)  # fewer would reach past a blade's edge by more than 2% of its width
PLANT_SIZES = (0.1, 0.7)  # m
ROW_LENGTH, MOST_PLANTS = 2.0, 12  # m, and plants
SOIL_CELL, SOIL_WIDTH = 0.008, 0.9  # m
IMAGES = ((320, 240), (424, 240), (424, 320), (480, 360), (640, 360), (640, 480), (640, 480))
MOST_RAYS = 7e6  # for each metre driven, which keeps a drive to a few seconds of CPU time
SENSOR_SHARES = {"depth_camera": 0.86, "lidar": 0.06, "line_scanner": 0.08}


@dataclass(frozen=True)
class Specimen:
    """A plant with its stem base at the origin."""

    surfels: Surfels
    sizes: dict[int, np.ndarray]  # the length, width and area of each leaf for which they are known

    def placed(self, position: np.ndarray, heading: float, size: float) -> "Specimen":
        scale, turn = size / self.surfels.size, Rotation.from_euler("z", heading).as_matrix()
        sizes = {leaf: own * scale ** np.array([1, 1, 2]) for leaf, own in self.sizes.items()}
        return Specimen(self.surfels.placed(position, turn, scale), sizes)


def simulated_specimen(rng: np.random.Generator) -> Specimen:
    species = rng.choice(list(SPECIES_SHARES), p=list(SPECIES_SHARES.values()))
    shoot = SPECIES[species](int(rng.integers(2**31)), rng.uniform(*AGES))
    sizes = {organ: np.array([leaf.length_m, leaf.width_m, leaf.area_m2]) for organ, leaf in shoot.leaves().items()}
    return Specimen(from_shoot(shoot, spacing_for(shoot, int(np.clip(DISCS_PER_LEAF * len(sizes), *DISCS)))), sizes)


def random_row(
    rng: np.random.Generator, draw: Callable[[np.random.Generator], Specimen], size: float
) -> tuple[Surfels, list[dict[int, np.ndarray]]]:
    """Plant specimens at about that size. Return the scene, and the leaves' sizes for plants 1, 2..."""
    gap = size * rng.uniform(0.8, 1.4)
    count = min(int(ROW_LENGTH / gap) + 1, MOST_PLANTS)
    corners = np.array([[-HEADLAND - size, -SOIL_WIDTH / 2], [(count - 1) * gap + HEADLAND + size, SOIL_WIDTH / 2]])
    soil = Soil.tilled(rng, corners, SOIL_CELL, rng.uniform(0.4, 0.8), roughness=rng.uniform(0.002, 0.006))
    plants = [
        draw(rng).placed(soil.under(place), rng.uniform(0, 2 * np.pi), size * rng.uniform(0.7, 1.2))
        for place in rng.normal(np.outer(np.arange(count), [gap, 0]), 0.015)
    ]
    crop = (plant.surfels.as_plant(plant_id) for plant_id, plant in enumerate(plants, 1))
    return joined([soil.surfels(), *crop]), [plant.sizes for plant in plants]


def random_trial(rng: np.random.Generator) -> tuple[Robot, Settings, float]:
    """Return a robot, the settings for it, and the size of the plants that it drives over."""
    kind, size = rng.choice(list(SENSOR_SHARES), p=list(SENSOR_SHARES.values())), log_uniform(rng, *PLANT_SIZES)
    settings = Settings(stretch_length=2 * ROW_LENGTH, device="cpu")  # in one stretch, no halo is measured twice
    if kind == "depth_camera":
        return _camera_robot(rng, size), settings, size
    robot = ROBOTS[kind]
    if kind == "line_scanner":
        return replace(robot, speed=rng.uniform(0.2, 0.45)), settings, size
    robot = replace(robot, sensor=replace(robot.sensor, noise=rng.uniform(0.003, 0.012)), speed=rng.uniform(0.4, 1))
    voxel_size = float(rng.choice([0, 0.008, 0.012]))
    return robot, settings.model_copy(update={"voxel_size": voxel_size}), rng.uniform(0.5, 1.2)  # it needs a tall crop


def _camera_robot(rng: np.random.Generator, size: float) -> Robot:
    columns, rows = IMAGES[rng.integers(len(IMAGES))]
    half_view = np.tan(np.radians(rng.uniform(50, 90)) / 2)
    pitch, noise = 2 * half_view / columns, log_uniform(rng, 0.0004, 0.003)
    camera = Sensor(columns, rows, (pitch, pitch), noise, 2, holes=rng.uniform(0, 0.06), flying=rng.uniform(0, 0.4))
    height, ahead = size + rng.uniform(0.35, 0.85), rng.choice([0, 1]) * rng.uniform(-0.3, 0.3)
    sides = rng.uniform(0.15, 0.7) * np.array([1, -1]) if rng.random() < 0.65 else [rng.uniform(0, 0.5)]
    down = (1, 0, 0) if rng.random() < 0.6 else (0, 1, 0)
    mounts = {
        f"camera_{number}": looking(height * np.array([ahead, side, 1]), np.array([0, 0, 0.3 * size]), down)
        for number, side in enumerate(sides)
    }
    speed = rng.uniform(0.15, 0.6)
    step = max(log_uniform(rng, 0.015, 0.13), len(mounts) * columns * rows / MOST_RAYS)  # m from a frame to the next
    sight = height * (1.2 * half_view + abs(ahead))
    return Robot(camera, mounts, speed / step, speed, sight, SOIL_WIDTH, SOIL_CELL, sway=rng.uniform(0, 0.015))
