"""The default estimator: a fitted ribbon, corrected by a network that has seen many scans of known leaves."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from plant_perception.geometry.sheets import midrib_of
from plant_perception.networks.device import choose_device
from plant_perception.traits.corrector import RibbonCorrector, summarise
from plant_perception.traits.descriptors import Descriptor, describe
from plant_perception.traits.leaf import Estimate, LeafCloud, attempt
from plant_perception.traits.models import leaf_network
from plant_perception.traits.ribbon import fit_ribbon

BATCH = 256


def estimate_all(leaves: Sequence[LeafCloud], folder: Path, device_name: str) -> list[Estimate | None]:
    device = choose_device(device_name)
    corrector = leaf_network(RibbonCorrector, folder, "corrector", device)
    fits = [attempt(_fit, leaf) for leaf in leaves]
    good = [fit for fit in fits if fit]
    corrected = chain.from_iterable(
        _correct(good[start : start + BATCH], corrector, device) for start in range(0, len(good), BATCH)
    )
    return [next(corrected) if fit else None for fit in fits]


def _fit(leaf: LeafCloud) -> tuple[np.ndarray, Descriptor]:
    ribbon = fit_ribbon(leaf)
    return midrib_of(ribbon.placed_sheet).copy(), describe(ribbon)


@torch.inference_mode()
def _correct(
    fits: Sequence[tuple[np.ndarray, Descriptor]], corrector: RibbonCorrector, device: torch.device
) -> list[Estimate]:
    midribs, described = zip(*fits, strict=True)
    slices = torch.from_numpy(np.stack([one.slices for one in described])).to(device)
    overall = torch.from_numpy(np.stack([one.overall for one in described])).to(device)
    found = (*corrector(slices, overall), corrector.strangeness(slices, overall))
    log_factors, log_bounds, completeness, strangeness = (column.cpu().numpy() for column in found)
    sizes = np.array([one.size for one in described]) * np.exp(log_factors)
    deviations = sizes * np.exp(log_bounds) / 2
    unfamiliar = [one.is_lump or bool(strange > 1) for one, strange in zip(described, strangeness, strict=True)]
    readings = np.column_stack([summarise(slices, overall).cpu().numpy(), log_factors, log_bounds, completeness])
    return list(map(Estimate, midribs, sizes, deviations, completeness.clip(0, 1).tolist(), unfamiliar, readings))
