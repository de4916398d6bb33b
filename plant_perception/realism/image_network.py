"""The thesis's image predictor: a ResNet-18 that learns from scratch to choose, then to compare, then to score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from plant_perception.errors import InputError
from plant_perception.model import Skeleton
from plant_perception.realism.feature_network import HEADROOM
from plant_perception.realism.rendering import SKY, common_extent, render

CROP = 7 / 8  # of a picture, as 224 is of 256
TAKES = 3  # unsteady renders of each view
HIDDEN = 2000
CHECK = 10  # steps over which the loss is averaged to tell a plateau
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Recipe:
    pixels: int = 64
    steps: int = 150  # in each stage
    batch: int = 32  # pictures
    width: int = 64  # channels of the first layer, which is 64 in ResNet-18
    seed: int = 0


@dataclass(frozen=True)
class Album:
    """Each plant's training pictures, at one scale."""

    pictures: np.ndarray  # (N, TAKES * VIEWS, pixels, pixels)
    extent: float


def album_of(skeletons: Sequence[Skeleton], recipe: Recipe) -> Album:
    rng, extent = np.random.default_rng(recipe.seed), common_extent(skeletons)
    takes = [[render(skeleton, recipe.pixels, extent, rng) for _ in range(TAKES)] for skeleton in skeletons]
    return Album(np.reshape(takes, (len(skeletons), -1, recipe.pixels, recipe.pixels)), extent)


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first, self.second = _convolution(inputs, outputs, 3, stride), _convolution(outputs, outputs, 3, 1)
        self.shortcut = _convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
        nn.init.zeros_(self.second.get_parameter("1.weight"))  # a block that starts as its shortcut trains sooner

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return (self.second(self.first(maps).relu()) + self.shortcut(maps)).relu()


class ImageNetwork(nn.Module):
    camera: torch.Tensor  # the pixels and the extent of the pictures that it learned from
    floor: torch.Tensor

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        widths = [width * times for times in (1, 1, 1, 2, 2, 4, 4, 8, 8)]
        stem = _convolution(1, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        self.trunk = nn.Sequential(*stem, *map(Block, widths, widths[1:]), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.comparer = nn.Linear(widths[-1], 1, bias=False)
        self.scorer = nn.Sequential(nn.Linear(widths[-1], HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1), nn.LeakyReLU())
        self.register_buffer("camera", torch.zeros(2))
        self.register_buffer("floor", torch.zeros(()))

    def embed(self, pictures: np.ndarray) -> torch.Tensor:
        return self.trunk(SKY - torch.from_numpy(pictures).to(self.floor.device)[:, None] / 255)

    def forward(self, pictures: np.ndarray) -> torch.Tensor:
        return self.scorer(self.embed(pictures))[:, 0] + self.floor

    def lead(self, pictures: np.ndarray) -> torch.Tensor:
        """Return how much better the first of each two pictures is. Both go through the same weights."""
        embedded = self.embed(pictures)
        return self.comparer(embedded[::2] - embedded[1::2])[:, 0]

    @torch.no_grad()
    def score(self, skeletons: Sequence[Skeleton]) -> np.ndarray:
        """Return each plant's mean score over its five views."""
        pixels, extent = int(self.camera[0]), float(self.camera[1])
        side = round(CROP * pixels)
        middle = slice((pixels - side) // 2, (pixels + side) // 2)
        self.eval()
        return np.array([self(render(one, pixels, extent)[:, middle, middle]).mean().item() for one in skeletons])


def train_image_network(
    album: Album,
    scores: np.ndarray,
    outcomes: np.ndarray,
    known: np.ndarray,
    recipe: Recipe,
    device: torch.device = CPU,
    on_progress: Callable[[float, float], None] = lambda done, total: None,
) -> ImageNetwork:
    """Learn from the `known` plants, and from the (V, 2) winners and losers of the votes between two of them."""
    outcomes = outcomes[np.isin(outcomes, known).all(axis=1)]
    if not len(outcomes):
        raise InputError("no vote is between two of the plants that are trained on. Collect more votes.")
    torch.manual_seed(recipe.seed)
    rng, network, side = np.random.default_rng(recipe.seed), ImageNetwork(recipe.width), round(CROP * recipe.pixels)
    network.camera.copy_(torch.tensor([recipe.pixels, album.extent]))
    network.floor.fill_(scores[known].min() - HEADROOM)
    nn.init.constant_(network.get_parameter("scorer.2.bias"), scores[known].mean() - network.floor.item())
    network.to(device)
    targets = torch.tensor(scores, dtype=torch.float32, device=device)
    crops = np.lib.stride_tricks.sliding_window_view(album.pictures, (side, side), axis=(2, 3))

    def shown(plants: np.ndarray) -> np.ndarray:
        take, row, column = rng.integers(crops.shape[1:4], size=(plants.size, 3)).T
        return crops[plants.ravel(), take, row, column]

    def choose() -> torch.Tensor:
        leads = network.lead(shown(rng.choice(outcomes, recipe.batch // 2)))
        return functional.binary_cross_entropy_with_logits(leads, torch.ones_like(leads))

    def compare() -> torch.Tensor:
        pairs = rng.choice(known, (recipe.batch // 2, 2))
        return functional.mse_loss(network.lead(shown(pairs)), targets[pairs[:, 0]] - targets[pairs[:, 1]])

    def score() -> torch.Tensor:
        plants = rng.choice(known, recipe.batch)
        return functional.mse_loss(network(shown(plants)), targets[plants])

    for stage, loss_of in enumerate((choose, compare, score)):
        optimiser, losses = torch.optim.Adam(network.parameters(), 3e-4), []
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=recipe.steps // 100 + 1)
        for step in range(1, recipe.steps + 1):
            optimiser.zero_grad()
            (loss := loss_of()).backward()
            optimiser.step()
            losses.append(loss.item())
            if step % CHECK == 0:
                plateau.step(np.mean(losses[-CHECK:]))
            on_progress(stage * recipe.steps + step, 3 * recipe.steps)
    return network
