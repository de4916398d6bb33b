import json

import numpy as np
import pytest
from openpyxl import Workbook

from plant_perception import InputError, Pipeline, Study, set_layout
from plant_perception.store.layout import read_layout
from plant_perception.synthesis.truth import time_at

RECTANGLES = [
    ["Plot", "Genotype", "Rep", "X min", "X max", "Y min", "Y max"],
    ["A", "=A1", 1, -0.2, 0.6, -0.3, 0.3],
    ["B", "<b>", 1, 0.6, 1.0, -0.3, 0.3],
    ["C", "c", 2, 3, 4, -0.3, 0.3],
]


def write_layout(path):
    if path.suffix == ".csv":
        path.write_text("\n".join(";".join(str(cell).replace(".", ",") for cell in row) for row in RECTANGLES))
    elif path.suffix == ".xlsx":
        book = Workbook()
        for row in RECTANGLES:
            book.active.append(row)
        book.active["B2"].data_type = "s"
        book.save(path)
    else:
        features = [
            {"type": "Feature", "properties": {"PLOT": plot, "genotype": genotype, "rep": rep},
             "geometry": {"type": "Polygon", "coordinates": [[[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]]]}}
            for plot, genotype, rep, x0, x1, y0, y1 in RECTANGLES[1:]
        ]  # fmt: skip
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".geojson"])
def test_a_layout_puts_plants_in_plots(season, tmp_path, suffix):
    (warning,) = set_layout(season.folder, write_layout(tmp_path / f"layout{suffix}"))
    assert "1 of the 4 plants" in warning
    plants = sorted((row for row in season.table("plants") if row["visit"] == 3), key=lambda row: row["x_m"])
    assert [(row["plot"], row["genotype"], row["replicate"]) for row in plants] == [("A", "=A1", "1")] * 2 + [
        ("B", "<b>", "1"),
        ("", "", ""),
    ]
    plots = [row for row in season.table("plots") if row["visit"] == 3]
    assert [(row["plot"], row["plant_count"]) for row in plots] == [("A", 2), ("B", 1), ("C", 0)]
    assert plots[0]["mean_height_m"] == pytest.approx((plants[0]["height_m"] + plants[1]["height_m"]) / 2)
    assert plots[2]["mean_height_m"] is None


def test_polygons_may_be_slanted_and_have_holes(tmp_path):
    rings = [[[0, -2], [2, 0], [0, 2], [-2, 0]], [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]]
    feature = {"type": "Feature", "properties": {"plot": 1}, "geometry": {"type": "Polygon", "coordinates": rings}}
    (path := tmp_path / "a.geojson").write_text(json.dumps(feature))
    points = np.random.default_rng(0).uniform(-3, 3, (500, 2))
    inside = (np.abs(points).sum(axis=1) < 2) & (np.abs(points).max(axis=1) > 0.5)
    assert sorted(read_layout(path).locate("any", dict(enumerate(points)))) == np.flatnonzero(inside).tolist()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "plot,x_min,x_max,y_min\n1,0,1,0", "column `y_max`"),
        ("a.csv", "plot,x_min,x_max,y_min,y_max\n1,0,1,0,one", "row 2: `y_max` is 'one'"),
        ("a.geojson", '{"type": "FeatureCollection"', "not a GeoJSON"),
        ("a.geojson", '{"type": "Feature", "properties": {"plot": 1}, "geometry": {"type": "Point"}}', "not Point"),
    ],
)
def test_a_bad_layout_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_layout(tmp_path / name)


def test_users_text_stays_text_in_tables_and_paths(field):
    details = {"genotype": "=A1", "treatment": "-N", "dose": "-1.5", "note": 'a, "b"\nc', "rank": "mine"}
    field.visit(20, site="../x", details=details)
    row = field.csv("leaves")[0]
    assert [row[name] for name in ("site", "genotype", "treatment", "dose", "note", "user_rank")] == [
        "../x", "'=A1", "'-N", "-1.5", 'a, "b"\nc', "mine"
    ]  # fmt: skip
    assert (field.folder / field.csv("visits")[0]["cloud"]).resolve().parent == field.folder / "clouds"
    assert [path.name for path in field.folder.parent.iterdir()] == ["study"]


