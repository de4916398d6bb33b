"""What the stages hand on. Lengths are in metres and +Z is up; an unknown number is None."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

NOT_PLANT, STEM = -1, 0  # organ numbers; leaves count from 1
NEW = 0  # in place of an id that the study has yet to hand out

Bounds = tuple[float, float, float, float]  # least x, least y, greatest x, greatest y
EVERYWHERE: Bounds = (-math.inf, -math.inf, math.inf, math.inf)


@dataclass(frozen=True)
class Cloud:
    """Finite points in the site's frame."""

    points: np.ndarray  # (N, 3) float64
    organs: np.ndarray | None = None  # (N,) organ numbers, where the user gives them
    colours: np.ndarray | None = None  # (N, 3) uint8 red, green and blue; black where none was seen


@dataclass(frozen=True)
class Calibration:
    """Where a sensor really sits and how late its stamps are, as a drive showed it.

    Mounts are x, y, z in m and roll, pitch, yaw in radians, as in a URDF's `origin`.
    """

    sensor: str  # the tf frame of its data
    parent: str  # the frame of the robot that it is fixed to
    stated: tuple[float, ...]  # its mount in `parent`, as tf gives it
    found: tuple[float, ...]  # the same, as the drive showed it
    delay_s: float  # by which its stamps are later than the poses' for the same moment
    deviations: tuple[float, ...]  # standard: of the shift along and the turn about the parent's axes, and of the delay


@dataclass(frozen=True)
class Stretch:
    """A finished piece of a visit's map. It owns the plants whose stem bases lie in its half-open core."""

    cloud: Cloud  # the core and its halo
    core: Bounds = EVERYWHERE
    sequence: int = 0
    voxel_size: float = 0.0  # of the map that it was cut from; 0 for a cloud that came whole
    blur: float | None = None  # m by which the map's frames scatter about its surfaces, as a standard deviation
    calibrations: tuple[Calibration, ...] = ()  # of the visit's sensors, from the drive so far
    repeated: np.ndarray | None = None  # (N,) which points lie where an earlier pass has given the ground already


@dataclass(frozen=True)
class PlantCloud:
    """One segmented plant, around its stem base."""

    base: np.ndarray  # (3,) float64, in the site's frame
    points: np.ndarray  # (N, 3) float32, relative to the base
    organs: np.ndarray  # (N,) STEM, or the leaf's number from 1 without gaps
    flags: tuple[str, ...] = ()

    @property
    def leaf_count(self) -> int:
        return int(self.organs.max(initial=STEM))


@dataclass(frozen=True)
class Skeleton:
    """The rooted tree of a plant's axes. Node 0 is the root, and a parent comes before its children."""

    nodes: np.ndarray  # (M, 3) float32, relative to the stem base
    parents: np.ndarray  # (M,) -1 for the root
    radii: np.ndarray  # (M,)
    organs: np.ndarray  # (M,) STEM, or the number of the leaf that the node lies in


@dataclass(frozen=True)
class Blade:
    """The size of a whole blade, hidden parts included."""

    midrib: np.ndarray  # (K, 3) float32 from blade base to tip, relative to the stem base
    length_m: float | None
    width_m: float | None
    area_m2: float | None
    length_sd_m: float | None
    width_sd_m: float | None
    area_sd_m2: float | None
    completeness: float | None  # the share of the blade that was seen
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Placement:
    """Where and how a leaf sits on its plant."""

    attachment: np.ndarray  # (3,) where the blade joins the rest of the plant, relative to the stem base
    rank: int  # from 1, along the stem from its base
    petiole_length_m: float | None
    inclination_deg: float | None  # of the blade above the horizontal
    insertion_angle_deg: float | None  # between the leaf and the onward parent axis
    azimuth_deg: float | None  # anticlockwise from +X
    along_stem_m: float = 0.0  # from the stem base to where the way to the leaf turns off the main stem
    off_stem_m: float = 0.0  # from there to the attachment


@dataclass(frozen=True)
class Leaf:
    blade: Blade
    placement: Placement


@dataclass(frozen=True)
class Fork:
    """Where a branch, petiole or leaf leaves its parent axis."""

    node: int  # the branch's first node in the skeleton
    crotch: np.ndarray  # (3,) relative to the stem base
    angle_deg: float | None
    length_m: float | None
    internode_m: float | None  # along the parent axis, from the fork before or from the axis's base
    tip: int | None = None  # the branch's last node


@dataclass(frozen=True)
class Plant:
    """One plant as observed on one visit. It knows no ids: `leaves[i]` is leaf number i + 1."""

    base: np.ndarray  # (3,) float64, in the site's frame
    height_m: float
    stem_length_m: float | None
    skeleton: Skeleton
    leaves: tuple[Leaf, ...]
    forks: tuple[Fork, ...]
    plausibility: float | None = None
    flags: tuple[str, ...] = ()

    @property
    def leaf_area_m2(self) -> float | None:
        areas = [leaf.blade.area_m2 for leaf in self.leaves if leaf.blade.area_m2 is not None]
        return sum(areas) if areas else None


@dataclass(frozen=True)
class Observation:
    """All that was measured in one stretch: its plants, and the labelled points that it owns."""

    plants: tuple[Plant, ...]
    points: np.ndarray  # (N, 3) float64; for a stretch whose core is everywhere, all its points in order
    plant_numbers: np.ndarray  # (N,) 0 for none, or i + 1 for `plants[i]`
    organs: np.ndarray  # (N,) NOT_PLANT, STEM, or the leaf's number in its plant
    warnings: tuple[str, ...] = ()
    colours: np.ndarray | None = None  # (N, 3) uint8
    blur: float | None = None  # these two are the stretch's
    calibrations: tuple[Calibration, ...] = ()


@dataclass(frozen=True)
class Link:
    """Ties an observed plant, leaf or branch to its id for the season."""

    id: int  # or NEW
    confidence: float  # the probability that the tie, or the verdict that it is new, is right


@dataclass(frozen=True)
class Identity:
    """Who an observed plant and its organs are, in the order of its `leaves` and `forks`."""

    plant: Link
    leaves: tuple[Link, ...]
    branches: tuple[Link, ...]
    pose: np.ndarray  # (4, 4) from the visit's frame to the one in which the plant's visits agree


@dataclass(frozen=True)
class Sighting:
    """A plant on one visit, with the ids that it was given."""

    time: datetime
    plant: Plant
    identity: Identity


@dataclass(frozen=True)
class Correspondence:
    """What became of a plant, leaf or branch between two visits, which are numbered from 1."""

    plant_id: int
    kind: Literal["plant", "leaf", "branch"]
    organ_id: int  # the plant_id, leaf_id or branch_id
    from_visit: int | None  # where it was last seen; None when it is new
    to_visit: int
    event: Literal["new", "matched", "unseen", "lost"]
    confidence: float | None
