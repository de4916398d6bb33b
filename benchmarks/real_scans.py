"""The labelled real scans that stand beside the checkout, for the benchmarks of the segmenter and the simulator."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SHARED = Path(__file__).resolve().parents[2] / "shared"


@dataclass(frozen=True)
class RealScan:
    collection: str
    species: str
    plant: str
    points: np.ndarray
    organs: np.ndarray


def real_scans(split: str) -> list[RealScan]:
    import laspy  # a bare GPU host lacks it, and trains from arrays

    scans = []
    with (SHARED / "scans/index.csv").open() as stream:
        for row in csv.DictReader(stream):
            if row["split"] == split:
                cloud = laspy.read(SHARED / "scans" / row["path"])
                labelled = "organ" in cloud.point_format.dimension_names  # the others are bare stems
                organs = np.array(cloud.organ, int) if labelled else np.zeros(len(cloud), int)
                scans.append(RealScan(row["set"], row["species"], row["plant"], cloud.xyz, organs))
    return scans
