"""The default skeleton: centre lines through the stems, and on from them along each midrib."""

import numpy as np

from plant_perception.model import STEM, PlantCloud, Skeleton
from plant_perception.skeleton.midribs import find_contacts, sample_leaves, trace_midrib
from plant_perception.skeleton.stems import trace_stems


def extract(plant: PlantCloud) -> Skeleton:
    leaves = sample_leaves(plant)
    contacts = find_contacts(plant, [voxels for voxels, _ in leaves])
    stems = trace_stems(plant.points[plant.organs == STEM], contacts)
    nodes, parents, radii = [stems.nodes], [stems.parents], [stems.radii]
    organs = [STEM] * len(stems.nodes)
    for number, ((voxels, size), contact) in enumerate(zip(leaves, contacts, strict=True), 1):
        midrib, half_widths = trace_midrib(voxels, size, contact)
        joint = np.linalg.norm(stems.nodes - contact, axis=1).argmin()
        nodes.append(midrib)
        radii.append(half_widths)
        parents.append(np.append(joint, len(organs) + np.arange(len(midrib) - 1)))
        organs += [number] * len(midrib)
    return Skeleton(
        np.concatenate(nodes, dtype=np.float32),
        np.concatenate(parents, dtype=np.int32),
        np.concatenate(radii, dtype=np.float32),
        np.array(organs, np.int32),
    )
