"""The leaves of the real scans. Run it to write the `train` ones as the array file that leaf training reads."""

import sys

import numpy as np
from real_scans import RealScan, real_scans

from plant_perception.geometry.neighbours import nearest
from plant_perception.model import STEM
from plant_perception.traits.leaf import LeafCloud, split_leaves


def leaves_in(scan: RealScan) -> dict[int, LeafCloud]:
    """Return the labelled leaves by number, each attached where it comes nearest to the stem."""
    points, numbers = (
        (scan.points - scan.points.mean(axis=0)).astype(np.float32),
        np.unique(scan.organs[scan.organs > STEM]),
    )
    if not (scan.organs == STEM).any():
        return {}
    gaps = nearest(points[scan.organs == STEM], points, 1)[0][:, 0]
    attachments = [points[np.where(scan.organs == number, gaps, np.inf).argmin()] for number in numbers]
    organs = np.where(scan.organs > STEM, np.searchsorted(numbers, scan.organs) + 1, scan.organs)
    return dict(zip(numbers.tolist(), split_leaves(points, organs, attachments), strict=True))


def real_leaves(split: str) -> list[LeafCloud]:
    scans = [scan for scan in real_scans(split) if scan.collection in ("growth", "maize", "potted")]
    return [leaf for scan in scans for leaf in leaves_in(scan).values()]


if __name__ == "__main__":
    leaves = real_leaves("train")
    clouds = [(leaf.thinned(2500) - leaf.attachment).astype(np.float16) for leaf in leaves]
    stems = [leaf.stem - leaf.attachment for leaf in leaves]
    np.savez(sys.argv[1], points=np.concatenate(clouds), ends=np.cumsum([len(cloud) for cloud in clouds]), stems=stems)
