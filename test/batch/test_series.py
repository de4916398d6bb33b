"""What only a whole series shows: files in a shell's order, and a scan in another unit."""

import pytest

from plant_perception import InputError
from plant_perception.batch.order import check_order


def test_files_in_a_shells_order_are_refused_until_they_are_ordered(desk):
    one, two, ten = (desk.scan(f"day{day}.xyz", 10 + day / 5) for day in (1, 2, 10))
    (failure,) = desk.run([one, ten, two]).failures
    assert "day10.xyz would be tracked before day2.xyz" in str(failure) and "scan list" in str(failure)
    assert desk.visits() == []
    for files in ([one, two], [one, ten, two]):  # the second adds only the last day
        assert not desk.run(files, single_plant=True, organs="organ").failures
    assert desk.visits() == ["day1.xyz,field,", "day2.xyz,field,", "day10.xyz,field,"]
    assert desk.run(desk.scan("day3.xyz", 11)).failures


@pytest.mark.parametrize(
    ("names", "is_refused"),
    [
        ("day10.ply day1.ply", True),
        ("week12/scan.ply week3/scan.ply", True),
        ("p_5-10.ply p_5-9.ply", True),
        ("day02.ply day10.ply", False),
        ("may_30.ply june_2.ply", False),
        ("28_may.ply 4_june.ply", False),
        ("10_june.ply 2_may.ply", True),
        ("30-05.ply 02-06.ply", False),
    ],
)
def test_only_an_order_that_comes_from_sorting_as_text_is_in_doubt(names, is_refused):
    try:
        check_order([], [f"/scans/{name}" for name in names.split()])
    except InputError:
        assert is_refused
    else:
        assert not is_refused


def heights(desk):
    return [float(cell) for cell in desk.column("plants", "height_m")]


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(("units", "scale"), [("m", 1), ("mm", 1000)])
def test_a_scan_in_centimetres_is_refused_wherever_it_stands(desk, place, units, scale):
    for index, name in enumerate("abc"):
        desk.scan(f"{name}.xyz", 6 + index, scale=100 if index == place else scale)
    listing = desk.listing("a.xyz,pot,6", "b.xyz,pot,7", "c.xyz,pot,8")
    (failure,) = desk.run(listing, units=units).failures
    assert f"{'abc'[place]}.xyz: it seems to be in cm" in str(failure)
    assert len(desk.visits()) == 2
    assert not desk.run(listing, units="cm").failures
    assert heights(desk) == pytest.approx([heights(desk)[1]] * 3, rel=0.5)
    assert desk.column("plants", "plant_id") == ["1"] * 3


def test_a_stored_scan_in_centimetres_is_named_when_the_next_one_shows_it(desk):
    wrong, right = desk.scan("a.xyz", 6, scale=100), desk.scan("b.xyz", 7)
    desk.run(wrong)
    assert "a.xyz seems to be in cm" in str(desk.run(right).failures[0])
    desk.run(wrong, redo=True, units="cm")
    desk.run(right, units="m")
    assert max(heights(desk)) < 0.1 and desk.column("plants", "plant_id") == ["1", "1"]


def test_the_user_can_insist_on_a_unit(desk):
    small, large = desk.scan("a.xyz", 6), desk.scan("b.xyz", 7, scale=100)
    assert desk.run([small, large], redo=True, units="m").failures
    assert not desk.run(large, redo=True, units="m").failures
    assert heights(desk)[1] > 50 * heights(desk)[0]


@pytest.mark.parametrize(("units", "scale"), [("m", 1), ("mm", 1000)])
def test_a_whole_seasons_growth_is_no_mistake_of_units(desk, units, scale):
    scans = [desk.scan(f"{name}.xyz", age, scale=scale) for name, age in (("a", 1), ("b", 22), ("c", 60))]
    assert not desk.run(scans, units=units).failures


def test_a_file_that_states_its_unit_is_never_told_to_take_another(desk):
    stated = desk.scan("a.xyz", 6, scale=100, heading="Xcm Ycm Zcm organ")
    (failure,) = desk.run([stated, desk.scan("b.xyz", 7, scale=100)], units="mm").failures
    assert "b.xyz: it seems to be in cm" in str(failure) and max(heights(desk)) < 0.1
    (failure,) = desk.run(desk.scan("c.xyz", 7, scale=100, heading="x_m y_m z_m organ"), units="m").failures
    assert "Mend the unit in the file" in str(failure)
