"""Fits the leaf matcher's costs by maximum likelihood of the true matchings, which also calibrates its confidences."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from plant_perception.learning.tracker.examples import Example
from plant_perception.tracking.cues import Cues
from plant_perception.tracking.leaves import ROUNDS, cues_of, next_belief, normalised, pair_scores, perceptron
from plant_perception.tracking.transport import soft_plans

WIDTHS = {"pairs": (48, 24), "poses": (12,)}
MEMBERS = 3  # networks that are fitted apart, and whose scores are averaged
BATCH = 48
RATE, DECAY = 6e-3, 0.3
NOISE = 0.22  # on each cue, in its standard deviations


def fit(
    rng: np.random.Generator, examples: Sequence[Example], epochs: int, on_epoch: Callable[[int, float], None]
) -> dict[str, np.ndarray]:
    """Fit each round's networks on the beliefs that the rounds before it leave. `on_epoch` gets the round and loss."""
    weights: dict[str, np.ndarray] = {}
    for stage in range(ROUNDS):
        cues = [cues_of(example.tracks, example.organs, example.belief) for example in examples]
        truths = [example.truth[one.pairs[1:]] for example, one in zip(examples, cues, strict=True)]
        members = [_descend(rng, cues, truths, stage, epochs, on_epoch) for _ in range(MEMBERS)]
        weights |= {name: np.concatenate([member[name] for member in members]) for name in members[0]}
        if stage + 1 < ROUNDS:
            examples = [
                replace(
                    example, belief=next_belief(example.tracks, example.organs, example.belief, one, weights, stage)
                )
                for example, one in zip(examples, cues, strict=True)
            ]
    return weights


def _descend(
    rng: np.random.Generator,
    cues: Sequence[Cues],
    truths: Sequence[np.ndarray],
    stage: int,
    epochs: int,
    on_epoch: Callable[[int, float], None],
) -> dict[str, np.ndarray]:
    generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
    rows = {"pairs": [one.of_pairs for one in cues], "poses": [one.of_poses for one in cues]}
    scales, parameters = {}, {}
    for kind, widths in WIDTHS.items():
        sample = np.concatenate(rows[kind][:: len(cues) // 2000 + 1])
        scales[kind] = sample.mean(axis=0), sample.std(axis=0) + 0.05
        for layer, (inputs, outputs) in enumerate(pairwise([sample.shape[1], *widths, 1])):
            name = f"{stage}.{kind}.{layer}"
            parameters[f"{name}.weight"] = torch.randn(1, inputs, outputs, generator=generator) / inputs**0.5
            parameters[f"{name}.bias"] = torch.zeros(1, 1, outputs)
    optimiser = torch.optim.AdamW([tensor.requires_grad_() for tensor in parameters.values()], RATE, weight_decay=DECAY)
    batches = len(cues) // BATCH + 1
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=epochs * batches + 1, pct_start=0.15)
    noise = NOISE * rng.standard_normal(2**22, np.float32)
    for _ in range(epochs):
        total = 0.0
        for batch in np.array_split(rng.permutation(len(cues)), batches):
            scores = []
            for kind, (mean, deviation) in scales.items():
                values = (np.concatenate([rows[kind][index] for index in batch]) - mean) / deviation
                values += np.resize(noise[rng.integers(2**21) :][: values.size], values.shape)
                scores.append(perceptron(torch.from_numpy(values), parameters, f"{stage}.{kind}"))
            of_pairs, of_poses = (
                np.split(score.detach().numpy(), np.cumsum([len(rows[kind][index]) for index in batch])[:-1])
                for kind, score in zip(scales, scores, strict=True)
            )
            results = map(_surprise, (cues[i] for i in batch), (truths[i] for i in batch), of_pairs, of_poses)
            losses, *slopes = zip(*results, strict=True)
            optimiser.zero_grad()
            torch.autograd.backward(
                scores, [torch.tensor(np.concatenate(slope) / len(batch)).float() for slope in slopes]
            )
            torch.nn.utils.clip_grad_norm_(parameters.values(), 3.0)
            optimiser.step()
            schedule.step()
            total += sum(losses)
        on_epoch(stage, total / len(cues))
    weights = {name: tensor.detach().numpy() for name, tensor in parameters.items()}
    for kind, (mean, deviation) in scales.items():  # fold the scaling into the first layer
        weights[f"{stage}.{kind}.0.weight"] /= deviation[:, None]
        weights[f"{stage}.{kind}.0.bias"] -= mean[None] @ weights[f"{stage}.{kind}.0.weight"]
    return weights


def _surprise(
    cues: Cues, truth: np.ndarray, of_pairs: np.ndarray, of_poses: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return minus the log probability of the true matching, and its slopes by the pair and pose scores."""
    pose = cues.pairs[0]
    plans, evidence = soft_plans(pair_scores(cues, of_pairs), rounds=12)
    every, true = evidence + of_poses, np.bincount(pose, truth * of_pairs, len(of_poses)) + of_poses
    believed, needed = normalised(every), normalised(true)
    weight = min(1.0, 8 / cues.shape[2])  # or plants with many leaves would be all that counts
    loss = np.logaddexp.reduce(every) - np.logaddexp.reduce(true)
    return (
        weight * loss,
        weight * (believed[pose] * plans[cues.pairs] - needed[pose] * truth),
        weight * (believed - needed),
    )
