"""Measures blades with the estimator that the settings name, and flags the doubtful ones."""

from collections.abc import Sequence

import numpy as np

from plant_perception.config import Settings
from plant_perception.geometry.polylines import evenly
from plant_perception.model import Blade
from plant_perception.networks.weights import digest_of
from plant_perception.traits import classical, edges
from plant_perception.traits.leaf import Estimate, LeafCloud
from plant_perception.traits.models import model_folder

MIDRIB_POINTS = 17
SPARSE = 40  # points
HIDDEN = 0.6  # completeness


def measure_blades(
    leaves: Sequence[LeafCloud], settings: Settings, voxel_size: float = 0.0, blur: float | None = None
) -> list[Blade]:
    """Measure a batch of leaves. One that can't be measured gets no size, and a flag that says why.

    `voxel_size` is that of the fused map that the points come from, or 0, and `blur` is that map's, where known.
    """
    estimates = [one if one and one.has_size else None for one in _estimate(leaves, settings)]
    if voxel_size:
        mended = iter(edges.corrected([one for one in estimates if one], settings.estimator, voxel_size, blur))
        estimates = [next(mended) if one else None for one in estimates]
    return [_blade(leaf, estimate) for leaf, estimate in zip(leaves, estimates, strict=True)]


def model_name(settings: Settings) -> str:
    """Return the estimator, its model's folder and a digest of its weights. Raises InputError if it is unusable."""
    folder = model_folder(settings.leaf_model)
    if settings.leaf_model:
        _estimate([], settings.model_copy(update={"device": "cpu"}))  # CUDA would not survive the workers' fork
    path = folder / ("corrector.safetensors" if settings.estimator == "learned" else f"{settings.estimator}.json")
    name = folder.resolve().name if settings.leaf_model else "shipped"
    return f"{settings.estimator} {name} {digest_of(path, edges.WEIGHTS)}"


def _estimate(leaves: Sequence[LeafCloud], settings: Settings) -> list[Estimate | None]:
    folder = model_folder(settings.leaf_model)
    if settings.estimator == "learned":
        from plant_perception.traits import learned

        return learned.estimate_all(leaves, folder, settings.device)
    return classical.estimate_all(leaves, settings.estimator, classical.read_tuning(folder, settings.estimator))


def _blade(leaf: LeafCloud, estimate: Estimate | None) -> Blade:
    sparse = len(leaf.points) < SPARSE
    if estimate is None:
        points = np.vstack([leaf.attachment, leaf.points[np.isfinite(leaf.points).all(axis=1)]]).astype(np.float32)
        ends = points[[0, np.square(points - points[0]).sum(axis=1).argmax()]]
        return Blade(ends, None, None, None, None, None, None, None, ("sparse" if sparse else "unfamiliar",))
    hidden = estimate.completeness is not None and estimate.completeness < HIDDEN
    flags = {"sparse": sparse, "hidden": hidden, "unfamiliar": estimate.unfamiliar, "blurred": estimate.blurred}
    midrib = evenly(estimate.midrib, MIDRIB_POINTS).astype(np.float32)
    raised = tuple(name for name, applies in flags.items() if applies)
    if estimate.blurred:
        return Blade(midrib, None, None, None, None, None, None, None, raised)
    length, width, area = estimate.size.tolist()
    length_sd, width_sd, area_sd = [None] * 3 if estimate.deviations is None else estimate.deviations.tolist()
    return Blade(midrib, length, width, area, length_sd, width_sd, area_sd, estimate.completeness, raised)
