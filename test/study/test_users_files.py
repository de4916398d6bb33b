import shutil

import pytest

from plant_perception import Corrector, InputError, Study, list_corrections, set_layout, write_report
from plant_perception.io.outputs import MANIFEST, Outputs


def test_a_copied_or_edited_cloud_outlives_exports_and_the_removal_of_its_visit(season):
    first, second, third = (season.folder / row["cloud"] for row in season.csv("visits"))
    copy, ours = shutil.copy(first, first.with_name(f"edited_{first.name}")), second.read_bytes()
    second.write_bytes(mended := ours[:-1] + b"\7")
    with Study(season.folder) as study:
        (warning,) = study.export()
    beside = season.folder / season.csv("visits")[1]["cloud"]
    assert beside.name in warning and beside.read_bytes() == ours
    assert season.folder / season.table("visits")[1]["cloud"] == beside
    with Corrector(season.folder) as corrector:
        corrector.remove_visit(2)
        corrector.remove_visit(1)
    assert set(first.parent.iterdir()) == {copy, second, third} and second.read_bytes() == mended


def test_an_edited_table_stops_a_correction_and_edited_settings_and_plots_stay(season, tmp_path):
    for name in ("leaves.csv", "settings.yaml"):
        with (season.folder / name).open("a") as stream:
            stream.write("# mine\n")
    with pytest.raises(InputError, match=r"leaves\.csv has been edited"), Corrector(season.folder) as corrector:
        corrector.exclude((1, 2))
    assert list_corrections(season.folder) == []
    (season.folder / "leaves.csv").rename(season.folder / "my leaves.csv")
    season.visit(22, redo=True)
    assert "# mine" in (season.folder / "settings.yaml").read_text() and (season.folder / "settings_2.yaml").exists()
    (season.folder / "layout.geojson").write_text("drawn")
    (tmp_path / "plots.csv").write_text("plot,x_min,x_max,y_min,y_max\n1,-9,9,-9,9")
    set_layout(season.folder, tmp_path / "plots.csv")
    assert (season.folder / "replaced/layout.geojson").read_text() == "drawn"


def test_the_report_spares_the_users_site_and_deletes_only_its_own_stale_plants(field, tmp_path):
    field.visit(20, plants=(1,))
    field.visit(21, plants=(1, 2))
    out = tmp_path / "site"
    (out / "plants").mkdir(parents=True)
    for name in ("index.html", "plants/2024-05.js"):
        (out / name).write_text("<!doctype html> mine")
    with pytest.raises(InputError, match=r"index\.html would be overwritten"):
        write_report(field.folder, out)
    assert {path.name for path in out.rglob("*")} == {"index.html", "plants", "2024-05.js"}
    (out / "index.html").unlink()
    write_report(field.folder, out)
    assert (out / "plants/0-2.js").exists()
    with Corrector(field.folder) as corrector:
        corrector.remove_visit(2)
    write_report(field.folder, out)
    assert {path.name for path in out.glob("plants/*")} == {"0-1.js", "2024-05.js"}


def test_files_appear_together_stay_ours_after_a_kill_and_keep_the_manifest_short(tmp_path):
    def write(text, *names):
        with Outputs(tmp_path) as outputs:
            for name in names:
                outputs.write_text(tmp_path / name, text, b"ours")
        return outputs.warnings

    assert not any(write(str(number), "a") for number in range(30))
    assert len((tmp_path / MANIFEST).read_text().splitlines()) < 12
    (tmp_path / "b").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        write("new", "a", "b")
    killed = Outputs(tmp_path)
    killed.write_text(tmp_path / "a", "never seen", b"ours")
    killed.prepare()
    assert [(tmp_path / name).read_text() for name in "ab"] == ["29", "mine"]
    assert not write("last", "a") and (tmp_path / "a").read_text() == "last"
