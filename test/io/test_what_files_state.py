"""Units, counts and precision: a cloud file is read as it means, or refused with the cause."""

import struct

import laspy
import numpy as np
import pytest
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud
from pyproj import CRS

from plant_perception import InputError, Settings, read_cloud
from plant_perception.io.messages import header
from plant_perception.io.pointcloud2 import cloud_message, read_frame

POINTS = np.random.default_rng(0).uniform(0.1, 2, (200, 3)).round(3)
UTM, US_FOOT = np.array([512_345, 5_712_345, 100]), 1200 / 3937
REMEMBERED = Settings(units="mm", up="y")


def read(path, settings=None):
    return read_cloud(path, settings or Settings()).points


def write_text(path, head, row, points=POINTS):
    path.write_text("\n".join([*head, *(row.format(*point, i=i, n=i + 1) for i, point in enumerate(points))]) + "\n")
    return path


def write_ply(path, points=POINTS, kind="f4", after=(), **form):
    vertices = PlyElement.describe(np.rec.fromarrays(points.T.astype(kind), names="x,y,z"), "vertex")
    PlyData([vertices, *after], **form).write(path)
    return path


def write_pcd(path, encoding=Encoding.BINARY, points=POINTS):
    PointCloud.from_xyz_points(points.astype(np.float32)).save(path, encoding)
    return path


def write_las(path, points=POINTS, point_format=3, crs=None, keys=None):
    head = laspy.LasHeader(point_format=point_format, version="1.4" if point_format > 5 else "1.2")
    head.scales, head.offsets = np.full(3, 1e-4), points[0].round()
    if crs:
        head.add_crs(CRS(crs))
    if keys:
        head.vlrs.append(directory := GeoKeyDirectoryVlr())
        directory.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in keys.items()]
        directory.geo_keys_header.number_of_keys = len(keys)
    las = laspy.LasData(head)
    las.x, las.y, las.z = points.T
    las.write(path, laz_backend=laspy.LazBackend.Lazrs)
    return path


@pytest.mark.parametrize(
    ("head", "row", "metres"),
    [
        (['"x" "y" "z"'], '"{n}" {} {} {}', 1),
        (["x y z"], "{n} {} {} {}", 1),
        (['"V1" "V2" "V3"'], '"{n}" {} {} {}', 1),
        (['"","V1","V2","V3"'], '"{n}",{},{},{}', 1),
        (['"","V1","V2","V3","V4"'], '"{n}",{},{},{},NA', 1),
        (['"x","y","z"'], '"p{n}",{},{},{}', 1),
        ([",0,1,2"], "{i},{},{},{}", 1),
        (["0,1,2"], "{},{},{}", 1),
        ([], "{n} {} {} {}", 1),
        (["x y z"], "{} {} {} 7", 1),
        (["x_normal,z,y,x"], "0.5,{2},{1},{0}", 1),
        (["X [m] Y [m] Z [m]"], "{} {} {}", 1),
        (["id Z (mm) Y (mm) X (mm)"], "{i} {2} {1} {0}", 0.001),
        (["x_cm,y_cm,z_cm"], "{},{},{}", 0.01),
        (['"X..mm." "Y..mm." "Z..mm."'], '"{n}" {} {} {}', 0.001),
        (["x;y;z", "cm;cm;cm"], "{};{};{}", 0.01),
        (["# units: mm"], "{} {} {}", 0.001),
        (["Easting [ft]\tNorthing [ft]\tElevation [m]"], "{}\t{}\t{}", [0.3048, 0.3048, 1]),
    ],
)
def test_headings_give_the_columns_and_their_unit(tmp_path, head, row, metres):
    path = write_text(tmp_path / "a.txt", head, row, POINTS / metres)
    np.testing.assert_allclose(read(path), POINTS)
    if metres != 1:
        np.testing.assert_allclose(read(path, Settings(units="cm")), POINTS)


@pytest.mark.parametrize(
    ("head", "scale", "message"),
    [
        ("x,y,z_cm", 1, "only some of x, y, z_cm have a unit"),
        ("x [px],y [px],z [px]", 1, "no known unit"),
        ("lon,lat,elevation", 1, "degrees"),
        ("x,y,z", [1e-5, 1e-5, 1], "degrees"),
    ],
)
def test_headings_that_leave_the_unit_open_are_refused(tmp_path, head, scale, message):
    with pytest.raises(InputError, match=message):
        read(write_text(tmp_path / "a.csv", [head], "{},{},{}", POINTS * scale + [7, 51, 0]))


