"""Processor time of a skeleton with its architecture, against pc-skeletor at 2 mm, on the real soybean scans.

pip install --no-deps pc-skeletor && pip install open3d robust_laplacian mistree imageio
python benchmarks/skeleton_speed.py
"""

import contextlib
import io
import logging
import time

import numpy as np
import open3d
from pc_skeletor import LBC
from real_scans import real_scans

from plant_perception.config import Settings
from plant_perception.model import PlantCloud
from plant_perception.segmentation.stem_base import stem_base
from plant_perception.skeleton import skeletonize
from plant_perception.skeleton.architecture import describe


def ours(points: np.ndarray, settings: Settings) -> None:
    organs = np.zeros(len(points), int)
    base = stem_base(points, organs)
    plant = PlantCloud(base, (points - base).astype(np.float32), organs)
    describe(plant, skeletonize(plant, settings))


def theirs(points: np.ndarray) -> None:
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        contraction = LBC(cloud, down_sample=0.002)
        contraction.extract_skeleton()
        contraction.extract_topology()


def main() -> None:
    logging.disable(logging.INFO)
    scans = [scan.points for scan in real_scans("test") if scan.collection == "branches"][::3]
    axes, pandey = Settings(), Settings(skeleton_method="pandey")
    methods = {
        "pc-skeletor": theirs,
        "axes": lambda points: ours(points, axes),
        "pandey": lambda points: ours(points, pandey),
    }
    print(f"{len(scans)} scans of {np.mean([len(points) for points in scans]):,.0f} points on average")
    seconds = {}
    for name, method in methods.items():
        method(scans[0])
        start = time.process_time()
        for points in scans:
            method(points)
        seconds[name] = (time.process_time() - start) / len(scans)
        ratio = seconds["pc-skeletor"] / seconds[name]
        print(f"{name:12} {1000 * seconds[name]:7.1f} ms a scan, {ratio:4.0f} times as fast")


if __name__ == "__main__":
    main()
