"""Training the leaf encoder and the leaf generator on real leaves, which need no labels."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from plant_perception.learning.leaves.distributions import distribution_loss, whitener
from plant_perception.learning.leaves.schedule import Budget, optimise
from plant_perception.synthesis.leaves.generator import Generator, LeafEncoder, Seeds, sow
from plant_perception.synthesis.leaves.skeletons import POINTS, RealLeaf, build

SKELETON, CHAMFER, EDGES, SMOOTHNESS, DISTRIBUTION = 1.0, 1.0, 0.5, 0.3, 0.0004  # weights of the losses
NEIGHBOURS = 6
HALF_BATCH = {"cuda": 64, "cpu": 10}
CROWD = 128  # generated leaves, the newest and those just before, whose distribution is judged
BATCHES_KEPT = 64  # sowing takes longer than a step on a GPU, so batches are used again


def clouds_of(leaves: Sequence[RealLeaf], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack([leaf.points for leaf in leaves])).float().to(device)


def train_encoder(encoder: LeafEncoder, clouds: Tensor, budget: Budget) -> int:
    """Teach the encoder to tell each leaf from the others, from any sample of its points (the InfoNCE loss)."""
    count = min(len(clouds), 64)

    def loss() -> Tensor:
        some = clouds[torch.randperm(len(clouds), device=clouds.device)[:count]]
        halves = some[:, torch.randperm(POINTS, device=clouds.device)[:400]].chunk(2, dim=1)
        first, second = (nn.functional.normalize(encoder(half)) for half in halves)
        return nn.functional.cross_entropy(first @ second.T / 0.1, torch.arange(count, device=clouds.device))

    return optimise(encoder.to(clouds.device), loss, budget, 3e-3)


def chamfer(first: Tensor, second: Tensor) -> Tensor:
    """Return, for (B, N, 3) clouds, the (B,) sums of the mean distances from each to the other."""
    with torch.no_grad():
        distances = torch.cdist(first, second)
    there = first - second.gather(1, distances.argmin(2)[..., None].expand(-1, -1, 3))
    back = second - first.gather(1, distances.argmin(1)[..., None].expand(-1, -1, 3))
    return there.norm(dim=2).mean(1) + back.norm(dim=2).mean(1)


def surface_losses(clouds: Tensor, edge: float) -> tuple[Tensor, Tensor]:
    """Return how far the edges to each point's neighbours are from this length, and the Laplacian's mean size."""
    with torch.no_grad():
        near = torch.cdist(clouds, clouds).topk(NEIGHBOURS + 1, largest=False).indices[..., 1:]
    edges = clouds.gather(1, near.flatten(1)[..., None].expand(-1, -1, 3)).view(*near.shape, 3) - clouds[:, :, None]
    return (edges.norm(dim=3) - edge).abs().mean(), edges.mean(2).norm(dim=2).mean()


def train_generator(
    generator: Generator,
    encoder: LeafEncoder | None,
    leaves: Sequence[RealLeaf],
    budget: Budget,
    rng: np.random.Generator,
    rate: float = 3e-3,
) -> int:
    """Train in place, on the generator's device; without an encoder, without the distribution losses.

    Half of a batch rebuilds real leaves from their own skeletons. The other half grows on built skeletons, as
    leaves will later, and is held to the distribution of the real ones.
    """
    device = next(generator.parameters()).device
    half = HALF_BATCH[device.type]
    leaves = [*leaves, *(leaf.mirrored() for leaf in leaves)]
    clouds = clouds_of(leaves, device)
    if encoder:
        embedded = torch.cat([encoder(some) for some in clouds.split(256)])
        mean, whitening = whitener(embedded)
        real = (embedded[torch.from_numpy(rng.permutation(len(embedded))[:512])] - mean) @ whitening
    crowd: list[Tensor] = []
    batches: list[tuple[Seeds, Tensor]] = []

    def next_batch() -> tuple[Seeds, Tensor]:
        if len(batches) == BATCHES_KEPT and rng.random() < 0.9:
            return batches[rng.integers(BATCHES_KEPT)]
        chosen = rng.integers(len(leaves), size=half)
        own = [leaves[index].skeleton for index in chosen]
        built = [build(one.breadth, rng, len(one.petiole) > 0) for one in own]
        batches[:] = [*batches[1 - BATCHES_KEPT :], (sow(own + built, rng, device), clouds[chosen])]
        return batches[-1]

    def loss() -> Tensor:
        seeds, targets = next_batch()
        styles = generator.stylist(targets)
        styles = torch.cat([0.95 * styles + 0.3 * torch.randn_like(styles), torch.randn_like(styles)])
        offsets = generator(seeds, styles)
        made, scales = seeds.points + offsets, seeds.breadths.sqrt()  # so that all blades have about one area
        slipped = ((offsets / scales).norm(dim=2) * seeds.on_skeleton).sum() / seeds.on_skeleton.sum()
        uneven, rough = surface_losses(made / scales, 1.2 * (0.7 / POINTS) ** 0.5)
        unlike = chamfer(made[:half] / scales[:half], targets / scales[:half]).mean()
        total = SKELETON * slipped + CHAMFER * unlike + EDGES * uneven + SMOOTHNESS * rough
        if encoder:
            crowd[:] = [
                *(one.detach() for one in crowd[1 - CROWD // half :]),
                (encoder(made[half:]) - mean) @ whitening,
            ]
            if len(crowd) == CROWD // half:
                total = total + DISTRIBUTION * len(crowd) * distribution_loss(real, torch.cat(crowd))
        return total

    return optimise(generator, loss, budget, rate)
