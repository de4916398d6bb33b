from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from plant_perception.geometry.sheets import scatter
from plant_perception.learning.leaves.correcting import errors_of, examples_of, train_corrector
from plant_perception.learning.leaves.distributions import cmmd, distribution_loss, fid, precision_recall, realism
from plant_perception.learning.leaves.generating import (
    chamfer,
    clouds_of,
    surface_losses,
    train_encoder,
    train_generator,
)
from plant_perception.learning.leaves.schedule import Budget
from plant_perception.learning.leaves.tuning import error_of, tune
from plant_perception.synthesis.leaves.generator import Generator, LeafEncoder, sow
from plant_perception.synthesis.leaves.procedural import procedural_sheet
from plant_perception.synthesis.leaves.scanning import scan
from plant_perception.synthesis.leaves.skeletons import extract_all
from plant_perception.traits.classical import defaults_of
from plant_perception.traits.corrector import RibbonCorrector
from plant_perception.traits.leaf import LeafCloud
from plant_perception.traits.models import SHIPPED, leaf_network

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Steps(Budget):
    """Counts steps in place of seconds, so that a busy machine learns as much."""

    def shares(self):
        yield from np.arange(self.seconds) / self.seconds


@pytest.fixture
def rng():
    torch.manual_seed(0)
    return np.random.default_rng(0)


def leaves(rng, count):
    return extract_all(
        [LeafCloud(scatter(procedural_sheet(rng, 0.5), 600, rng)[0], np.zeros(3)) for _ in range(count)], rng
    )


def test_the_distribution_metrics_match_their_closed_forms(rng):
    real, same = torch.randn(2, 1000, 4)
    assert fid(real, 2 * same + 1) == pytest.approx(4 + 4 * (2 - 1) ** 2, rel=0.1)
    assert cmmd(real, same) == pytest.approx(0, abs=2)
    assert cmmd(real, same + 1) == pytest.approx(2000 * 1.5**-2 * (1 - np.exp(-1 / 3)), rel=0.15)
    precision, recall = precision_recall(real, 0.2 * same)
    assert (precision > 0.95, recall < 0.2) == (True, True)
    assert realism(real, same).median() > 1 > realism(real, same + 8).max()


def test_the_distribution_loss_pulls_a_set_onto_the_real_one(rng):
    real, made = torch.randn(200, 4), (torch.randn(60, 4) / 3 + 2).requires_grad_()
    optimiser = torch.optim.Adam([made], 0.1)
    for _ in range(60):
        optimiser.zero_grad()
        distribution_loss(real, made).backward()
        optimiser.step()
    assert fid(real, made) < 0.3


def test_the_reconstruction_losses_read_a_planted_offset_and_roughness(rng):
    grid = torch.cartesian_prod(torch.arange(20.0), torch.arange(20.0), torch.zeros(1))[None]
    assert chamfer(grid, grid + torch.tensor([0, 0, 0.25])).item() == pytest.approx(0.5)
    assert surface_losses(grid, 1.15)[0] < 0.25 < 0.8 < surface_losses(2 * grid, 1.15)[0]
    assert (
        surface_losses(grid + torch.randn_like(grid) * torch.tensor([0, 0, 0.5]), 1)[1]
        > 1.3 * surface_losses(grid, 1)[1]
    )


def test_the_encoder_learns_to_know_a_leaf_by_either_half_of_its_points(rng):
    clouds, encoder = clouds_of(leaves(rng, 32), CPU), LeafEncoder()

    def known():
        first, second = (torch.nn.functional.normalize(encoder(half)) for half in clouds.chunk(2, dim=1))
        return ((first @ second.T).argmax(1) == torch.arange(len(clouds))).float().mean()

    before = known()
    train_encoder(encoder, clouds, Steps(80))
    assert known() > max(before, 0.85)


def test_the_generator_learns_to_rebuild_its_leaves(rng, monkeypatch):
    monkeypatch.setattr("plant_perception.learning.leaves.generating.HALF_BATCH", {"cpu": 4})
    real, generator = leaves(rng, 3), Generator()
    seeds, targets = sow([leaf.skeleton for leaf in real], rng, CPU), clouds_of(real, CPU)
    before = chamfer(seeds.points + seeds.guesses, targets).mean()
    train_generator(generator, None, real, Steps(60), rng, rate=5e-3)
    assert chamfer(seeds.points + generator(seeds, generator.stylist(targets)), targets).mean() < 0.98 * before


def test_the_corrector_learns_a_planted_bias(rng):
    scans = [scan(procedural_sheet(rng), rng, hidden=False) for _ in range(300)]
    biased = [replace(one, size=1.2 * one.size) for one in scans]
    corrector = deepcopy(leaf_network(RibbonCorrector, SHIPPED, "corrector", CPU))
    train_corrector(corrector, examples_of(biased[:250]), Steps(60), 1e-3, 32)
    assert np.median(errors_of(corrector, examples_of(biased[250:]))[0]) < 0.06


def test_tuning_mends_a_bad_parameter(rng):
    scans, bad = [scan(procedural_sheet(rng), rng, hidden=False) for _ in range(12)], defaults_of("polynomial")
    bad |= {"slices": 5, "overhang": 1.5}
    tuned = tune("polynomial", bad, scans, range(12))
    assert error_of("polynomial", tuned.parameters, scans) < 0.6 * error_of("polynomial", bad, scans)
