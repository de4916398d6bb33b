"""Train the shipped plausibility model on the real `train` plants and on simulated ones. It takes some minutes."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from real_scans import real_scans
from safetensors.numpy import save_file

from plant_perception.learning.plausibility.breaking import Specimen
from plant_perception.learning.plausibility.examples import examples, simulated_scan, specimen_of
from plant_perception.learning.plausibility.fitting import KINDS, calibrated, fit, held_out_odds
from plant_perception.model import Cloud
from plant_perception.realism.features import shape_features
from plant_perception.realism.plausibility import SHIPPED
from plant_perception.synthesis.forms import FORMS

ROUNDS, SIMULATED = 2, 30  # each round breaks every real scan anew, and this many fresh plants of each species
SEGMENTED = 0.2
POINTS = 10_000

Kin = tuple[list[str], list[Specimen]]  # the plants' names, and their scans


def real_kin(rng: np.random.Generator, split: str) -> dict[str, Kin]:
    """Group the scans by set and species, within which they could be neighbours."""
    groups: dict[str, Kin] = defaultdict(lambda: ([], []))
    for scan in real_scans(split):
        kept = rng.permutation(len(scan.points))[:POINTS]
        names, specimens = groups[f"{scan.collection} {scan.species}"]
        names.append(scan.plant)
        specimens.append(specimen_of(Cloud(scan.points[kept], scan.organs[kept])))
    return groups


def training_rows(rng: np.random.Generator) -> Iterator[tuple[np.ndarray, int, str, bool]]:
    real = real_kin(rng, "train")
    for number in range(ROUNDS):
        for names, specimens in real.values():
            for index, kind, skeleton in examples(rng, specimens, SEGMENTED):
                yield shape_features(skeleton), KINDS.index(kind), names[index], True
        for species in FORMS:
            specimens = [specimen_of(simulated_scan(rng, species)) for _ in range(SIMULATED)]
            for index, kind, skeleton in examples(rng, specimens, SEGMENTED):
                yield shape_features(skeleton), KINDS.index(kind), f"{species}{number}_{index}", False


if __name__ == "__main__":
    features, kinds, plants, is_real = map(np.array, zip(*training_rows(np.random.default_rng(0)), strict=True))
    odds = held_out_odds(features, kinds, plants)
    save_file(calibrated(fit(features, kinds), odds[is_real & (kinds == 0)]), SHIPPED)
    print(f"Trained on {len(kinds)} examples, and wrote {SHIPPED}")
