"""Self-calibration and a long row, on the simulated robot. Words such as `calibration` or `row` choose the parts."""

import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

from plant_perception import Study
from plant_perception.config import MappingSettings
from plant_perception.geometry.neighbours import nearest
from plant_perception.mapping.mapper import Mapper
from plant_perception.mapping.poses import PoseTree
from plant_perception.synthesis.drive import ROBOTS, Drive, record
from plant_perception.synthesis.faults import DEGREE, ORDINARY
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.truth import EMERGENCE

ROBOT = replace(ROBOTS["depth_camera"], speed=0.5)
DRIVES = 8
LONG_ROW = Row(plants=251, gap=0.4, detail=0.003, weeds=0)


def calibration():
    """One camera of the ordinary robot sits 2 degrees off, about a random axis, and its stamps are 150 ms late."""
    print("| drive | mount, degrees | delay, ms | errors within two deviations |\n" + "| --- " * 4 + "|")
    scene = Row(plants=34, detail=0.003).scene(26)
    for name, second_pass in (("10 m straight", False), ("10 m out and back", True)):
        errors, deviations = [], []
        for seed in range(DRIVES):
            axis = np.random.default_rng(seed).normal(size=3)
            bent = (0, 0, 0, *(2 * DEGREE * axis / np.linalg.norm(axis)))
            faults = replace(ORDINARY, mount_errors=(bent,), delays=(0.15,), second_pass=second_pass)
            drive, mapper = (
                Drive(scene, ROBOT, EMERGENCE, faults=faults, seed=seed),
                Mapper(PoseTree(), MappingSettings()),
            )
            found = list(drive.feed(mapper))[-1].calibrations[0]
            turn = (
                Rotation.from_euler("xyz", found.found[3:])
                * Rotation.from_matrix(drive.true_mounts["left"][:3, :3]).inv()
            )
            errors.append([*turn.as_rotvec(), found.delay_s - 0.15])
            deviations.append(found.deviations[3:])
        errors = np.abs(errors)
        figures = (np.linalg.norm(errors[:, :3], axis=1) / DEGREE, 1000 * errors[:, 3])
        cells = " | ".join(f"median {np.median(each):.2g}, worst {each.max():.2g}" for each in figures)
        print(f"| {name} | {cells} | {np.mean(errors < 2 * np.array(deviations)):.2f} |", flush=True)


def row():
    """The command on 100 m under the ordinary robot's depth and colour cameras."""
    with TemporaryDirectory() as folder:
        bag, study = Path(folder, "bag"), Path(folder, "study")
        record(bag, LONG_ROW.scene(26), ROBOT, EMERGENCE, faults=ORDINARY, native=True)
        began = time.monotonic()
        command, most = psutil.Popen([sys.executable, "-m", "plant_perception", "process", bag, "--out", study]), 0
        while command.poll() is None:
            with suppress(psutil.Error):
                most = max(most, sum(each.memory_info().rss for each in (command, *command.children())))
            time.sleep(0.1)
        print(f"{time.monotonic() - began:.0f} s and {most / 1e9:.2f} GB for a drive of {LONG_ROW.length:.0f} m")
        with Study(study) as results:
            found = np.array([[plant[f"{axis}_m"] for axis in "xyz"] for plant in results.table("plants")])
    true = np.array([LONG_ROW.base(number) for number in range(1, LONG_ROW.plants + 1)])
    apart = 1000 * nearest(found, true, 1)[0]
    print(f"{len(found)} plants of {len(true)}, {np.median(apart):.1f} mm from their places, {apart.max():.1f} at most")


if __name__ == "__main__":
    threadpool_limits(1)
    for part in (calibration, row):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
