import numpy as np
import pytest
from plyfile import PlyData

from plant_perception import Corrector, InputError, list_corrections

AGES = (20, 21, 22)


def correct(field, action, *arguments):
    with Corrector(field.folder) as corrector:
        return getattr(corrector, action)(*arguments)


def files(field):
    return {name: field.csv(name) for name in ("plants", "leaves", "branches", "correspondences", "growth")}


def test_a_swap_is_followed_survives_measuring_again_and_is_undone_on_later_visits_too(season):
    ids = season.ids(20)
    one, other = ids[2, 3], ids[2, 4]
    correct(season, "swap", one, other, 2)
    season.visit(23)
    for age in (20, 21, 22, 23):
        season.visit(age, redo=True, plants=(4, 3, 2, 1))
    assert [season.ids(age)[2, 3] for age in (20, 21, 22, 23)] == [one, other, other, other]
    corrected = {
        (row["visit"], row["plant_id"], row["leaf_id"]) for row in season.table("leaves") if "corrected" in row["flags"]
    }
    assert corrected == {(2, *one), (2, *other)}
    correct(season, "undo")
    assert all(ids.items() <= season.ids(age).items() for age in (21, 22, 23))


def test_a_split_and_a_join_cancel_and_the_spent_id_is_not_used_again(season):
    ids = season.ids(22)
    leaf = ids[1, 3]
    correct(season, "split", leaf, 3)
    fresh = season.ids(22)[1, 3]
    assert fresh not in ids.values()
    assert season.ids(21)[1, 3] == leaf
    correct(season, "join", leaf, fresh)
    assert season.ids(22) == ids
    for age in (24, 26, 28):
        season.visit(age)
    assert len(season.ids(28)) > len(ids)
    assert fresh not in season.ids(28).values()


def test_joining_plants_matches_their_leaves_again(season):
    ids = [season.ids(age) for age in AGES]
    plant_id = ids[0][3, 1][0]
    correct(season, "split", plant_id, 2)
    assert {season.ids(age)[3, 1][0] for age in (21, 22)} == {5}
    correct(season, "join", plant_id, 5)
    assert all(ids[0].items() <= season.ids(age).items() for age in AGES)


def test_swapped_plants_are_followed(season):
    one, other = season.ids(20)[1, 1][0], season.ids(20)[2, 1][0]
    correct(season, "swap", one, other, 2)
    season.visit(23)
    assert [season.ids(age)[1, 1][0] for age in (20, 21, 22, 23)] == [one, other, other, other]


def test_an_excluded_leaf_leaves_all_results_also_on_later_visits(season):
    leaf, counts = season.ids(20)[1, 3], [row["leaf_count"] for row in season.table("visits")]
    correct(season, "exclude", leaf)
    assert [row["leaf_count"] + 1 for row in season.table("visits")] == counts
    season.visit(23)
    season.visit(21, redo=True)
    for table, column in (("leaves", "leaf_id"), ("growth", "leaf_id")):
        assert leaf not in {(row["plant_id"], row[column]) for row in season.table(table)}
    for row in season.csv("visits"):
        vertex = PlyData.read(season.folder / row["cloud"])["vertex"]
        assert not np.any((vertex["plant_id"] == leaf[0]) & (vertex["leaf_id"] == leaf[1]))
    correct(season, "undo")
    assert season.ids(23)[1, 3] == leaf


def test_a_leaf_can_be_excluded_on_one_visit(season):
    leaf = season.ids(20)[1, 3]
    correct(season, "exclude", leaf, 3)
    season.visit(23)
    assert [row["visit"] for row in season.table("leaves") if (row["plant_id"], row["leaf_id"]) == leaf] == [1, 2, 4]


def test_a_removed_visit_changes_numbers_but_no_id(season):
    ids = season.ids(22)
    correct(season, "remove_visit", 1)
    assert [(row["visit"], row["source"]) for row in season.csv("visits")] == [("1", "day 21"), ("2", "day 22")]
    assert season.ids(22) == ids
    assert len(list((season.folder / "clouds").iterdir())) == 2


@pytest.mark.parametrize("seed", range(4))
def test_any_corrections_keep_ids_unique_and_undo_to_the_same_tables(season, seed):
    rng, before, made = np.random.default_rng(seed), files(season), 0
    with Corrector(season.folder) as corrector:
        while made < 8:
            plant, other, leaf, other_leaf, visit = rng.integers(1, [6, 6, 9, 9, 4]).tolist()
            pair = [(plant, other), ((plant, leaf), (plant, other_leaf))][rng.integers(2)]
            action, *arguments = [
                ("join", *pair), ("swap", *pair, visit), ("swap", *pair, visit, visit), ("split", pair[0], visit),
                ("exclude", (plant, leaf)), ("remove_visit", visit + 1),
            ][rng.integers(6)]  # fmt: skip
            try:
                getattr(corrector, action)(*arguments)
                made += 1
            except InputError:
                continue
    for table, column in (("plants", "plant_id"), ("leaves", "leaf_id"), ("branches", "branch_id")):
        keys = [(row["visit"], row["plant_id"], row[column]) for row in season.table(table)]
        assert len(set(keys)) == len(keys)
    assert files(season) != before
    with Corrector(season.folder) as corrector:
        for _ in range(made):
            corrector.undo()
    assert files(season) == before
    assert [one.undone for one in list_corrections(season.folder)] == [True] * made


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("join", 1, 2), "both on visit 1"),
        (("join", (1, 1), (2, 1)), "two leaves of one plant"),
        (("split", (1, 1), 1), "not seen both before"),
        (("swap", 1, 9, 2), "no plant 9"),
        (("swap", 1, 2, 3, 2), "neither"),
        (("exclude", (1, 99)), "no leaf 1:99"),
        (("remove_visit", 4), "visits are 1 to 3"),
        (("undo",), "no correction"),
    ],
)
def test_an_impossible_correction_is_refused_and_not_listed(season, arguments, message):
    with pytest.raises(InputError, match=message):
        correct(season, *arguments)
    assert list_corrections(season.folder) == []


def test_only_a_correction_that_others_build_on_must_wait_to_be_undone(season):
    for arguments in (((1, 1), (1, 2), 2), ((1, 2), (1, 3), 3), ((1, 4), (1, 5), 3)):
        correct(season, "swap", *arguments)
    with pytest.raises(InputError, match="correction 2 builds on"):
        correct(season, "undo", 1)
    assert [correct(season, "undo", number).undone for number in (2, 1)] == [True, True]
