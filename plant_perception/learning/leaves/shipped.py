"""Train the shipped leaf model, a part at a time: `python -m plant_perception.learning.leaves.shipped --help`.

LEAVES is an .npz of real leaves: `points` of all in a row, each around its attachment, where each `ends`, and
the nearest point of its plant's `stems`.
"""

from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
import typer

from plant_perception.learning.leaves.correcting import Examples, errors_of, examples_of, joined, train_corrector
from plant_perception.learning.leaves.generating import clouds_of, train_encoder, train_generator
from plant_perception.learning.leaves.schedule import Budget
from plant_perception.learning.leaves.tuning import save_tuning, tune
from plant_perception.networks.device import choose_device
from plant_perception.synthesis.leaves.generated import generate_sheets
from plant_perception.synthesis.leaves.generator import Generator, LeafEncoder
from plant_perception.synthesis.leaves.procedural import procedural_sheet
from plant_perception.synthesis.leaves.scanning import LeafScan, clean_scan, scan
from plant_perception.synthesis.leaves.skeletons import FEWEST_TO_LEARN_FROM, RealLeaf, extract_all, kind_of
from plant_perception.traits.classical import METHODS, defaults_of
from plant_perception.traits.corrector import RibbonCorrector
from plant_perception.traits.leaf import LeafCloud
from plant_perception.traits.models import leaf_network, save_leaf_network

CHUNK = 2000  # scans that a worker makes at a time
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def encoder(leaves: Path, out: Path, name: str = "encoder", seconds: float = 30, seed: int = 0) -> None:
    """Train a leaf encoder."""
    torch.manual_seed(seed)
    real, network = _read(leaves, seed), LeafEncoder()
    clouds = clouds_of([*real, *(leaf.mirrored() for leaf in real)], choose_device())
    print(name, train_encoder(network, clouds, Budget(seconds)), "steps")
    save_leaf_network(network, out, name)


@app.command()
def generator(leaves: Path, out: Path, kind: str, seconds: float = 120, distribution: bool = True) -> None:
    """Train the narrow or the broad generator. The distribution losses need the encoder in OUT."""
    torch.manual_seed(0)
    device, real = choose_device(), [leaf for leaf in _read(leaves) if kind_of(leaf.skeleton.breadth) == kind]
    network, encoder = (
        Generator().to(device),
        leaf_network(LeafEncoder, out, "encoder", device) if distribution else None,
    )
    print(kind, train_generator(network, encoder, real, Budget(seconds), np.random.default_rng(0)), "steps")
    save_leaf_network(network, out, kind if distribution else f"{kind}_plain")


@app.command()
def corrector(
    leaves: Path, out: Path, scans: int = 200_000, generated: int = 2000, seconds: float = 600, workers: int = 2
) -> None:
    """Train the corrector on procedural leaves, and for a fifth of the scans on those of the generators in OUT."""
    torch.manual_seed(0)
    device, rng = choose_device(), np.random.default_rng(0)
    sheets = _generated(leaves, out, generated, rng)
    shares = [[sheets[i] for i in rng.integers(generated, size=CHUNK // 5)] for _ in range(scans // CHUNK)]
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        parts = [Examples(*map(torch.from_numpy, part)).to(device) for part in pool.map(_scan, range(scans), shares)]
    network, batch = RibbonCorrector(), 2048 if device.type == "cuda" else 256
    print(
        "corrector", train_corrector(network, joined(parts[2:]), Budget(seconds), 3e-3, batch, bfloat16=True), "steps"
    )
    save_leaf_network(network, out, "corrector")
    for name, examples in (("trained on", joined(parts[-2:])), ("kept apart", joined(parts[:2]))):
        errors, overshoots = errors_of(network, examples)
        print(name, "error", errors.mean(axis=0), "within 2 sd", (overshoots <= 1).mean(axis=0))


@app.command()
def settle(leaves: Path, out: Path, scans: int = 40_000, seconds: float = 30) -> None:
    """Show the corrector in OUT that real leaves, rough as they are, are whole where they reach their stem.

    They have no measured size. Those that it takes for partly hidden get the usual correction of the others.
    """
    torch.manual_seed(0)
    cpu = torch.device("cpu")
    network = deepcopy(leaf_network(RibbonCorrector, out, "corrector", cpu))
    whole = [
        LeafScan(leaf, np.ones(3), 1.0)
        for leaf in _clouds(leaves)
        if len(leaf.points) >= FEWEST_TO_LEARN_FROM
        and np.linalg.norm(np.asarray(leaf.stem)) < 0.05 * np.linalg.norm(np.ptp(leaf.points, axis=0))
    ]
    real = examples_of(whole)
    found = network(real.slices.float(), real.overall)
    right = found.completeness > 0.95
    factors = torch.where(right[:, None], found.log_factors, found.log_factors[right].median(0).values)
    real = real._replace(log_factors=factors + 0.02 * torch.randn_like(factors))
    made = [Examples(*map(torch.from_numpy, _scan(seed, []))) for seed in range(scans // CHUNK)]
    mistaken = Examples(*(column[~right] for column in real))
    train_corrector(network, joined([*made, real, real, *12 * [mistaken]]), Budget(seconds), 5e-4, 128, bfloat16=True)
    save_leaf_network(network, out, "corrector")


@app.command()
def classical(leaves: Path, out: Path, scans: int = 60, trials: int = 24) -> None:
    """Tune the three classical estimators on whole leaves from the generators in OUT."""
    rng = np.random.default_rng(0)
    scanned = [clean_scan(sheet, rng) for sheet in _generated(leaves, out, scans, rng)]
    for method in METHODS:
        save_tuning(tune(method, defaults_of(method), scanned, range(trials)), out, method)


def _generated(leaves: Path, model: Path, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    breadths = rng.choice([leaf.skeleton.breadth for leaf in _read(leaves)], count)
    return generate_sheets(model, breadths.tolist(), rng, choose_device())


def _scan(seed: int, sheets: list[np.ndarray]) -> list[np.ndarray]:
    rng = np.random.default_rng([1, seed])
    sheets = sheets + [procedural_sheet(rng) for _ in range(CHUNK - len(sheets))]
    return [column.numpy() for column in examples_of(map(partial(scan, rng=rng), sheets))]


def _read(path: Path, seed: int = 0) -> list[RealLeaf]:
    return extract_all(_clouds(path), np.random.default_rng(seed))


def _clouds(path: Path) -> list[LeafCloud]:
    with np.load(path) as stored:
        clouds = np.split(stored["points"].astype(np.float32), stored["ends"][:-1])
        return [LeafCloud(points, np.zeros(3), stem) for points, stem in zip(clouds, stored["stems"], strict=True)]


if __name__ == "__main__":
    app()
