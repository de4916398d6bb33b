import laspy
import numpy as np
import pytest
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

from plant_perception import Settings, read_cloud

POINTS = np.random.default_rng(0).uniform(-2, 2, (70, 3)).round(3)
COLOURS = np.random.default_rng(1).integers(0, 256, (70, 3)).astype(np.uint8)
PACKED = (COLOURS @ [1 << 16, 1 << 8, 1]).astype(np.uint32)


def ply(names, values, **form):
    vertices = np.rec.fromarrays([*POINTS.T, *values.reshape(70, -1).T], names=f"x,y,z,{names}")
    return lambda path: PlyData([PlyElement.describe(vertices, "vertex")], **form).write(path)


def pcd(name, values, encoding):
    cloud = PointCloud.from_points([*POINTS.T, values], (*"xyz", name), [np.float32] * 3 + [values.dtype.type])
    return lambda path: cloud.save(path, encoding)


def las(values):
    def write(path):
        cloud = laspy.LasData(laspy.LasHeader(point_format=3))
        cloud.x, cloud.y, cloud.z = POINTS.T
        cloud.red, cloud.green, cloud.blue = values.T
        cloud.write(path)

    return write


def text(header, values):
    return lambda path: np.savetxt(path, np.column_stack([POINTS, values]), "%.10g", ",", header=header, comments="")


FORMS = {
    "bytes.ply": ply("red,green,blue", COLOURS),
    "ascii.ply": ply("diffuse_red,diffuse_green,diffuse_blue", COLOURS, text=True),
    "fractions.ply": ply("red,green,blue", COLOURS.astype("f4") / 255),
    "big_endian.ply": ply("rgb", PACKED, byte_order=">"),
    "float.pcd": pcd("rgb", PACKED.view("f4"), Encoding.BINARY),
    "opaque.pcd": pcd("rgb", (PACKED | 0xFF000000).view("f4"), Encoding.BINARY),
    "ascii.pcd": pcd("rgba", PACKED | 0xFF000000, Encoding.ASCII),
    "16_bits.las": las(COLOURS.astype("u2") * 256),
    "8_bits.laz": las(COLOURS),
    "cloudcompare.txt": text("//X,Y,Z,R,G,B", COLOURS),
    "fractions.txt": text("//X,Y,Z,Rf,Gf,Bf", COLOURS / 255),
    "reversed.csv": text("x,y,z,Blue,Green,Red", COLOURS[:, ::-1]),
    "whole.csv": text("x,y,z,rgb", PACKED),
    "bits.csv": text("x,y,z,rgb", PACKED.view("f4")),
}
COLOURLESS = {
    "black.las": las(0 * COLOURS),
    "no_header.txt": text("", COLOURS),
    "negative.csv": text("x,y,z,r,g,b", POINTS),
    "empty_cells.csv": lambda path: np.savetxt(path, POINTS, "%g,%g,%g,,,", header="x,y,z,r,g,b"),
}


@pytest.mark.parametrize("name", FORMS | COLOURLESS)
def test_a_file_gives_its_colours_if_it_has_any(tmp_path, name):
    (FORMS | COLOURLESS)[name](tmp_path / name)
    cloud = read_cloud(tmp_path / name, Settings())
    np.testing.assert_allclose(cloud.points, POINTS, atol=0.006)
    assert cloud.colours is None if name in COLOURLESS else np.array_equal(cloud.colours, COLOURS)


def test_colours_and_organs_stay_with_their_points(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,y,z,r,g,b,organ\n1,1,1,9,8,7,0\nnan,1,1,0,0,0,1\n2,2,2,6,5,4,2")
    cloud = read_cloud(path, Settings(organs="organ"))
    assert (cloud.colours.tolist(), cloud.organs.tolist()) == ([[9, 8, 7], [6, 5, 4]], [0, 2])
