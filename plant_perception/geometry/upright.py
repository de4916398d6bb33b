"""Which way is up in a scene, as its ground shows it: a whole, thin sheet with things standing on one side only."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, QhullError

from plant_perception.geometry.directions import STEEPEST_SLOPE, UP, angle, levelling, snapped, unit
from plant_perception.geometry.ground_planes import ground_planes
from plant_perception.geometry.voxels import resample

SAMPLE, EVEN_SAMPLE = 30_000, 2500  # points that are looked at, and voxels of them in which planes are sought
FEWEST_POINTS = 1000
BREADTH = 0.3  # m, as a standard deviation, to which a scene is scaled, since `ground_planes` has a robot's sizes
CELL = 1.5  # voxels of the even sample
FEWEST_CELLS = 40  # of bare ground
MOST_CELLS = 250_000  # a grid with more is nearly empty, as between clouds that lie far apart
PATCH = 0.25  # share of the largest bare patch below which another may be a leaf
SMOOTHEST = 0.1  # cells; no ground is taken to have less noise
WHOLE = 0.7  # share of its convex hull that the ground fills; leaves have gaps between them
OVER_IT = 0.75  # share of the other points that lie within that hull
RIM = 1.0  # cells on either side of the hull, where the sides of a tray or a bench hang down
LEAST_STANDING = 0.001  # share of the points
ONE_SIDED = 8  # times as many points stand on the ground as lie under it
NOISE = 5  # standard deviations of the ground beyond which a point is off it
LARGEST_LEAF = 0.7  # m; a shorter sheet may be a leaf with a stem under it, unless several things stand on it
SMALLEST_SCENE = 0.2  # m; a shorter sheet may be a seedling's two cotyledons
THING = 0.05  # least share of the standing points that counts as a thing of its own
NEAR = 100.0  # m from the origin within which a scene is turned about it


def stood_on_ground(points: np.ndarray) -> np.ndarray:
    """Return (N, 3) points turned so that their ground is level, or the same array if it is or if there is none."""
    if len(points) < FEWEST_POINTS:
        return points
    sample = points if len(points) <= SAMPLE else points[np.random.default_rng(0).integers(len(points), size=SAMPLE)]
    middle = np.median(sample[::10], axis=0)
    up = find_up(sample[sample.any(axis=1)] - middle)  # scanners write zeros for no return
    if up is None:
        return points
    up = snapped(up)
    # About an origin that is far off, the least error in the turn would move the scene by metres.
    pivot = middle if np.linalg.norm(middle) > NEAR and np.count_nonzero(up) > 1 else np.zeros(3)
    return (points - pivot) @ levelling(up)[:3, :3].T + pivot


def find_up(points: np.ndarray) -> np.ndarray | None:
    """Return the normal of the ground among (N, 3) points around zero, unless that is level or there is none."""
    if len(points) < FEWEST_POINTS // 2:
        return None
    distances = np.abs(points).max(axis=1)
    if (radius := np.quantile(distances, 0.9)) < SMALLEST_SCENE / 8:
        return None
    points = points[distances <= 10 * radius]  # without far strays
    even, _, voxel = resample(points, EVEN_SAMPLE)
    if len(even) < FEWEST_CELLS:
        return None
    variances, axes = np.linalg.eigh(np.cov(even.T))
    if variances[1] < voxel**2:
        return None
    # Most scenes are mostly ground, so their flattest direction spares the search for planes.
    up = _up_of_sheet(points, axes[:, 0], CELL * voxel)
    if up is None:
        normals = [plane.normal for plane in ground_planes(even * (BREADTH / np.sqrt(variances[1])), None)]
        floors = [normal for normal in normals if min(angle(normal, UP), angle(normal, -UP)) < STEEPEST_SLOPE]
        ups = (_up_of_sheet(points, normal, CELL * voxel) for normal in floors or normals)  # beside a floor is a wall
        up = next((up for up in ups if up is not None), None)
    return None if up is None or angle(up, UP) < STEEPEST_SLOPE else up


def _up_of_sheet(points: np.ndarray, normal: np.ndarray, cell: float) -> np.ndarray | None:
    """Return the way up, if there is ground roughly across a direction and things stand on one side of it."""
    turn = levelling(normal)[:3, :3]
    local = points @ turn.T / cell
    places, heights = local[:, :2] - local[:, :2].min(axis=0), local[:, 2]
    if np.prod(places.max(axis=0) + 1) > MOST_CELLS:
        return None
    cells = tuple(places.astype(int).T)
    levels = _bare_levels(cells, heights)
    bare = np.argwhere(np.isfinite(levels))
    if len(bare) < FEWEST_CELLS or (length := np.ptp(bare, axis=0).max() * cell) < SMALLEST_SCENE:
        return None
    try:
        hull = ConvexHull(bare + 0.5)
    except QhullError:
        return None
    # The ground's own swells are taken out, or they would hide the seedlings of a large field.
    nearest = tuple(ndimage.distance_transform_edt(np.isnan(levels), return_distances=False, return_indices=True))
    surface = ndimage.median_filter(levels[nearest], 3)
    rises = heights - ndimage.map_coordinates(surface, places.T - 0.5, order=1, mode="nearest")
    noise = max(NOISE * 1.48 * np.median(np.abs(rises[np.isfinite(levels[cells])])), SMOOTHEST)
    is_off, weights = np.abs(rises) > noise, np.clip(np.abs(rises) / noise - 1, 0, 1)  # a clod counts less than a leaf
    outside = (places[is_off] @ hull.equations[:, :2].T + hull.equations[:, 2]).max(axis=1)
    weights[is_off] *= outside < -RIM
    above, below = weights[rises > 0].sum(), weights[rises < 0].sum()
    if max(above, below) < max(LEAST_STANDING * len(points), ONE_SIDED * min(above, below)):
        return None
    soil, things = np.zeros((2, *levels.shape), bool)
    soil[cells[0][~is_off], cells[1][~is_off]] = things[cells[0][is_off], cells[1][is_off]] = True
    is_whole = ndimage.binary_fill_holes(soil).sum() > WHOLE * hull.volume
    sizes = np.bincount(ndimage.label(things, np.ones((3, 3)))[0][cells], weights)
    is_no_leaf = length > LARGEST_LEAF or (sizes > THING * sizes.sum()).sum() > 1
    if not (is_whole and np.mean(outside < RIM) > OVER_IT and is_no_leaf):
        return None
    slopes = np.linalg.lstsq(np.insert(bare, 2, 1, axis=1), levels[tuple(bare.T)], rcond=None)[0]
    return unit(np.sign(above - below) * np.array([-slopes[0], -slopes[1], 1]) @ turn)


def _bare_levels(cells: tuple[np.ndarray, ...], heights: np.ndarray) -> np.ndarray:
    """Return a grid of the heights, in cells, of the widest thin sheet with no step in it, and NaN elsewhere."""
    shape = (cells[0].max() + 1, cells[1].max() + 1)
    lowest, highest = np.full(shape, np.inf), np.full(shape, -np.inf)
    np.minimum.at(lowest, cells, heights)
    np.maximum.at(highest, cells, heights)
    is_thin = np.isfinite(lowest) & (highest - lowest < 1)
    lowest[~is_thin], highest[~is_thin] = np.inf, -np.inf
    is_thin &= ndimage.maximum_filter(highest, 3) - ndimage.minimum_filter(lowest, 3) < 3
    patches = ndimage.label(is_thin)[0]
    sizes = np.bincount(patches[is_thin], minlength=1)
    is_bare = is_thin & (sizes[patches] > PATCH * sizes.max())  # a row may part the ground in two
    levels = np.full(shape, np.nan)
    levels[is_bare] = (lowest[is_bare] + highest[is_bare]) / 2
    return levels
