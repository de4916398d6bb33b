"""The leaves of a study that a leaf model can learn from."""

from pathlib import Path

from plant_perception.study.reader import Study
from plant_perception.traits.leaf import LeafCloud, split_leaves

WELL_SEEN = 0.85  # completeness; a generator that learned from hidden leaves would take them for whole
POINTS_KEPT = 2500  # of a leaf


def well_seen_leaves(folder: Path, enough: int) -> list[LeafCloud]:
    """Return the newest leaves that are well seen. The study may be read while a node writes it."""
    leaves: list[LeafCloud] = []
    with Study(folder) as study:
        for plant, points, organs in study.plant_clouds():
            clouds = split_leaves(points, organs, [leaf.placement.attachment for leaf in plant.leaves])
            leaves += [
                LeafCloud(cloud.thinned(POINTS_KEPT).astype("f4"), cloud.attachment, cloud.stem)
                for cloud, leaf in zip(clouds, plant.leaves, strict=True)
                if not leaf.blade.flags and (leaf.blade.completeness or 1) >= WELL_SEEN
            ]
            if len(leaves) >= enough:
                break
    return leaves
