"""Time and peak memory of `process` on a row of 10 m and on one of 100 m, in one process each."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from plant_perception import Study
from plant_perception.io.bag_writer import BagWriter
from plant_perception.io.messages import SECOND
from plant_perception.synthesis.drive import ROBOTS
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.surfels import joined

ROW = Row("tobacco", plants=5, gap=0.4, width=1.0)
PERIOD, STEP, FRAME_RATE = 2.0, 0.2, 5  # m after which the row repeats, m between frames, Hz
MOUNTS = ROBOTS["depth_camera"].mounts


def shifted(x):
    return np.array([[1, 0, 0, x], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])


def one_period():
    """Render each frame once, since rendering 100 m would take longer than processing it."""
    scene, rng = ROW.scene(22), np.random.default_rng(0)
    scene = scene[(scene.points[:, 0] >= -ROW.gap / 2) & (scene.points[:, 0] < PERIOD - ROW.gap / 2)]
    scene = joined([scene.placed(np.array([PERIOD * copy, 0, 0])) for copy in (-1, 0, 1)])
    scan = ROBOTS["depth_camera"].sensor.scan
    return [
        {name: scan(rng, scene, shifted(x) @ mount)[0] for name, mount in MOUNTS.items()}
        for x in np.arange(0, PERIOD, STEP)
    ]


def drive(folder, frames, metres):
    bag, study, start = folder / f"bag_{metres}", folder / f"study_{metres}", 1_800_000_000 * SECOND
    with BagWriter(bag) as writer:
        for name, mount in MOUNTS.items():
            writer.write_mount(start, "base_link", name, mount)
        for step in range(round(metres / STEP)):
            stamp = start + step * SECOND // FRAME_RATE
            writer.write_pose(stamp, "map", "base_link", shifted(step * STEP))
            for name, points in frames[step % len(frames)].items():
                writer.write_frame(f"/{name}/points", stamp, name, points)
    command = [sys.executable, "-m", "plant_perception", "process", bag, "--out", study, "--workers", "1"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0)
    assert not status
    with Study(study) as opened:
        plants, seconds = len(opened.table("plants")), usage.ru_utime + usage.ru_stime
    print(f"{metres} m: {plants} plants, {seconds:.1f} s of CPU, {usage.ru_maxrss / 2**20:.2f} GB")
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        period = one_period()
        _, short, long = (drive(Path(scratch), period, metres) for metres in (2, 10, 100))  # the first compiles
    print(f"ten times the row takes {long / short:.1f} times as long")
