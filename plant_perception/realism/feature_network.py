"""The thesis's feature predictor: narrowing sigmoid layers that end in a leaky rectifier."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from plant_perception.model import Skeleton
from plant_perception.realism.features import feature_names, features_of
from plant_perception.realism.scaling import fit_scaling, scaled

WIDTHS = (64, 16)
SPARSITY = 0.01  # a survey has fewer plants than features, so the first layer pays for each feature that it reads
HEADROOM = 1.0  # JOD between the worst score and the rectifier's bend


class FeatureNetwork(nn.Module):
    scaling: torch.Tensor
    floor: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(len(feature_names()), WIDTHS[0])
        self.rest = nn.Sequential(
            nn.Sigmoid(), nn.Linear(*WIDTHS), nn.Sigmoid(), nn.Linear(WIDTHS[1], 1), nn.LeakyReLU()
        )
        self.register_buffer("scaling", torch.ones(2, len(feature_names())))
        self.register_buffer("floor", torch.zeros(()))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.rest(self.first(inputs))[:, 0] + self.floor

    def inputs(self, features: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(scaled(features, self.scaling.numpy()))

    @torch.no_grad()
    def predict(self, features: np.ndarray) -> np.ndarray:
        return self(self.inputs(features)).numpy()

    def score(self, skeletons: Sequence[Skeleton]) -> np.ndarray:
        return self.predict(np.array([features_of(skeleton) for skeleton in skeletons]))


def train_feature_network(features: np.ndarray, scores: np.ndarray, steps: int = 600, seed: int = 0) -> FeatureNetwork:
    torch.manual_seed(seed)
    network = FeatureNetwork()
    network.scaling.copy_(torch.from_numpy(fit_scaling(features)))
    network.floor.fill_(scores.min() - HEADROOM)
    nn.init.constant_(network.get_parameter("rest.3.bias"), scores.mean() - scores.min() + HEADROOM)
    inputs, targets = network.inputs(features), torch.tensor(scores, dtype=torch.float32)
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=20)
    for _ in range(steps):
        loss = nn.functional.mse_loss(network(inputs), targets) + SPARSITY * network.first.weight.norm(dim=0).sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        plateau.step(loss.item())
    return network
