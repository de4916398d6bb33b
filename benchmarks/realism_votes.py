"""Recover a planted rule from simulated votes. `--image` adds the image network, which takes a few minutes."""

import sys
import time

import numpy as np

from plant_perception.realism.feature_network import train_feature_network
from plant_perception.realism.features import features_of
from plant_perception.realism.image_network import Recipe, album_of, train_image_network
from plant_perception.realism.importances import by_family, forest_importances
from plant_perception.realism.validation import Validation, cross_validate
from plant_perception.realism.votes import scale, without_one_sided
from plant_perception.synthesis.votes import RULE, planted_scores, random_tree, simulated_votes

TREES, VOTERS = 200, 150


def show(title: str, validation: Validation) -> None:
    print(f"{title} (CPU so far {time.process_time():.0f} s)")
    for name, fit in validation.items():
        print(f"  {name:9} Pearson {fit.pearson:6.3f}  Spearman {fit.spearman:6.3f}  RMSE {fit.rmse:.2f}")


def main() -> None:
    rng = np.random.default_rng(1)
    trees = [random_tree(rng) for _ in range(TREES)]
    features = np.array([features_of(tree) for tree in trees])
    planted = planted_scores(features)
    votes, dropped = without_one_sided(simulated_votes(rng, planted, VOTERS))
    scores = scale(votes)
    jod, seen = scores.jod, len(np.unique(np.sort(votes.pairs), axis=0)) / (TREES * (TREES - 1) / 2)
    print(f"{len(votes.choices)} votes on {seen:.0%} of the pairs; {len(dropped)} of {VOTERS} voters dropped")
    print(f"JOD against planted: Pearson {np.corrcoef(jod, planted)[0, 1]:.3f}", end="; ")
    print(f"intervals hold {np.mean((scores.low < planted) & (planted < scores.high)):.0%} of the planted scores")

    shares, validation = forest_importances(features, jod, trees=100)
    print("planted:", *RULE, "\nfound:", *(f"{name} {share:.2f}" for name, share in by_family(shares)[:4]))
    show("forest", validation)

    def by_features(known: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        return train_feature_network(features[known], jod[known]).predict(features[unseen])

    def by_images(known: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        network = train_image_network(album_of(trees, Recipe()), jod, votes.outcomes, known, Recipe())
        return network.score([trees[index] for index in unseen])

    show("feature network", cross_validate(by_features, jod))
    if "--image" in sys.argv:
        show("image network", cross_validate(by_images, jod, splits=1))


if __name__ == "__main__":
    main()