def test_the_files_hold_what_the_api_returns_with_unknowns_left_empty(season):
    for name in ("visits", "plants", "leaves", "branches", "correspondences", "plots", "growth"):
        for written, row in zip(season.csv(name), season.table(name), strict=True):
            assert list(written) == list(row)
            for column, value in row.items():
                if isinstance(value, float):
                    assert float(written[column]) == pytest.approx(value, rel=1e-5, abs=1e-5 * column.endswith("_m"))
                else:
                    assert written[column] == ("" if value is None else str(value))


def test_growth_across_two_models_is_flagged(season):
    assert not any("mixed_models" in row["flags"] for row in season.table("growth"))
    season.visit(23, settings=season.settings.model_copy(update={"estimator": "geodesic"}))
    assert all(
        ("mixed_models" in row["flags"]) == (row["first_visit"] < 4 == row["last_visit"])
        for row in season.table("growth")
    )


def test_brapi_gives_each_leaf_as_a_variable_of_its_plant(season, tmp_path):
    set_layout(season.folder, write_layout(tmp_path / "layout.csv"))
    with Study(season.folder) as study:
        study.export_brapi(tmp_path)
    observations, units, variables = (
        json.loads((tmp_path / f"{name}.json").read_text())
        for name in ("observations", "observationunits", "variables")
    )
    values = {
        (one["observationUnitDbId"], one["observationTimeStamp"], one["observationVariableDbId"]): one["value"]
        for one in observations
    }
    assert len(values) == len(observations)
    for leaf in season.csv("leaves"):
        assert (
            values.get((f"row-plant-{leaf['plant_id']}", leaf["time"], f"leaf_{leaf['rank']}_length_m"), "")
            == leaf["length_m"]
        )
    assert {unit["observationUnitDbId"] for unit in units} == {key[0] for key in values}
    assert {unit.get("germplasmName") for unit in units} == {"=A1", "<b>", None}
    terms = {one["observationVariableDbId"]: one["trait"].get("traitDbId") for one in variables}
    assert set(terms) == {key[2] for key in values}
    assert (terms["height_m"], terms["leaf_2_length_m"], terms["leaf_count"]) == ("TO:0000207", "TO:0002690", None)


@pytest.mark.parametrize("column", ["rep", "block"])
def test_plot_numbers_may_start_again_in_each_replicate(field, tmp_path, column):
    field.visit(20)
    pieces = ["1,a,1,-0.2,0.2", "1,a,1,0.2,0.6", "1,b,2,0.6,1.0", "1,a,3,1.0,1.6"]
    lines = [f"plot,genotype,{column},x_min,x_max,y_min,y_max", *(f"{piece},-1,1" for piece in pieces)]
    (tmp_path / "layout.csv").write_text("\n".join(lines))
    set_layout(field.folder, tmp_path / "layout.csv")
    assert [(row["genotype"], row["plant_count"]) for row in field.table("plots")] == [("a", 2), ("b", 1), ("a", 1)]


@pytest.mark.parametrize(("plants", "missed"), [((1, 2), []), ((1, 3), [(2, "unseen")])])
def test_a_cut_off_visit_is_flagged_and_misses_only_the_plants_that_it_passed(field, plants, missed):
    field.visit(20)
    with Pipeline(field.folder, field.settings) as pipeline:
        pipeline.start_visit("row", time_at(21), "cut", flags=("cut_off",))
        pipeline.add_stretch(field.stretch(21, plants=plants))
        published = [(one.plant_id, one.event) for one in pipeline.end_visit().correspondences if one.kind == "plant"]
    assert [row["flags"] for row in field.table("visits")] == ["", "cut_off"]
    rows = [row for row in field.table("correspondences") if row["kind"] == "plant" and row["to_visit"] == 2]
    expected = sorted([(plant, "matched") for plant in plants] + missed)
    assert [(row["plant_id"], row["event"]) for row in rows] == published == expected
