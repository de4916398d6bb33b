"""Loads the mapper's compiled code, or compiles it, so that a live drive's first frames need not wait for that."""

from itertools import chain

import numpy as np

from plant_perception.config import MappingSettings
from plant_perception.io.cameras import Camera
from plant_perception.io.images import unpack_rvl
from plant_perception.io.pointcloud2 import Frame
from plant_perception.mapping import returns
from plant_perception.mapping.mapper import Mapper
from plant_perception.mapping.pixel_grid import TO_OPTICAL, pixels_of
from plant_perception.mapping.posed import Posed
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.registration.alignment import align
from plant_perception.mapping.registration.features import view_of
from plant_perception.mapping.registration.keyframe import Keyframe
from plant_perception.mapping.registration.registrar import Registered
from plant_perception.mapping.registration.steering import LOST
from plant_perception.mapping.ripples import Smoother
from plant_perception.mapping.sway import Stiller

SIDE = 96  # pixels


def warm_up() -> None:
    """Take a picture of a box on the floor through every stage, as if it rippled and swayed."""
    rays = np.mgrid[:SIDE, :SIDE, 1:2].reshape(3, -1) / [[500], [500], [1]]
    xyz = (rays * np.where((np.abs(rays[:2] - 0.1) < 0.05).all(axis=0), 0.8, 1)).astype(np.float32)
    keep, pose = np.ones(SIDE**2, bool), np.eye(4)
    mapper = Mapper(PoseTree(), MappingSettings(frame="map"))
    mapper.add(Frame("", "map", 0, xyz, SIDE))
    mapper.finish()

    view, stiller, smoother = view_of(xyz, keep, SIDE), Stiller(), Smoother()
    assert view
    align(view, pose, view, pose, LOST)
    for stamp in range(2):
        keyframe = Keyframe("camera", stamp, view, pose, pose, surface_misfit=0.01, outline_misfit=0.01)
        frame = Registered(Posed(stamp, "", "camera", xyz, keep, SIDE, None, pose), keyframe)
        list(chain(stiller.add(frame), smoother.add(frame)))
    list(chain(stiller.finish(), smoother.finish()))

    camera = Camera(2, 2, (1.0, 1.0, 0.0, 0.0), fisheye=True)
    camera.colours_at(camera.points(np.ones((2, 2), np.float32)), pose, np.zeros((2, 2), np.uint32), 1.0)
    pixels_of(xyz, TO_OPTICAL, 1.0, 1.0)
    unpack_rvl(np.frombuffer(b"", "<u4"), np.zeros(0, np.uint16))
    returns.drop_flying(xyz, 1, keep)
    returns.drop_inside(xyz, pose, np.zeros(6), keep)
    returns.deskew(xyz, xyz[0].copy(), np.zeros((2, 4, 4)))
