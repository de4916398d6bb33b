"""Mapping on the field bags: its speed against Open3D (pip install open3d-cpu), and how true its map is."""

import time
from itertools import islice

import numpy as np
import open3d
from field_bags import field_bags
from scipy.spatial import KDTree

from plant_perception.config import MappingSettings
from plant_perception.io.bag import Bag
from plant_perception.io.messages import CLOUD
from plant_perception.io.pointcloud2 import read_frame
from plant_perception.mapping.mapper import Mapper
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.rehearsal import warm_up
from plant_perception.mapping.replay import stretches_of_bag

NEAR, GHOST = 0.004, 0.008  # m


def intake(path):
    """Time both on the same unpacked frames. Ours includes poses, filters, registration and the fused surface."""
    poses, frames = PoseTree(), []
    with Bag(path) as bag:
        for record in islice(bag.records(bag.topics), 300):
            if record.topic.kind == CLOUD:
                frames.append(read_frame(record.topic.name, bag.decode(record), 10**7))
            else:
                poses.add_tf(bag.decode(record), "static" in record.topic.name)
    mapper, began = Mapper(poses, MappingSettings(stretch_length=20)), time.process_time()
    for frame in frames[:-1]:
        mapper.add(frame)
    mapper.finish()
    ours, theirs = time.process_time() - began, 0.0
    for frame in frames[:-1]:
        points = frame.xyz.T[np.isfinite(frame.xyz[2])].astype(float, order="C")
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
        pose, began = poses.lookup("map", frame.frame_id, [frame.stamp])[0], time.process_time()
        cloud.transform(pose).voxel_down_sample(mapper.voxel_size)
        theirs += time.process_time() - began
    millions = sum(frame.xyz.shape[1] for frame in frames[:-1]) / 1e6
    print(
        f"intake: {millions / ours:.0f} M points/s, Open3D {millions / theirs:.1f}: {theirs / ours:.1f} times as fast"
    )


def whole(path):
    truth, began = np.load(path.with_suffix(".npz")), time.process_time()
    stretches = list(stretches_of_bag(path, MappingSettings()))
    share = (time.process_time() - began) / float(truth["seconds"])
    inside = [
        (each.cloud.points[:, :2] >= each.core[:2]) & (each.cloud.points[:, :2] < each.core[2:]) for each in stretches
    ]
    points = np.vstack([each.cloud.points[mask.all(axis=1)] for each, mask in zip(stretches, inside, strict=True)])
    halos = sum(len(each.cloud.points) for each in stretches) / len(points) - 1
    true, organs = truth["points"], truth["organ"]
    low, high = true[organs >= 0].min(axis=0), true[organs >= 0].max(axis=0)
    points = points[((points > low - 0.02) & (points < high + 0.02)).all(axis=1) & (np.abs(points[:, 1]) < 0.43)]
    distances, nearest = KDTree(true, balanced_tree=False).query(points)
    above = (organs[nearest] >= 0) | (distances > GHOST)  # all but the soil
    kept = KDTree(points[above]).query(true[organs >= 0])[0] < NEAR
    stem = organs[organs >= 0] == 0
    print(
        f"{path.name}: {share:.1%} of its duration, halos add {halos:.0%}, "
        f"ghosts {(distances[above] > GHOST).mean():.3%}, "
        f"stem kept {kept[stem].mean():.1%}, leaf kept {kept[~stem].mean():.1%}"
    )


if __name__ == "__main__":
    bags = field_bags(__doc__)
    warm_up()
    intake(bags[0])
    for path in bags:
        whole(path)
