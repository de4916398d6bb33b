"""Fitting the edge correction to leaves from simulated drives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from plant_perception.learning.leaves.correcting import COVERAGE, bound_loss
from plant_perception.learning.leaves.edge_examples import MappedLeaf
from plant_perception.learning.leaves.schedule import training
from plant_perception.traits import classical, learned
from plant_perception.traits.edges import MEMBERS, USUAL_BLUR, EdgeCorrector, Mapped, features_of, mapped, reach
from plant_perception.traits.leaf import Estimate
from plant_perception.traits.models import SHIPPED

EPOCHS, BATCH, RATE = 80, 128, 0.006
# These two keep the networks from knowing single plants by their leaves' shapes. More examples need less decay.
DECAY, JITTER = 3000.0, 0.5
SIMULATED_WEIGHT = 0.2  # beside a real leaf; their bases are cut more cleanly, so they would teach too short a length
BOUND_WEIGHT = 2.0  # of the bounds' loss, against that of the sizes
BLURRED_SHARE = 0.005  # of the training leaves: those with most blur, for their voxels or width, count as unlearned
CLASSICAL_LEAVES = 2000  # are ample for six numbers


class Examples(NamedTuple):
    estimates: list[Estimate]
    log_factors: np.ndarray  # (N, 3) from the estimates to the truth
    voxel_sizes: np.ndarray
    blurs: np.ndarray
    sources: list[MappedLeaf]


class HeldOut(NamedTuple):
    """Each example as judged by the member that never saw its drive or its real plant."""

    examples: Examples
    log_factors: np.ndarray
    bounds: np.ndarray


def examples_of(leaves: Sequence[MappedLeaf], estimator: str = "learned") -> Examples:
    clouds = [one.leaf for one in leaves]
    if estimator == "learned":
        found = learned.estimate_all(clouds, SHIPPED, "cpu")
    else:
        found = classical.estimate_all(clouds, estimator, classical.read_tuning(SHIPPED, estimator))
    pairs = [(one, leaf) for one, leaf in zip(found, leaves, strict=True) if one and one.has_size]
    voxel_sizes, blurs = np.array([[leaf.voxel_size, leaf.blur] for _, leaf in pairs]).T
    return Examples(
        [one for one, _ in pairs],
        np.log([leaf.size / one.size for one, leaf in pairs]),
        voxel_sizes,
        np.where(np.isnan(blurs), USUAL_BLUR * voxel_sizes, blurs),
        [leaf for _, leaf in pairs],
    )


def fit_edges(leaves: Sequence[MappedLeaf], seed: int = 0) -> tuple[EdgeCorrector, HeldOut]:
    """Train each member without one fold of the drives, and set the bounds by the real plants that were held out."""
    examples = examples_of(leaves)
    inputs = mapped(examples.estimates, examples.voxel_sizes, examples.blurs)
    folds = torch.tensor([leaf.fold for leaf in examples.sources])
    is_real = np.array([leaf.is_real for leaf in examples.sources])
    allowed = (folds != torch.arange(MEMBERS)[:, None]) * torch.from_numpy(np.where(is_real, 1, SIMULATED_WEIGHT))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = EdgeCorrector()
        network.usual, network.spread = features_of(inputs).mean(0), features_of(inputs).std(0) + 1e-3
        _train(network, inputs, torch.from_numpy(examples.log_factors).float(), allowed)
    log_factors, log_bounds = (each[folds, torch.arange(len(folds))].numpy() for each in network(inputs))
    overshoots = np.abs(np.expm1(examples.log_factors - log_factors)) / np.exp(log_bounds)
    widening = np.quantile(overshoots[is_real if is_real.any() else slice(None)], COVERAGE, axis=0)
    network.widening = torch.tensor(np.log(widening), dtype=torch.float32)
    if any(np.isfinite(leaf.blur) for leaf in leaves):
        relative = torch.stack([inputs.blurs[:, 1] / inputs.voxels[:, 1], inputs.blurs[:, 1]])
        network.most_blur = relative.quantile(1 - BLURRED_SHARE, dim=1)
    some = leaves[:: len(leaves) // CLASSICAL_LEAVES + 1]
    rules = [_classical_rule(examples_of(some, method)) for method in classical.METHODS]
    network.classical = torch.tensor(np.array(rules), dtype=torch.float32)
    return network, HeldOut(examples, log_factors, np.exp(log_bounds) * widening)


def _train(network: EdgeCorrector, inputs: Mapped, log_factors: torch.Tensor, allowed: torch.Tensor) -> None:
    """`allowed` is (MEMBERS, N): how often each member is to see each example."""
    decay = DECAY / len(log_factors)
    groups = [{"params": network.weights, "weight_decay": decay}, {"params": network.biases, "weight_decay": 0}]
    steps = EPOCHS * len(log_factors) // BATCH + 1
    with training(network):
        optimiser = torch.optim.AdamW(groups, RATE)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        for _ in range(steps):
            chosen = torch.multinomial(allowed, BATCH, replacement=True)
            found = network(Mapped(*(column[chosen] for column in inputs)), JITTER)
            misses = log_factors[chosen] - found.log_factors
            # Absolute errors aim at the median, and the weights keep hopeless leaves from drowning out the others.
            size_loss = (misses.abs() / found.log_bounds.detach().exp().sqrt()).mean()
            optimiser.zero_grad()
            (size_loss + BOUND_WEIGHT * bound_loss(misses, found.log_bounds, COVERAGE)).backward()
            optimiser.step()
            schedule.step()


def _classical_rule(examples: Examples) -> np.ndarray:
    """Return the (2, 3) overhang of a classical estimator, and the doubt that must be added to its own bounds."""
    sizes = np.array([one.size for one in examples.estimates])
    own = 2 * np.array([one.deviations for one in examples.estimates]) / sizes
    reaches = reach(sizes, examples.voxel_sizes, examples.blurs)
    overhangs = np.median(-examples.log_factors / reaches, axis=0)
    misses = np.expm1(examples.log_factors + overhangs * reaches)
    return np.array([overhangs, np.quantile(np.sqrt(np.maximum(misses**2 - own**2, 0)) / reaches, COVERAGE, axis=0)])
