"""How far a fused map reaches past a blade's edges, and how much doubt its voxels and its blur add."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from plant_perception.networks.weights import shared_network
from plant_perception.traits.classical import METHODS
from plant_perception.traits.corrector import READINGS
from plant_perception.traits.leaf import Estimate
from plant_perception.traits.models import SHIPPED

WEIGHTS = SHIPPED.with_name("edges.safetensors")
MEND = "install plant-perception again"
MEMBERS, HIDDEN = 5, 32  # networks whose answers are averaged, and the width of each
FEATURES = READINGS + 3
OUTPUTS = 5  # for each of length, width and area
USUAL_BLUR = 0.5  # voxels; taken for a map whose blur is not known
FARTHEST = 3.0  # standard deviations from the training leaves, past which a feature has no more effect
LEAST_DOUBT = 0.25  # blurs that are always added to a bound, so that more blur never narrows it


class Mapped(NamedTuple):
    """Leaves as the learned estimator found them in maps."""

    readings: Tensor  # (..., READINGS)
    voxels: Tensor  # (..., 3) the voxel size, in units of `spans`
    blurs: Tensor  # (..., 3) the blur, likewise


class Correction(NamedTuple):
    log_factors: Tensor  # (..., 3) on length, width and area
    log_bounds: Tensor  # (..., 3) two standard deviations, relative


def spans(sizes: np.ndarray) -> np.ndarray:
    """Return the lengths by which to divide a blade's growth in span, to get that of its (..., 3) sizes."""
    length, width = sizes[..., 0], sizes[..., 1]
    return np.stack([length, width, length * width / (length + width)], axis=-1)


def mapped(estimates: Sequence[Estimate], voxel_sizes: np.ndarray | float, blurs: np.ndarray | float) -> Mapped:
    across = spans(np.array([one.size for one in estimates]))
    shares = (np.reshape(length, (-1, 1)) / across for length in (voxel_sizes, blurs))
    readings = np.array([one.readings for one in estimates])
    return Mapped(*(torch.from_numpy(column).float() for column in (readings, *shares)))


class EdgeCorrector(nn.Module):
    """Small networks that say by how many voxels and blurs a blade is off, and so know nothing of its size."""

    usual: Tensor
    spread: Tensor
    widening: Tensor  # (3,) logs of the factors that make the bounds hold on drives that were held out
    most_blur: Tensor  # in the training data: relative to the voxel, and to a leaf's width
    classical: Tensor  # (methods, 2, 3) each classical estimator's overhang and bound, in `reach`es

    def __init__(self) -> None:
        super().__init__()
        shapes = list(pairwise((FEATURES, HIDDEN, HIDDEN, 3 * OUTPUTS)))
        self.weights = nn.ParameterList(torch.randn(MEMBERS, *shape) / (2 * shape[0]) ** 0.5 for shape in shapes)
        self.biases = nn.ParameterList(torch.zeros(MEMBERS, 1, shape[1]) for shape in shapes)
        self.register_buffer("usual", torch.zeros(FEATURES))
        self.register_buffer("spread", torch.ones(FEATURES))
        self.register_buffer("widening", torch.zeros(3))
        self.register_buffer("most_blur", torch.full((2,), torch.inf))
        self.register_buffer("classical", torch.zeros(len(METHODS), 2, 3))

    def forward(self, leaves: Mapped, jitter: float = 0.0) -> Correction:
        """Return each member's answer, as (MEMBERS, B, 3). Training adds `jitter` to the features."""
        hidden = ((features_of(leaves) - self.usual) / self.spread).clamp(-FARTHEST, FARTHEST)
        if jitter:
            hidden = hidden + jitter * torch.randn_like(hidden)
        for layer, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = (nn.functional.silu(hidden) if layer else hidden) @ weights + biases
        per_voxel, per_blur, rest, log_doubt, doubt_per_blur = hidden.chunk(OUTPUTS, dim=-1)
        voxels, blurs = leaves.voxels.log1p(), leaves.blurs.log1p()
        log_factors = per_voxel * voxels + per_blur * blurs + 0.05 * rest
        bounds = torch.hypot(0.15 * log_doubt.exp(), (LEAST_DOUBT + doubt_per_blur.exp()) * blurs)
        return Correction(log_factors, bounds.log() + self.widening)


def features_of(leaves: Mapped) -> Tensor:
    """The blur is no feature: it only scales the answers, so that they carry over to maps of any blur."""
    return torch.cat([leaves.readings, leaves.voxels.log()], dim=-1)


def reach(sizes: np.ndarray, voxel_sizes: np.ndarray | float, blurs: np.ndarray | float) -> np.ndarray:
    """Return the scale of a map's effect on (..., 3) sizes, as a log factor."""
    return np.log1p(np.hypot(voxel_sizes, blurs)[..., None] / spans(sizes))


@torch.inference_mode()
def corrected(estimates: Sequence[Estimate], estimator: str, voxel_size: float, blur: float | None) -> list[Estimate]:
    """Turn the estimates of blades in a map into those of the real blades, or mark them as too blurred for that."""
    if not estimates:
        return []
    network = shared_network(WEIGHTS, MEND, torch.device("cpu"), EdgeCorrector)
    sizes, assumed = np.array([one.size for one in estimates]), USUAL_BLUR * voxel_size if blur is None else blur
    if estimator in METHODS:
        overhangs, doubts = network.classical[list(METHODS).index(estimator)].numpy()
        reaches, own = reach(sizes, voxel_size, assumed), np.array([one.deviations for one in estimates]) / sizes
        factors, bounds = np.exp(-overhangs * reaches), np.hypot(2 * own, doubts * reaches)
    else:
        factors, bounds = (each.mean(0).exp().numpy() for each in network(mapped(estimates, voxel_size, assumed)))
    per_voxel, per_width = network.most_blur.tolist()
    too_blurred = (blur or 0) > np.minimum(per_voxel * voxel_size, per_width * sizes[:, 1])
    return [
        replace(one, size=size, deviations=size * bound / 2, blurred=bool(blurred))
        for one, size, bound, blurred in zip(estimates, sizes * factors, bounds, too_blurred, strict=True)
    ]
