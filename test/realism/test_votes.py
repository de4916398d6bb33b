import csv
import shutil
from collections import Counter

import numpy as np
import pytest
from pytest import approx

from plant_perception.errors import InputError
from plant_perception.model import Skeleton
from plant_perception.realism.rendering import MARGIN, render
from plant_perception.realism.survey import balanced_pairs, read_survey, write_survey
from plant_perception.realism.votes import Votes, read_votes, scale, without_one_sided
from plant_perception.synthesis.votes import random_tree, simulated_votes


def votes_of(rows, names="abcd"):
    rows = np.array(rows)
    return Votes(tuple(names), np.zeros(len(rows), int), rows[:, :2], rows[:, 2])


def test_three_votes_in_four_are_one_jod():
    scores = scale(votes_of([[0, 1, 0]] * 300 + [[1, 0, 0]] * 100, "abc"), resamples=50)
    assert scores.jod == approx([0.5, -0.5, np.nan], abs=0.002, nan_ok=True)
    assert scores.high[0] - scores.low[0] == approx(0.2, abs=0.06)  # 1.96 binomial errors each way


def test_incomplete_noisy_votes_give_the_planted_scores():
    rng = np.random.default_rng(0)
    planted = rng.normal(0, 1.2, 100)
    votes, dropped = without_one_sided(simulated_votes(rng, planted, voters=50))
    scores, planted = scale(votes, resamples=100), planted - planted.mean()
    assert dropped == ["9", "19", "29", "39", "49"]
    assert np.corrcoef(scores.jod, planted)[0, 1] > 0.95
    assert np.mean((scores.low < planted) & (planted < scores.high)) > 0.8


def test_unanimous_votes_stay_finite_and_separate_groups_are_refused():
    assert 1 < scale(votes_of([[0, 1, 0]] * 20), resamples=0).jod[0] < 5
    with pytest.raises(InputError, match="links 'a' with 'c'"):
        scale(votes_of([[0, 1, 0], [2, 3, 0]]))


@pytest.mark.parametrize("count", [2, 6, 11])
def test_pairs_are_balanced(count):
    rows = balanced_pairs(count, 5 * (count - 1), np.random.default_rng(0))
    assert (np.sort(rows[:, :2].reshape(-1, count, 2), axis=1) == np.arange(count)[:, None]).all()
    pairs = Counter(map(tuple, rows[:, :2]))
    assert pairs == {(a, b): 5 for a in range(count) for b in range(count) if a != b}
    for side in (0, 1):
        assert set(Counter(map(tuple, rows[:, side::2])).values()) == {count - 1}


def test_votes_are_read_as_people_save_them(tmp_path):
    for name in ("votes.csv", "votes (1).csv"):
        (tmp_path / name).write_text("\ufeffVoter;Trial;Left;Right;Choice\nann;1;a;'=b;Right\nann;2;a;c;a\n", "utf-8")
    assert read_votes([tmp_path], ["a", "=b", "c"]).outcomes.tolist() == [[1, 0], [0, 2]]
    with pytest.raises(InputError, match="row 3: the survey has no plant 'c'"):
        read_votes([tmp_path], ["a", "=b"])


def test_a_render_shows_a_pole_at_its_size_and_an_arm_from_five_sides():
    nodes = np.array([[0, 0, 0], [0, 0, 2], [0.5, 0, 2], [0, 0, 2.001]])
    tree = Skeleton(nodes, np.array([-1, 0, 1, 1]), np.array([0.1, 0.1, 0.02, 0.02]), np.zeros(4, int))
    pictures, per_metre = render(tree, 100, extent=2.1), 100 * (1 - 2 * MARGIN) / 2.1
    dark = pictures < 200
    assert dark[:, 50].sum(axis=1).tolist() == [0.2 * per_metre] * 5
    assert (pictures[:, 50] == pictures[0, 50]).all()  # the light stays with the camera
    arms = [np.flatnonzero(picture.any(axis=0)) - 49.5 for picture in dark]
    reaches = 0.5 * per_metre * np.cos(np.radians(72 * np.arange(5)))
    assert [arm[np.abs(arm).argmax()] for arm in arms] == approx(reaches, abs=1.5)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_saves_the_votes_that_were_cast(tmp_path):
    rng, names = np.random.default_rng(0), ["</script><b>", "=1+1", 'é, "x"']
    index = write_survey(tmp_path, {name: random_tree(rng) for name in names}, pairs=4, pixels=32)
    with pytest.raises(InputError, match="has a page already"):
        write_survey(tmp_path, read_survey(tmp_path))
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        chosen = []
        for side in ("left", "right", "right", "left"):
            page.goto(index.as_uri())  # a reload loses nothing
            chosen.append(page.get_attribute(f"#{side} img", "src"))
            page.click(f"#{side}")
        assert "Thank you" in page.inner_text("#status")
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(saved := tmp_path / "votes.csv")
    winners = read_votes([saved], list(read_survey(tmp_path))).outcomes[:, 0]
    views = [int(row[f"{row['choice']}_view"]) - 1 for row in csv.DictReader(saved.read_text("utf-8").splitlines())]
    assert [f"renders/{winner}_{view}.png" for winner, view in zip(winners, views, strict=True)] == chosen
