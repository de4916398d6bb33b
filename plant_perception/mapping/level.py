"""Which way is up, as a drive's first frames show it: by the ground, the motion, and the robot's own attitude."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plant_perception.errors import InputError
from plant_perception.geometry.directions import AGREEING, STEEPEST_SLOPE, UP, angle, snapped, unit
from plant_perception.geometry.ground_planes import Plane, ground_planes
from plant_perception.mapping.pixel_grid import TO_OPTICAL

WALL = 60.0  # degrees; a plane that is steeper may as well be a wall or a hedge
SHORTEST_WAY = 0.3  # m that show a direction of travel
CLEAR_GROUND = 0.25  # share of the points on a plane that nothing else vouches for
CLEAR_LENGTH = 0.2  # m of such a plane, as a standard deviation, so 70 cm in all; no flat leaf is as long
UNDERFOOT = 0.15  # m from the ground to the origin of a robot, which can't be that near to a wall
SAMPLE = 4000  # points from all frames together
CELL = 0.05  # m; frames that are placed rightly fall into the same cells of this size
TIGHTER = 0.8  # share of the other reading's cells that the right one fills at most
TRUST_IT = "or set `level: false` if its +Z is up"


@dataclass(frozen=True)
class View:
    """A sample of one frame."""

    points: np.ndarray  # (N, 3) in the sensor's frame
    pose: np.ndarray  # (4, 4) of the sensor
    base: np.ndarray | None  # (4, 4) of the robot's base_link, if it has one
    registered: bool  # the pose is no viewpoint

    def placed(self, turned: bool = False) -> np.ndarray:
        return (self.points @ TO_OPTICAL.T if turned else self.points) @ self.pose[:3, :3].T + self.pose[:3, 3]


@dataclass(frozen=True)
class Evidence:
    views: Sequence[View]
    turned: bool = False  # the points are read as x-forward

    @cached_property
    def planes(self) -> list[Plane]:
        points = np.vstack([view.placed(self.turned) for view in self.views])
        eyes = [view.pose[:3, 3] for view in self.views if not view.registered]
        return ground_planes(points[:: len(points) // SAMPLE + 1], np.mean(eyes, axis=0) if eyes else None)

    @cached_property
    def bases(self) -> np.ndarray:
        return np.reshape([view.base for view in self.views if view.base is not None], (-1, 4, 4))

    @cached_property
    def attitude(self) -> np.ndarray | None:
        """The robot's own up."""
        return unit(self.bases[:, :3, 2].sum(axis=0)) if len(self.bases) else None

    def shows_level_ground(self) -> bool:
        upright = self.attitude is None or angle(self.attitude, UP) < STEEPEST_SLOPE
        return upright and any(angle(plane.normal, UP) < STEEPEST_SLOPE for plane in self.planes)

    def shows_ground(self) -> bool:
        """Tell whether a plane lies as the robot stands, in a frame that may itself be tilted."""
        up = UP if self.attitude is None else self.attitude
        return any(angle(plane.normal, up) < STEEPEST_SLOPE for plane in self.planes)

    def cells(self) -> int:
        return len(np.unique(np.vstack([view.placed(self.turned) for view in self.views]) // CELL, axis=0))


def find_up(evidence: Evidence, way: np.ndarray, frame: str) -> np.ndarray:
    """Return the direction that is up in a frame, given the way that the robot has moved in it.

    Raises InputError where the frame is not level, and nothing shows what is.
    """
    attitude, moved = evidence.attitude, np.linalg.norm(way) >= SHORTEST_WAY

    def drives_across(up: np.ndarray, within: float = AGREEING) -> bool:
        return not moved or abs(angle(way, up) - 90) < within

    leans = attitude is not None and angle(attitude, UP) >= STEEPEST_SLOPE
    climbs = not drives_across(UP, STEEPEST_SLOPE)
    planes = [plane for plane in evidence.planes if drives_across(plane.normal)]
    for plane in planes:
        if attitude is not None and leans and angle(plane.normal, attitude) < AGREEING:
            return snapped(plane.normal)
    if any(angle(plane.normal, UP) < STEEPEST_SLOPE for plane in evidence.planes):
        return UP
    clear = [plane for plane in planes if plane.share > CLEAR_GROUND and plane.length > CLEAR_LENGTH]
    if sloping := [plane for plane in clear if angle(plane.normal, UP) < WALL and not leans]:
        return sloping[0].normal
    if attitude is not None and leans:
        # With no ground in view, a base_link that only leans to one side may just be that of a tilted sensor.
        if moved and drives_across(attitude) and (climbs or angle(attitude, UP) > WALL):
            return snapped(attitude)
        raise InputError(
            f"'{frame}' is not level: the robot leans by {angle(attitude, UP):.0f}° in it, and no ground under it "
            f"is in view; set `frame` to a level one, {TRUST_IT}"
        )
    for plane in clear:
        if climbs or _is_underfoot(plane, evidence):
            return snapped(plane.normal)
    if climbs:
        raise InputError(
            f"'{frame}' is not level: the robot moves at {abs(angle(way, UP) - 90):.0f}° to its XY plane, and no "
            f"ground is in view to level it by; set `frame` to a level one, {TRUST_IT}"
        )
    return UP


def looks_x_forward(points: np.ndarray) -> bool:
    """Tell whether nearly all (N, 3) points lie further along +X than a camera's view reaches from its +Z."""
    return bool(np.mean(points[:, 0] > np.abs(points[:, 2])) > 0.9)


def needs_turning(views: Sequence[View], frame: str) -> bool:
    """Tell whether x-forward points are in a frame that really is optical, or in one that is only called so."""
    as_sent, turned = Evidence(views), Evidence(views, turned=True)
    if as_sent.shows_ground() != turned.shows_ground():
        return turned.shows_ground()
    cells = as_sent.cells(), turned.cells()
    if min(cells) < TIGHTER * max(cells):
        return cells[1] < cells[0]
    raise InputError(
        f"its points have x forward, but '{frame}' is called optical, and neither the ground nor the motion shows "
        "which is right; give the cloud the frame_id of the camera's x-forward link"
    )


def _is_underfoot(plane: Plane, evidence: Evidence) -> bool:
    """Tell a Y-up frame's ground from a wall beside the robot."""
    if len(evidence.bases):
        return abs((evidence.bases[0, :3, 3] - plane.middle) @ plane.normal) < UNDERFOOT
    # A sensor that faces a wall is mounted upright: its -Y is up if it is optical, and else its +Z.
    axes = [axis for view in evidence.views if not view.registered for axis in (-view.pose[:3, 1], view.pose[:3, 2])]
    upright = any(angle(axis, UP) < STEEPEST_SLOPE for axis in axes)
    return angle(plane.normal, np.eye(3)[1]) < AGREEING and (abs(plane.middle[1]) < UNDERFOOT or not upright)
