"""A mended list or file takes the place of the wrong visit, and of no other."""

import pytest

from plant_perception import Corrector, list_corrections

RIGHT = ["a.xyz,pot,10", "b.xyz,pot,11", "c.xyz,pot,12"]


@pytest.fixture(autouse=True)
def files(desk):
    for name, age in zip("abcd", (10, 11, 12, 13), strict=True):
        desk.scan(f"{name}.xyz", age)


def leaves(desk):
    return sorted(desk.rows("leaves", "length_m", "plant_id", "leaf_id", "flags"))


def correct(desk):
    with Corrector(desk.out) as corrector:
        corrector.exclude((1, 2))
        return corrector.swap((1, 1), (1, 3), 2).number


@pytest.mark.parametrize(
    "wrong",
    [
        ["a.xyz,pot,10", "b.xyz,pot,13", "c.xyz,pot,12"],
        ["a.xyz,pot,10", "b.xyz,pot,12", "c.xyz,pot,11"],
        ["a.xyz,pto,10", "b.xyz,pto,11", "c.xyz,pto,14"],
    ],
    ids=["date", "exchanged dates", "the site's name"],
)
def test_mended_dates_and_names_keep_ids_and_corrections(desk, wrong):
    desk.run(desk.listing(*wrong))
    ids = {row[0]: row[1:3] for row in leaves(desk)}
    swap, before = correct(desk), leaves(desk)
    summary = desk.run(desk.listing(*RIGHT))
    assert (desk.visits(), leaves(desk), summary.visits) == (RIGHT, before, [])
    with Corrector(desk.out) as corrector:
        corrector.undo(swap)
    assert all(ids[row[0]] == row[1:3] for row in leaves(desk))
    assert desk.run(desk.listing(*RIGHT)).warnings == []


@pytest.mark.parametrize("name", ["scans.csv", "mended.csv"])
@pytest.mark.parametrize("row", ["b.xyz,other,11", "d.xyz,pot,11", "a.xyz,pot,11"])
def test_a_wrong_site_or_file_makes_way_and_comes_back_if_listed_again(desk, row, name):
    wrong = [RIGHT[0], row, RIGHT[2]]
    desk.run(desk.listing(*wrong))
    visits, before = desk.visits(), leaves(desk)
    desk.run(desk.listing(*RIGHT, name=name))
    assert desk.visits() == RIGHT
    assert set(desk.column("plants", "plant_id")) == {"1"}
    assert not desk.run(desk.listing(*wrong, name=name)).visits
    assert (desk.visits(), leaves(desk)) == (visits, before)


def test_a_date_so_wrong_that_the_plant_was_a_stranger_is_tracked_again(desk):
    desk.scan("late.xyz", 29)
    desk.run(desk.listing(RIGHT[0], "late.xyz,pot,9"))
    assert len(set(desk.column("plants", "plant_id"))) == 2
    desk.run(desk.listing(RIGHT[0], "late.xyz,pot,29"))
    assert desk.visits() == [RIGHT[0], "late.xyz,pot,29"]
    assert len(set(desk.column("plants", "plant_id"))) == 1


def test_a_list_dates_the_files_that_were_given_directly(desk):
    paths = [desk.folder / name for name in ("a.xyz", "b.xyz", "c.xyz")]
    desk.run(paths)
    before = leaves(desk)
    desk.run(desk.listing(*RIGHT))
    assert (desk.visits(), leaves(desk)) == (RIGHT, before)
    desk.run(paths[1], redo=True, site="pot")
    assert (desk.visits(), leaves(desk)) == (RIGHT, before)


def test_an_undated_file_that_is_exported_again_replaces_its_visit_until_that_is_undone(desk):
    paths = [desk.folder / name for name in ("a.xyz", "b.xyz", "c.xyz")]
    desk.run(paths)
    correct(desk)
    before = leaves(desk)
    desk.scan("b.xyz", 11, heading="X Y Z organ")
    desk.run(paths)
    assert (desk.visits(), leaves(desk)) == (["a.xyz,field,", "b.xyz,field,", "c.xyz,field,"], before)
    assert "replaced" in list_corrections(desk.out)[-1].description
    with Corrector(desk.out) as corrector:
        corrector.undo()
    desk.run(paths)
    assert [visit[0] for visit in desk.visits()] == list("abbc")


