"""Each form that drivers send gives the clean form's points, or an error that names the cause."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plant_perception.errors import InputError
from plant_perception.io.messages import CLOUD, SECOND, deserialise, header, message, serialise
from plant_perception.io.pointcloud2 import FORMATS, cloud_message, read_frame

STAMP = 1_800_000_000 * SECOND
POINTS = np.random.default_rng(0).uniform(-2, 2, (4, 6, 3)).astype(np.float32)
SWEEP = np.linspace(0, 0.1, 24).reshape(4, 6)
XYZ = [("x", "f4", 0), ("y", "f4", 4), ("z", "f4", 8)]


def packed(layout, step, order="<", row_padding=0, **changes):
    names, forms, offsets = zip(*layout, strict=True)
    dtype = np.dtype({"names": names, "formats": [order + f for f in forms], "offsets": offsets, "itemsize": step})
    data = np.full((4, 6 * step + row_padding), 0xFF, np.uint8)  # whatever is not x, y or z reads as NaN
    records = np.ndarray((4, 6), dtype, data, strides=(data.shape[1], step))
    for axis, name in enumerate("xyz"):
        if name in names:
            records[name] = POINTS[..., axis]
    numbers = {form: number for number, form in FORMATS.items()}
    fields = [message("sensor_msgs/PointField", name=n, datatype=numbers[f], offset=o, count=1) for n, f, o in layout]
    shape = {"height": 4, "width": 6, "point_step": step, "row_step": data.shape[1], "data": data.ravel()}
    return message(CLOUD, header=header(STAMP, "/camera"), fields=fields, is_bigendian=order == ">", **shape | changes)


def read(cloud, most=1000):
    return read_frame("/points", deserialise(serialise(cloud), CLOUD), most)


FORMS = {
    "clean": packed(XYZ, 12),
    "padded points": packed(XYZ, 32),
    "mixed types": packed([("ring", "u2", 0), ("x", "f4", 2), ("y", "f8", 6), ("z", "f4", 15)], 19),
    "fields out of order": packed([("z", "f4", 0), ("x", "f4", 8), ("y", "f4", 4)], 12),
    "float64": packed([("x", "f8", 0), ("y", "f8", 8), ("z", "f8", 16)], 24),
    "big-endian": packed(XYZ, 16, ">"),
    "padded rows": packed(XYZ, 12, row_padding=20),
    "row_step of 0": packed(XYZ, 12, row_step=0),
    "row_step too large": packed(XYZ, 12, row_step=7680),
    "row_step too small": packed(XYZ, 12, row_step=12),
    "colour that looks like NaN": packed([*XYZ, ("rgb", "f4", 16)], 20),
    "times that are NaN": packed([*XYZ, ("time", "f4", 12)], 16),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_points(form):
    frame = read(FORMS[form])
    assert (frame.frame_id, frame.stamp, frame.width, frame.times) == ("camera", STAMP, 6, None)
    assert np.array_equal(frame.xyz.T, POINTS.reshape(-1, 3))


@pytest.mark.parametrize(
    ("name", "values", "shift"),
    [
        ("t", (SWEEP * 1e9).astype(np.uint32), 0),
        ("offset_time", (SWEEP * 1e9).astype(np.uint32), 0),
        ("time", (SWEEP - 0.1).astype(np.float32), -0.1),
        ("timestamp", STAMP / SECOND + SWEEP, 0),
        ("timestamp", STAMP + SWEEP * 1e9, 0),
    ],
)
def test_per_point_times_become_seconds_after_the_stamp(name, values, shift):
    frame = read(cloud_message(header(STAMP, "lidar"), POINTS, **{name: values}))
    assert frame.times == pytest.approx(SWEEP.ravel() + shift, abs=1e-6)


@pytest.mark.parametrize("values", [SWEEP * 0, SWEEP * 1000, SWEEP + 3600])
def test_times_that_are_not_sane_are_ignored(values):
    assert read(cloud_message(header(STAMP, "lidar"), POINTS, time=values)).times is None


def test_an_empty_frame_needs_no_fields():
    assert read(message(CLOUD, height=1)).xyz.shape == (3, 0)


@pytest.mark.parametrize(
    ("cloud", "cause"),
    [
        (packed(XYZ, 12, width=7), "more data than it has"),
        (packed(XYZ, 12, width=2**32 - 1, height=2**32 - 1), "max_frame_points"),
        (packed(XYZ[:2], 12), "no x, y and z"),
        (packed(XYZ, 12, point_step=0), "no x, y and z"),
    ],
)
def test_a_frame_that_contradicts_itself_is_refused(cloud, cause):
    with pytest.raises(InputError, match=cause):
        read(cloud)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(st.sampled_from(["width", "height", "point_step", "row_step"]), st.integers(0, 400)))
def test_any_header_is_read_or_refused(changes):
    cloud = packed(XYZ, 16, row_padding=8, **changes)
    try:
        assert read(cloud).xyz.shape == (3, cloud.width * cloud.height)
    except InputError as error:
        assert "a frame" in str(error)
