"""Ids and corrections under wrong options and failing disks, through `process` and real files."""

import resource
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from plant_perception import Corrector, InputError, Settings, Study, list_corrections, measure, process
from plant_perception.cli import main
from plant_perception.store.visits import stored_settings
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, spacing_for

RIGHT = {"single_plant": True, "organs": "organ", "units": "m", "up": "z", "estimator": "geodesic"}
WRONG = [{"units": "mm"}, {"up": "y"}, {"organs": "paired"}]
DAYS = 4
LIMITS = st.sampled_from([None, None, None, None, 2_000, 40_000, 150_000, 400_000])  # bytes of any file
LEAVES, VISITS = st.integers(1, 6), st.integers(1, DAYS)


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    """Scan lists of a seedling's first days, by their count. Its field `paired` makes one leaf of every two."""
    folder, measured = tmp_path_factory.mktemp("scans"), {}
    rows = ["path,site,time"]
    for day in range(1, DAYS + 1):
        shoot = SPECIES["tobacco"](0, 19 + day)
        scan = from_shoot(shoot, spacing_for(shoot, 600))
        columns = np.column_stack([scan.points, scan.organs, (scan.organs + 1) // 2])
        np.savetxt(folder / f"{day}.xyz", columns, "%.6g", header="x y z organ paired")
        rows.append(f"{day}.xyz,pot,2026-05-0{day}")
        (folder / f"{day}.csv").write_text("\n".join(rows))

    def measure_once(stretch, settings, threads):
        key = stretch.cloud.points.tobytes(), settings.organs
        return measured.get(key) or measured.setdefault(key, measure(stretch, settings))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("plant_perception.batch.work.measure", measure_once)
        yield {day: folder / f"{day}.csv" for day in range(1, DAYS + 1)}


def run(scans, out, redo=False, **options):
    return process(scans, out, Settings(**RIGHT | options), redo=redo, workers=1)


@contextmanager
def files_of_at_most(size):
    """As under `ulimit -f`."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size or limits[0], limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def tables(folder):
    return {name: (folder / f"{name}.csv").read_text() for name in ("plants", "leaves", "branches", "growth")}


@pytest.mark.parametrize("wrong", WRONG)
def test_ids_and_corrections_come_back_after_a_wrong_redo(lists, tmp_path, wrong):
    run(lists[3], tmp_path)
    plain = tables(tmp_path)
    with Corrector(tmp_path) as corrector:
        corrector.exclude((1, 2))
        corrector.swap((1, 1), (1, 3), from_visit=2)
    corrected = tables(tmp_path)
    assert not run(lists[3], tmp_path, redo=True, **wrong).failures
    assert tables(tmp_path) != corrected
    run(lists[3], tmp_path, redo=True)
    assert tables(tmp_path) == corrected and not any(one.waiting for one in list_corrections(tmp_path))
    with Corrector(tmp_path) as corrector:
        corrector.undo()
        corrector.undo()
    assert tables(tmp_path) == plain


def test_undo_reaches_a_visit_whose_date_was_mended(lists, tmp_path):
    scans = shutil.copytree(lists[3].parent, tmp_path / "scans") / "3.csv"
    run(scans, out := tmp_path / "study")
    with Study(out) as study:
        plain = [(row["visit"], row["leaf_id"], row["length_m"]) for row in study.table("leaves")]
    with Corrector(out) as corrector:
        corrector.swap((1, 1), (1, 3), from_visit=2)
    scans.write_text(scans.read_text().replace("2026-05-02", "2026-05-01T18:00"))
    run(scans, out)
    with Corrector(out) as corrector:
        corrector.undo(1)
    with Study(out) as study:
        assert [(row["visit"], row["leaf_id"], row["length_m"]) for row in study.table("leaves")] == plain


def test_a_correction_whose_cloud_cannot_be_written_is_not_stored(season, capsys):
    before, swap = tables(season.folder), ["correct", "swap", str(season.folder), "1:1", "1:3", "--from-visit", "2"]
    with files_of_at_most(102_400), pytest.raises(SystemExit, match="1"):
        main(swap)
    assert "Nothing was corrected" in capsys.readouterr().err
    assert list_corrections(season.folder) == [] and tables(season.folder) == before
    assert not list(season.folder.rglob("*.part"))
    with files_of_at_most(200_000), pytest.raises(InputError, match="The corrections are stored"):  # noqa: SIM117
        with Corrector(season.folder) as corrector:
            corrector.exclude((1, 2), 3)
    assert len(list_corrections(season.folder)) == 1


class Breeder(RuleBasedStateMachine):
    """Works on a study, and keeps on paper which id each leaf should have. A leaf is known by its size and bearing."""

    def __init__(self, lists, parent):
        super().__init__()
        self.lists, self.folder = lists, Path(tempfile.mkdtemp(dir=parent))
        self.ids = {}  # by visit and leaf
        self.standing, self.made = [], 0
        self.right, self.days = set(), 0  # the visits that have the right options now, and the count of all
        run(lists[2], self.folder)

    @precondition(lambda self: len(self.right) == self.days < DAYS)
    @rule(limit=LIMITS)
    def add_a_visit(self, limit):
        self.attempt(limit, lambda: run(self.lists[self.days + 1], self.folder))

    @rule(wrong=st.sampled_from([{}, {}, *WRONG]), days=st.sampled_from([DAYS, DAYS, 1, 2]), limit=LIMITS)
    def redo(self, wrong, days, limit):
        self.attempt(limit, lambda: run(self.lists[min(days, self.days)], self.folder, redo=True, **wrong))

    @rule(one=LEAVES, other=LEAVES, visit=VISITS, limit=LIMITS)
    def swap(self, one, other, visit, limit):
        if self.correct(limit, lambda study: study.swap((1, one), (1, other), visit)):
            self.note(("exchange", one, other, visit))

    @rule(leaf=LEAVES, visit=VISITS, limit=LIMITS)
    def split(self, leaf, visit, limit):
        if correction := self.correct(limit, lambda study: study.split((1, leaf), visit)):
            fresh = int(correction.description.split()[2].partition(":")[2])
            assert fresh not in self.ids.values()
            self.note(("exchange", leaf, fresh, visit))

    @rule(leaf=LEAVES, limit=LIMITS)
    def exclude(self, leaf, limit):
        if self.correct(limit, lambda study: study.exclude((1, leaf))):
            self.note(("exclude", leaf))

    @precondition(lambda self: self.standing)
    @rule(limit=LIMITS)
    def undo(self, limit):
        if self.correct(limit, lambda study: study.undo()):
            self.exchange(*self.standing.pop())

    @invariant()
    def nothing_is_lost(self):
        with Study(self.folder) as study:
            used = [stored_settings(study.connection, visit) for visit in study.visits]
            rows, damage = study.table("leaves"), study.damage
        assert not damage and len(used) >= self.days
        self.days, self.right = len(used), {n for n, own in enumerate(used, 1) if RIGHT.items() <= own.items()}
        assert len({(row["visit"], row["plant_id"], row["leaf_id"]) for row in rows}) == len(rows)
        rows = [row for row in rows if row["visit"] in self.right]
        found = {(row["visit"], row["length_m"], row["azimuth_deg"]): row["leaf_id"] for row in rows}
        self.ids = found | self.ids
        excluded = {leaf for kind, leaf, *_ in self.standing if kind == "exclude"}
        assert found == {key: leaf for key, leaf in self.ids.items() if key[0] in self.right and leaf not in excluded}
        assert {row["plant_id"] for row in rows} <= {1}
        listed = list_corrections(self.folder)
        assert (len(listed), sum(not one.undone for one in listed)) == (self.made, len(self.standing))

    def teardown(self):
        assert not run(self.lists[self.days], self.folder, redo=True).failures
        self.nothing_is_lost()
        assert len(self.right) == self.days
        while self.standing:
            count = len(self.standing)
            self.undo(None)
            assert len(self.standing) < count
        self.nothing_is_lost()

    def attempt(self, limit, action):
        with suppress(InputError), files_of_at_most(limit):
            return action()

    def correct(self, limit, action):
        def command():
            with Corrector(self.folder) as corrector, corrector.all_or_nothing():
                return action(corrector)

        return self.attempt(limit, command)

    def note(self, correction):
        self.standing.append(correction)
        self.made += 1
        self.exchange(*correction)

    def exchange(self, kind, one, other=None, visit=None):
        if kind == "exchange":
            swapped = {one: other, other: one}
            self.ids = {key: swapped.get(leaf, leaf) if key[0] >= visit else leaf for key, leaf in self.ids.items()}


def test_any_sequence_keeps_every_id_and_correction(lists, tmp_path):
    effort = settings(max_examples=6, stateful_step_count=16, deadline=None, database=None)
    run_state_machine_as_test(seed(14)(lambda: Breeder(lists, tmp_path)), settings=effort)