@pytest.mark.parametrize(
    ("name", "row"),
    [("scans.csv", "b.xyz,pot,11"), ("more.csv", "b.xyz,pot,10"), ("more.csv", "a.xyz,pot,11")],
    ids=["the list's name used again", "a second scan of the day", "another list names the file by mistake"],
)
def test_a_list_that_only_adds_drops_nothing(desk, name, row):
    desk.run(desk.listing(RIGHT[0]))
    desk.run(desk.listing(row, name=name))
    assert desk.visits() == [RIGHT[0], row]


@pytest.mark.parametrize("is_cumulative", [True, False])
def test_one_file_name_for_each_days_scan(desk, is_cumulative):
    rows, areas = [f"today.xyz,pot,{day}" for day in (10, 11, 12)], []
    for count, age in enumerate((10, 11, 12), 1):
        desk.scan("today.xyz", age)
        desk.run(desk.listing(*rows[0 if is_cumulative else count - 1 : count]))
        areas.append(desk.column("plants", "leaf_area_m2")[-1])
    assert (desk.visits(), desk.column("plants", "leaf_area_m2")) == (rows, areas)


def test_a_visit_stays_if_its_file_is_gone_or_its_successor_is_unusable(desk):
    desk.run(desk.listing(*RIGHT[:2]))
    (desk.folder / "a.xyz").unlink()
    (desk.folder / "empty.xyz").touch()
    assert len(desk.run(desk.listing(RIGHT[0], "c.xyz,pot,10", "empty.xyz,pot,11")).failures) == 2
    assert desk.visits() == [RIGHT[0], "c.xyz,pot,10", RIGHT[1]]


def test_another_plant_under_the_same_name_does_not_take_over_the_id(desk):
    paths = [desk.folder / name for name in ("a.xyz", "b.xyz")]
    desk.run(paths)
    desk.scan("b.xyz", 7, species="maize")
    desk.run(paths)
    assert desk.column("plants", "plant_id") == ["1", "2"]
    desk.scan("b.xyz", 11, heading="X Y Z organ")
    desk.run(paths)
    assert desk.column("plants", "plant_id") == ["1", "1"]


def test_a_listed_file_that_is_measured_again_by_itself_stays_at_its_site(desk):
    desk.run(desk.listing(*RIGHT[:2]))
    desk.run(desk.folder / "b.xyz", redo=True)
    assert desk.visits() == RIGHT[:2]


def test_a_removed_visit_stays_removed_when_its_site_is_renamed(desk):
    desk.run(desk.listing("a.xyz,pto,10", "b.xyz,pto,11"))
    with Corrector(desk.out) as corrector:
        corrector.remove_visit(2)
    assert not desk.run(desk.listing(*RIGHT[:2])).failures
    assert desk.visits() == RIGHT[:1]


def test_a_renamed_file_frees_its_old_name_for_the_next_scan(desk):
    desk.run(latest := desk.folder / "a.xyz")
    desk.run(latest.rename(desk.folder / "first.xyz"))
    desk.run((desk.folder / "b.xyz").rename(latest))
    assert desk.visits() == ["first.xyz,field,", "a.xyz,field,"]


def test_a_file_that_changed_along_with_its_date_is_pointed_out(desk):
    desk.run(desk.listing(*RIGHT[:2]))
    desk.scan("b.xyz", 11, heading="X Y Z organ")
    (warning,) = desk.run(desk.listing(RIGHT[0], "b.xyz,pot,12")).warnings
    assert "beside that of 2026-05-11" in warning


@pytest.mark.parametrize("is_exported_again", [True, False])
def test_what_was_corrected_in_a_wrong_unit_holds_in_the_right_one(desk, is_exported_again):
    desk.run(paths := [desk.scan("a.xyz", 6, scale=100), desk.scan("b.xyz", 7, scale=100)])
    with Corrector(desk.out) as corrector:
        corrector.exclude((1, 2))
    before = desk.rows("leaves", "plant_id", "leaf_id", "rank")
    if is_exported_again:
        desk.run([desk.scan("a.xyz", 6), desk.scan("b.xyz", 7)])
    else:
        desk.run(paths, redo=True, units="cm")
    assert desk.rows("leaves", "plant_id", "leaf_id", "rank") == before
    assert max(map(float, desk.column("plants", "height_m"))) < 0.1
