import laspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

from plant_perception import InputError, Settings, read_cloud

POINTS = np.random.default_rng(0).uniform(-2, 2, (70, 3)).round(3)
ORGANS = np.arange(70) % 5 - 1
LABELLED = Settings(organs="organ")


def rows(delimiter=" ", mark="."):
    return [
        delimiter.join([*(f"{value:.3f}".replace(".", mark) for value in point), str(organ)])
        for point, organ in zip(POINTS, ORGANS, strict=True)
    ]


def write_ply(path, names="x,y,z,organ", kind="f4", faces=False, **form):
    elements = [
        PlyElement.describe(np.rec.fromarrays([*POINTS.T.astype(kind), ORGANS.astype("f4")], names=names), "vertex")
    ]
    if faces:
        elements.append(PlyElement.describe(np.array([([0, 1, 2],)], [("vertex_indices", "i4", 3)]), "face"))
    PlyData(elements, comments=["element vertex 3 is a comment"], **form).write(path)


def write_pcd(path, encoding):
    PointCloud.from_points([*POINTS.T, ORGANS], ("x", "y", "z", "organ"), [np.float32] * 3 + [np.int32]).save(
        path, encoding
    )


def write_las(path, offset=(0, 0, 0)):
    header = laspy.LasHeader(point_format=3, version="1.4")
    header.scales, header.offsets = np.full(3, 0.001), np.array(offset, float)
    header.add_extra_dim(laspy.ExtraBytesParams("organ", np.int16))
    las = laspy.LasData(header)
    las.x, las.y, las.z = (POINTS + offset).T
    las.organ = ORGANS
    las.write(path)


def text(lines, end="\n", encoding="utf-8"):
    return lambda path: path.write_bytes((end.join(lines) + end).encode(encoding))


def with_trailing_spaces(write):
    def rewrite(path):
        write(path)
        path.write_bytes(path.read_bytes().replace(b"\n", b" \n") + b"  \n")

    return rewrite


