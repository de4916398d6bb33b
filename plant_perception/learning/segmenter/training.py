"""The training loop, which carries on from its last checkpoint."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from plant_perception.errors import InputError
from plant_perception.io.writing import replacing
from plant_perception.learning.muon import Muon
from plant_perception.learning.segmenter.batches import Batch, Batches, losses
from plant_perception.learning.segmenter.nursery import LabelledPlant, Nursery
from plant_perception.networks.weights import save_weights
from plant_perception.segmentation.models import trained_network, weights_file
from plant_perception.segmentation.network import Network, Task

CHECKPOINT_SECONDS = 20
REPLAY = 64  # recent batches from which a repeat is drawn


@dataclass(frozen=True)
class Recipe:
    task: Task
    steps: int
    learning_rate: float = 3e-4
    batch_points: int = 12_000
    repeats: int = 2  # steps for each new batch, since making one takes longer than learning from it
    without: tuple[str, ...] = ()  # species that are not to be simulated
    seed: int = 0


def train(
    plants: Sequence[LabelledPlant],
    recipe: Recipe,
    folder: Path,
    *,
    start: Path | None,
    device: torch.device,
    workers: int = 0,
    on_progress: Callable[[int, int], None] | None = None,
    on_losses: Callable[[torch.Tensor], None] | None = None,
) -> None:
    """Train one network into `folder`, from the segmenter in `start` or from nothing.

    After each step, `on_losses` gets its losses, and `on_progress` the steps done and their total.
    """
    torch.manual_seed(recipe.seed)
    network = deepcopy(trained_network(start, recipe.task, device)) if start else Network(recipe.task).to(device)
    network.train().requires_grad_(True)
    matrices, vectors = ([one for one in network.parameters() if one.ndim == rank] for rank in (2, 1))
    optimisers = Muon(matrices), torch.optim.Adam(vectors, betas=(0.9, 0.98), fused=device.type == "cuda")
    folder.mkdir(parents=True, exist_ok=True)
    job = f"{recipe} on {len(plants)} plants of {sum(len(plant.points) for plant in plants)} points"
    checkpoint = _Checkpoint(folder / f"{recipe.task}.checkpoint", job, (network, *optimisers))
    step = checkpoint.restore()

    batches = Batches(Nursery(plants, recipe.without), recipe.task, recipe.batch_points, recipe.seed)
    batches[0]  # compiles the loops once, before the workers fork
    numbers = range(step // recipe.repeats, math.ceil(recipe.steps / recipe.repeats))
    recent: deque[Batch] = deque(maxlen=REPLAY)
    for fresh in torch.utils.data.DataLoader(batches, batch_size=None, sampler=numbers, num_workers=workers):
        recent.append(fresh.to(device))
        for repeat in range(min(recipe.repeats, recipe.steps - step)):
            rng = np.random.default_rng([recipe.seed, 1, step])
            batch = recent[rng.integers(len(recent)) if repeat else -1].turned(rng)
            parts = losses(network(batch.context, batch.pyramid), batch)
            network.zero_grad()
            parts.sum().backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            for optimiser in optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = recipe.learning_rate * _schedule(step / recipe.steps)
                optimiser.step()
            step += 1
            if time.monotonic() > checkpoint.due:
                checkpoint.save(step)
            if on_losses:
                on_losses(parts.detach())
            if on_progress:
                on_progress(step, recipe.steps)
    checkpoint.save(step)
    save_weights(network, weights_file(folder, recipe.task))


def _schedule(progress: float) -> float:
    """Warm up, hold, then fall to nothing."""
    return min(0.02 + progress / 0.03, 1.0, (1 - progress) / 0.7)


@dataclass
class _Checkpoint:
    path: Path
    job: str
    parts: tuple[Network | torch.optim.Optimizer, ...]
    due: float = 0.0

    def save(self, step: int) -> None:
        state = {"job": self.job, "step": step, "parts": [part.state_dict() for part in self.parts]}
        with replacing(self.path) as scratch:
            torch.save(state, scratch)
        self.due = time.monotonic() + CHECKPOINT_SECONDS

    def restore(self) -> int:
        """Return the number of steps done so far."""
        if not self.path.exists():
            return 0
        state = torch.load(self.path, map_location="cpu", weights_only=True)
        if state["job"] != self.job:
            raise InputError(f"{self.path.parent} holds a training with other clouds or options; choose another --out")
        for part, stored in zip(self.parts, state["parts"], strict=True):
            part.load_state_dict(stored)
        return int(state["step"])