@pytest.mark.parametrize(
    ("system", "metres"),
    [
        ({"crs": "EPSG:2229"}, US_FOOT),
        ({"crs": "EPSG:2222", "point_format": 6}, 0.3048),
        ({"crs": "EPSG:26915+6360", "point_format": 6}, [1, 1, US_FOOT]),
        ({"crs": "EPSG:32632"}, 1),
        ({"keys": {1024: 1, 2048: 4269, 3072: 32767, 3076: 9003, 4099: 9001}}, [US_FOOT, US_FOOT, 1]),
    ],
)
def test_a_coordinate_system_gives_the_units(tmp_path, system, metres):
    path = write_las(tmp_path / "a.las", (POINTS + UTM) / metres, **system)
    np.testing.assert_allclose(read(path, REMEMBERED) - UTM, POINTS, atol=1e-4)


@pytest.mark.parametrize("point_format", [3, 6])
@pytest.mark.parametrize(("crs", "message"), [("EPSG:4326", "degrees"), ("EPSG:3857", "stretches")])
def test_a_coordinate_system_without_true_lengths_is_refused(tmp_path, crs, point_format, message):
    with pytest.raises(InputError, match=message):
        read(write_las(tmp_path / "a.las", point_format=point_format, crs=crs))


def test_a_labelled_cloud_of_the_first_release_is_in_metres_with_z_up(tmp_path):
    labels = [np.ones(200, kind) for kind in ("u1", "i4", "i4")]
    rows = np.rec.fromarrays([*POINTS.T, *labels], names="x,y,z,semantic,plant_id,leaf_id")
    PlyData([PlyElement.describe(rows, "vertex")], comments=["revision 1.0 1780000000.25"]).write(tmp_path / "a.ply")
    np.testing.assert_array_equal(read(tmp_path / "a.ply", REMEMBERED), POINTS)


ROUNDED = (POINTS + UTM).astype(np.float32).astype(float)


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: write_ply(folder / "a.ply", ROUNDED),
        lambda folder: write_ply(folder / "a.ply", ROUNDED, "f8"),
        lambda folder: write_pcd(folder / "a.pcd", points=ROUNDED),
        lambda folder: write_text(folder / "a.xyz", [], "{:.3f} {:.3f} {:.3f}", ROUNDED),
    ],
)
def test_utm_that_was_ever_float32_is_refused(tmp_path, write):
    with pytest.raises(InputError, match="float32, which has steps of"):
        read(write(tmp_path))


def test_a_frame_in_utm_must_be_float64():
    frame = read_frame("/points", cloud_message(header(0, "utm"), POINTS + UTM), 1000)
    np.testing.assert_array_equal(frame.xyz.T, POINTS + UTM)
    with pytest.raises(InputError, match="float32"):
        read_frame("/points", cloud_message(header(0, "utm"), ROUNDED.astype(np.float32)), 1000)


def recounted(path, count):
    data = bytearray(path.read_bytes())
    if path.suffix in (".las", ".laz"):
        struct.pack_into("<I", data, 247 if data[25] == 4 else 107, count)
    for word in (b"vertex", b"POINTS", b"WIDTH"):
        data = data.replace(b"%s 200" % word, b"%s %d" % (word, count))
    path.write_bytes(data)
    return path


CAMERA = PlyElement.describe(np.ones(1, [("view_px", "f4")]), "camera")
FACE = PlyElement.describe(np.array([([0, 1, 2],)], [("vertex_indices", "i4", 3)]), "face")


@pytest.mark.parametrize("count", [0, 120, 199])
@pytest.mark.parametrize(
    "write",
    [
        lambda folder: write_ply(folder / "a.ply"),
        lambda folder: write_ply(folder / "a.ply", text=True),
        lambda folder: write_ply(folder / "a.ply", after=[CAMERA]),
        *(lambda folder, encoding=encoding: write_pcd(folder / "a.pcd", encoding) for encoding in Encoding),
        lambda folder: write_las(folder / "a.las"),
        lambda folder: write_las(folder / "a.laz", point_format=6),
    ],
)
def test_points_that_the_header_does_not_count_are_read(tmp_path, write, count):
    np.testing.assert_allclose(read(recounted(write(tmp_path), count)), POINTS, atol=1e-4)


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: write_ply(folder / "a.ply", after=[FACE]),
        lambda folder: write_ply(folder / "a.ply", after=[FACE], text=True),
        lambda folder: write_las(folder / "a.laz"),
    ],
)
def test_an_unknown_number_of_further_points_is_refused(tmp_path, write):
    with pytest.raises(InputError, match="counts 120 points, but it holds"):
        read(recounted(write(tmp_path), 120))


def test_padding_is_no_points_and_a_second_file_is_no_padding(tmp_path):
    data = write_pcd(path := tmp_path / "a.pcd").read_bytes()
    path.write_bytes(data + bytes(4096))
    assert len(read(path)) == 200
    path.write_bytes(2 * data)
    with pytest.raises(InputError, match="holds an unknown number more"):
        read(path)
