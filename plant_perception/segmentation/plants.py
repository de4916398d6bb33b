"""The plants of a scene, parted from the ground, from weeds and pots, and from each other."""

from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from plant_perception.geometry.groups import members_of
from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.tiles import Tile, cut_tiles
from plant_perception.segmentation.ground import Ground
from plant_perception.segmentation.labels import spread
from plant_perception.segmentation.network import Network
from plant_perception.segmentation.parting import Parting, joined, look_at, part
from plant_perception.segmentation.rooting import FEWEST_VOXELS, FLAT, FOOT
from plant_perception.segmentation.views import CANOPY_VOXELS, View, scene_view
from plant_perception.sharing import Each

RADIUS = 27.0  # voxels; plants of this radius are parted best
TOLERATED_RADII = (20.0, 45.0)
FRINGE = 0.5  # clearances of the ground, above which few of its own points lie
LOWEST_PLANT = 3.0  # voxels, and clearances of the ground
TILE_VOXELS = 300_000  # that the network takes at once, at about 2 kB each
HALO = 125.0  # voxels; the leaves of the widest plants reach this far from their stem base


@dataclass(frozen=True)
class Stand:
    """The plants of a cloud."""

    numbers: np.ndarray  # (N,) each point's plant, from 1, or 0 where it is not crop
    bases: np.ndarray  # (P, 3) the stem bases that the plants' points voted for
    has_foot: np.ndarray  # (P,) whether the lowest part of the stem was seen
    voxel: float  # the size of those in which the scene was viewed; 0 where nobody voted

    def members(self) -> list[np.ndarray]:
        return members_of(self.numbers, len(self.bases))


def find_plants(points: np.ndarray, ground: Ground, network: Network, each: Each = map) -> Stand:
    """A large scene is parted tile by tile. All have one scale, since at their own, weeds would look like a crop."""
    plants, standing = np.zeros(len(points), np.int32), ground.standing
    if standing.sum() < FEWEST_VOXELS:
        return Stand(plants, np.zeros((0, 3)), np.zeros(0, bool), 0.0)
    view, tiles, parting = _choose_view(points, ground, network)
    if tiles[1:]:
        others = each(lambda tile: part(*look_at(view, tile, network)), tiles[1:])
        parting = joined(view, tiles, chain([parting], others))
    local = view.local(points[standing])
    plants[standing] = spread(local, view.voxels, view.points, parting.neighbours, parting.labels, parting.trust)

    bases = view.origin + view.size * parting.bases
    lowest = LOWEST_PLANT * max(ground.clearance, view.size) if ground.clearance else -np.inf
    kept = np.bincount(plants[ground.heights > lowest], minlength=len(bases)) > 0
    kept[0] = False
    if ground.clearance and kept.any():
        footless = kept & ~parting.has_foot  # leaves that hang in from beyond the scan are no plant
        kept[footless] = _is_scanned(bases[footless], points, FOOT * view.size)
        _give_feet(plants, points, ground.heights / ground.clearance, ground.clearance)
    return Stand((np.cumsum(kept) * kept).astype(np.int32)[plants], bases[kept], parting.has_foot[kept], view.size)


def _choose_view(points: np.ndarray, ground: Ground, network: Network) -> tuple[View, list[Tile], Parting]:
    """View the scene at a scale set by its height, and again if its plants prove slender or sprawling.

    That is judged by the tile that stands highest on average, which comes first, and whose parting is returned.
    """
    detail = float(CANOPY_VOXELS)
    for _ in range(3):
        view = scene_view(points, ground, detail)
        tiles = sorted(cut_tiles(view.points, TILE_VOXELS, HALO), key=partial(_shortness, view))
        pyramid, ballot = look_at(view, tiles[0], network)
        if TOLERATED_RADII[0] < ballot.radius < TOLERATED_RADII[1] or detail > CANOPY_VOXELS:
            break
        detail = min(detail * RADIUS / ballot.radius, 1.5 * CANOPY_VOXELS)
    return view, tiles, part(pyramid, ballot)


def _shortness(view: View, tile: Tile) -> float:
    return -float(view.context[tile.members, 0].mean())


def _is_scanned(places: np.ndarray, points: np.ndarray, reach: float) -> np.ndarray:
    """Say of each place whether the scan has a point over or under it."""
    if not len(places):
        return np.zeros(0, bool)
    distances, place = nearest(places * FLAT, points[::4] * FLAT, 1)
    return np.bincount(place[distances < reach], minlength=len(places)) > 0


def _give_feet(plants: np.ndarray, points: np.ndarray, levels: np.ndarray, clearance: float) -> None:
    """Give back to each plant the points of the ground's upper fringe that lie right under it."""
    shins, fringe = np.flatnonzero((plants > 0) & (levels < 2)), np.flatnonzero((levels > FRINGE) & (levels <= 1))
    if len(shins):
        distances, above = nearest(points[shins] * [1, 1, 0.3], points[fringe] * [1, 1, 0.3], 1)
        under = distances[:, 0] < 0.3 * clearance
        plants[fringe[under]] = plants[shins[above[under, 0]]]
