"""Tell real `test` plants, and fresh simulated ones, from broken copies. `--segmenter` withholds the organs."""

import sys

import numpy as np
from sklearn.metrics import roc_auc_score
from train_plausibility import real_kin

from plant_perception.learning.plausibility.breaking import FAULTS, Specimen
from plant_perception.learning.plausibility.examples import examples, simulated_scan, specimen_of
from plant_perception.realism.plausibility import DOUBTFUL, plausibility_of
from plant_perception.synthesis.forms import FORMS
from plant_perception.synthesis.species import SEASON


def scored(rng: np.random.Generator, kin: list[Specimen]) -> list[tuple[str, float]]:
    made = examples(rng, kin, segmented="--segmenter" in sys.argv, varied=False)
    return [(kind, plausibility_of(skeleton)) for _, kind, skeleton in made]


def show(title: str, rows: list[tuple[str, float]]) -> None:
    kinds, values = map(np.array, zip(*rows, strict=True))
    sound, flagged = kinds == "intact", values < DOUBTFUL
    parts = [sound | ~sound, *(sound | (kinds == fault) for fault in FAULTS)]
    areas = "".join(f"{roc_auc_score(sound[part], values[part]):10.3f}" for part in parts)
    print(f"{title:22}{sound.sum():6}{areas}{flagged[sound].mean():15.1%}{flagged[~sound].mean():8.1%}")


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    print(f"{'':22}plants{''.join(f'{name:>10}' for name in ('AUC', *FAULTS))} flagged: sound  broken")
    real = {title: scored(rng, specimens) for title, (_, specimens) in real_kin(rng, "test").items()}
    for title, rows in real.items():
        show(title, rows)
    show("ALL REAL", [row for rows in real.values() for row in rows])
    simulated = []
    for species in FORMS:
        rows = scored(rng, [specimen_of(simulated_scan(rng, species, age)) for age in np.linspace(8, SEASON, 20)])
        show(f"simulated {species}", rows)
        simulated += rows
    show("ALL SIMULATED", simulated)
