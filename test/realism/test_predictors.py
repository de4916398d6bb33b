from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from plant_perception.realism.comparison import differences, leading
from plant_perception.realism.feature_network import train_feature_network
from plant_perception.realism.features import family, feature_names, features_of
from plant_perception.realism.image_network import ImageNetwork, Recipe, album_of, train_image_network
from plant_perception.realism.importances import by_family, forest_importances
from plant_perception.realism.models import load_predictor, save_predictor
from plant_perception.realism.validation import cross_validate
from plant_perception.realism.votes import scale, without_one_sided
from plant_perception.synthesis.votes import RULE, planted_scores, random_tree, simulated_votes


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    trees = [random_tree(rng) for _ in range(150)]
    features = np.array([features_of(tree) for tree in trees])
    votes, _ = without_one_sided(simulated_votes(rng, planted_scores(features), voters=150))
    return SimpleNamespace(trees=trees, features=features, votes=votes, jod=scale(votes, resamples=0).jod)


def test_no_tested_plant_is_trained_on_and_baselines_know_nothing():
    scores = np.append(np.random.default_rng(0).normal(size=200), np.nan)

    def predict(known, unseen):
        assert (len(known), sorted([*known, *unseen])) == (160, list(range(200)))
        return scores[unseen] ** 3

    found = cross_validate(predict, scores)
    assert found["model"].pearson < 0.95 < found["model"].spearman
    assert (found["constant"].pearson, found["random"].pearson) == approx((0, 0), abs=0.15)


def test_the_forest_puts_the_planted_features_first(survey):
    shares, _ = forest_importances(survey.features, survey.jod, trees=25, splits=3)
    assert {name for name, _ in by_family(shares)[:2]} == set(map(family, RULE))


def test_the_feature_network_predicts_unseen_trees(survey):
    network = train_feature_network(survey.features[:120], survey.jod[:120], steps=300)
    assert np.corrcoef(network.score(survey.trees[120:]), survey.jod[120:])[0, 1] > 0.85


def test_a_narrow_image_network_learns_and_is_saved_whole(survey, tmp_path):
    """A miniature with an easy rule; the full network meets the planted rule in benchmarks/realism_votes.py."""
    trees, recipe = survey.trees[:60], Recipe(pixels=32, steps=25, width=8)
    heights = survey.features[:60, feature_names().index("height_m")]
    outcomes = simulated_votes(np.random.default_rng(0), heights, voters=9).outcomes
    network = train_image_network(album_of(trees, recipe), heights, outcomes, np.arange(40), recipe)
    predicted = network.score(trees[40:])
    assert np.corrcoef(predicted, heights[40:])[0, 1] > 0.6
    save_predictor(tmp_path / "model", network)
    assert load_predictor(tmp_path / "model").score(trees[40:43]) == approx(predicted[:3])


def test_the_trunk_is_a_resnet_18():
    # Its published count, less the classifier and two of the three colours.
    assert sum(values.numel() for values in ImageNetwork().trunk.parameters()) == 11_689_512 - 513_000 - 2 * 64 * 49


def test_a_comparison_names_the_planted_difference_and_no_other(survey):
    first, second = survey.features[:75], survey.features[75:].copy()
    second[:, feature_names().index("trunk_length_m")] += 2
    best, *others = leading(differences(first, second))
    assert (best.feature, best.effect, best.second_median - best.first_median) == (
        "trunk_length_m",
        1,
        approx(2, abs=0.2),
    )
    assert best.q_value < 1e-9 < 0.05 < min(row.q_value for row in others)