BINARY = {
    "plain.ply": write_ply,
    "ascii.ply": lambda path: write_ply(path, text=True),
    "big_endian.PLY": lambda path: write_ply(path, kind="f8", byte_order=">"),
    "cloudcompare.ply": lambda path: write_ply(path, names="X,Y,Z,scalar_Organ"),
    "ascii.pcd": lambda path: write_pcd(path, Encoding.ASCII),
    "binary.pcd": lambda path: write_pcd(path, Encoding.BINARY),
    "compressed.pcd": lambda path: write_pcd(path, Encoding.BINARY_COMPRESSED),
    "plain.las": write_las,
    "compressed.laz": write_las,
}
FORMS = BINARY | {
    "mesh.ply": lambda path: write_ply(path, faces=True),
    "ascii_mesh.ply": lambda path: write_ply(path, faces=True, text=True),
    "spaces.ply": with_trailing_spaces(BINARY["ascii.ply"]),
    "spaces.pcd": with_trailing_spaces(BINARY["ascii.pcd"]),
    "quoted_cloudcompare.csv": text(['"//X","Y","Z","organ"', *rows(",")]),
    "commas.csv": text(["x,y,z,organ", *rows(",")]),
    "cloudcompare.txt": text(["//X,Y,Z,scalar_organ", "70", *rows(",")]),
    "cloudcompare.asc": text(["//X Y Z Organ", *rows()]),
    "german.csv": text(
        ["Scan 3 vom 1.5.2026;;;", ";;;", "X [m];Y [m];Z [m];ORGAN", *rows(";", ","), ";;;"], "\r\n", "utf-8-sig"
    ),
    "tabs.tsv": text(["Plant 1 2 3", "", "x\ty\tz\torgan", *rows("\t", ",")]),
    "spaces.xyz": text(["# x y z organ", *(f"  {row} " for row in rows("   ", ","))]),
    "units.csv": text(["x,y,z,organ", "m,m,m,-", *rows(",")]),
    "quoted.csv": text(['"x","y","z","organ"', *(f'"{row}"' for row in rows('","'))]),
    "quoted_commas.csv": text(["x,y,z,organ", *(f'"{row}"' for row in rows('","', ","))]),
    "indexed.csv": text([",name,x_m,y_m,z_m,organ", *(f"{i},p{i},{row}" for i, row in enumerate(rows(",")))]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_cloud(tmp_path, name):
    FORMS[name](tmp_path / name)
    cloud = read_cloud(tmp_path / name, LABELLED)
    np.testing.assert_allclose(cloud.points, POINTS, atol=1e-6)
    np.testing.assert_array_equal(cloud.organs, ORGANS)


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9])
def test_a_cut_off_file_is_refused_by_name(tmp_path, name, share):
    path = tmp_path / name
    FORMS[name](path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{name}.*(cut off|no points)"):
        read_cloud(path, Settings())


def test_las_in_utm_keeps_its_millimetres(tmp_path):
    offset = np.array([512_345, 5_712_345, 100])
    write_las(tmp_path / "utm.las", offset)
    np.testing.assert_allclose(read_cloud(tmp_path / "utm.las", Settings()).points - offset, POINTS, atol=1e-6)


def test_units_and_up_axis_are_converted_without_a_mirror(tmp_path):
    text(["1000 0 0", "0 1000 0", "nan 0 0", "0 0 1000"])(tmp_path / "a.xyz")
    points = read_cloud(tmp_path / "a.xyz", Settings(units="mm", up="y")).points
    np.testing.assert_allclose(points, [[1, 0, 0], [0, 0, 1], [0, -1, 0]])


def test_without_a_header_a_field_is_named_by_its_column(tmp_path):
    text(["A title", *rows()])(tmp_path / "a.txt")
    np.testing.assert_array_equal(read_cloud(tmp_path / "a.txt", Settings(organs="4")).organs, ORGANS)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "no points"),
        (["x y z organ", "nan nan nan 1"], "no points with finite"),
        (["x y z organ", *rows(), "0.1 0."], "line 72"),
        (["x y z organ", "0.1 oops 0.2 1", *rows()], "line 2"),
        (["x,y,z,organ", ",0.1,0.2,1", *rows(",")], "line 2"),
        (["x y z organ", "71", *rows()], "announces 71 points but holds 70"),
        (["x y z label", *rows()], "no point field `organ`.*label"),
        (["x y z organ", "1 2 3 0.5"], "fractions"),
        (["id,a,b,c", *rows(",")], "which of id, a, b, c"),
    ],
)
def test_bad_text_is_refused_with_its_cause(tmp_path, lines, message):
    text(lines)(tmp_path / "a.txt")
    with pytest.raises(InputError, match=message):
        read_cloud(tmp_path / "a.txt", LABELLED)


def test_a_header_that_claims_too_much_is_refused_at_once(tmp_path):
    write_ply(path := tmp_path / "a.ply")
    path.write_bytes(path.read_bytes().replace(b"vertex 70", b"vertex 70000000000"))
    with pytest.raises(InputError, match="limit"):
        read_cloud(path, Settings())


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    points=st.lists(st.tuples(*[st.floats(-1e7, 1e7)] * 3), min_size=1, max_size=6),
    dialect=st.sampled_from([(" ", "."), (" ", ","), (",", "."), (", ", "."), (";", ","), ("\t", "."), ("\t", ",")]),
    header=st.booleans(),
)
def test_any_numbers_come_back_exactly(tmp_path_factory, points, dialect, header):
    path, (delimiter, mark) = tmp_path_factory.mktemp("text") / "a.txt", dialect
    lines = [delimiter.join(repr(value).replace(".", mark) for value in point) for point in points]
    text([delimiter.join("XYZ")] * header + lines)(path)
    np.testing.assert_array_equal(read_cloud(path, Settings()).points, points)


@pytest.mark.parametrize(
    "name", ["maize_dense.ply", "wheat.pcd", "lettuce.ply", "pine.laz", "leaves/soybean_1.txt", "maize_field.txt"]
)
def test_published_files_are_read(shared, name):
    points = read_cloud(shared / "scans" / "as_published" / name, Settings()).points
    assert len(points) > 1000
    assert (np.ptp(points, axis=0) > 0).all()
