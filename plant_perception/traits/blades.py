"""Measures blades with the estimator that the settings name, and flags the doubtful ones."""

from collections.abc import Sequence

import numpy as np

from plant_perception.config import Settings
from plant_perception.geometry.polylines import evenly
from plant_perception.model import Blade
from plant_perception.networks.weights import digest_of
from plant_perception.traits.leaf import Estimate, LeafCloud
from plant_perception.traits.models import model_folder

MIDRIB_POINTS = 17
SPARSE = 40  # points
OVERHANG = 0.75  # voxels by which a blade in a fused map reaches past its tip and into its stalk
BLUR = 0.5  # voxels; the doubt about where its edges lie, which differs from sensor to sensor
HIDDEN = 0.6  # completeness


def measure_blades(
    leaves: Sequence[LeafCloud], settings: Settings, voxel_size: float = 0.0, blur: float | None = None
) -> list[Blade]:
    """Measure a batch of leaves. One that can't be measured gets no size, and a flag that says why.

    `voxel_size` is that of the fused map that the points come from, or 0.
    """
    estimates = _estimate(leaves, settings)
    return [_blade(leaf, estimate, voxel_size) for leaf, estimate in zip(leaves, estimates, strict=True)]


def model_name(settings: Settings) -> str:
    """Return the estimator, its model's folder and a digest of its weights. Raises InputError if it is unusable."""
    folder = model_folder(settings.leaf_model)
    if settings.leaf_model:
        _estimate([], settings.model_copy(update={"device": "cpu"}))  # CUDA would not survive the workers' fork
    path = folder / ("corrector.safetensors" if settings.estimator == "learned" else f"{settings.estimator}.json")
    return f"{settings.estimator} {folder.resolve().name if settings.leaf_model else 'shipped'} {digest_of(path)}"


def _estimate(leaves: Sequence[LeafCloud], settings: Settings) -> list[Estimate | None]:
    folder = model_folder(settings.leaf_model)
    if settings.estimator == "learned":
        from plant_perception.traits import learned

        return learned.estimate_all(leaves, folder, settings.device)
    from plant_perception.traits import classical

    return classical.estimate_all(leaves, settings.estimator, classical.read_tuning(folder, settings.estimator))


def _blade(leaf: LeafCloud, estimate: Estimate | None, voxel_size: float) -> Blade:
    sparse = len(leaf.points) < SPARSE
    if estimate is None or not (np.isfinite(estimate.size).all() and estimate.size.min() > 0):
        points = np.vstack([leaf.attachment, leaf.points[np.isfinite(leaf.points).all(axis=1)]]).astype(np.float32)
        ends = points[[0, np.square(points - points[0]).sum(axis=1).argmax()]]
        return Blade(ends, None, None, None, None, None, None, None, ("sparse" if sparse else "unfamiliar",))
    hidden = estimate.completeness is not None and estimate.completeness < HIDDEN
    flags = {"sparse": sparse, "hidden": hidden, "unfamiliar": estimate.unfamiliar}
    length, width, area = estimate.size.tolist()
    doubts = BLUR * voxel_size * np.array([1, 1, area / width])
    length_sd, width_sd, area_sd = (
        [None] * 3 if estimate.deviations is None else np.hypot(estimate.deviations, doubts).tolist()
    )
    length = max(length - OVERHANG * voxel_size, length / 2)
    midrib = evenly(estimate.midrib, MIDRIB_POINTS).astype(np.float32)
    raised = tuple(name for name, applies in flags.items() if applies)
    return Blade(midrib, length, width, area, length_sd, width_sd, area_sd, estimate.completeness, raised)
