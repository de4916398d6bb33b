"""Each form of a bag gives the clean form's map, or a message that names the cause."""

import bz2
import shutil
import struct
import tracemalloc
from dataclasses import fields, is_dataclass

import lz4.frame
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin

from plant_perception.errors import InputError
from plant_perception.io import unpacking
from plant_perception.io.bag import Bag, fingerprint, is_bag, recordings
from plant_perception.io.fingerprints import beginning_of
from plant_perception.io.messages import SECOND, message, ros1_types, serialise, standard_types

STORAGES = [StoragePlugin.MCAP, StoragePlugin.SQLITE3]
NOETIC = ros1_types()


def write_ros2(path, messages, storage=StoragePlugin.MCAP, mode=CompressionMode.NONE):
    """The bag also holds a type whose definition nobody could parse."""
    writer, connections = rosbag2.Writer(path, version=9, storage_plugin=storage), {}
    writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        custom = writer.add_connection("/custom", "vendor/msg/Odd", msgdef="no such ; type", rihs01="RIHS01_0")
        for topic, stamp, content in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, content.__msgtype__, typestore=standard_types())
            writer.write(connections[topic], stamp, serialise(content))
            writer.write(custom, stamp, b"odd")
    return path


def as_ros1(value):
    if isinstance(value, list):
        return [as_ros1(each) for each in value]
    if not is_dataclass(value):
        return value
    kind = NOETIC.types[value.__msgtype__]
    return kind(**{each.name: as_ros1(getattr(value, each.name, 0)) for each in fields(kind) if each.name.islower()})


def write_ros1(path, messages, compression=None):
    writer, connections = rosbag1.Writer(path), {}
    writer.chunk_threshold = 50_000
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        for topic, stamp, content in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, content.__msgtype__, typestore=NOETIC)
            writer.write(connections[topic], stamp, NOETIC.serialize_ros1(as_ros1(content), content.__msgtype__))
    return path


def data_file(folder):
    return next(file for file in folder.iterdir() if file.name != "metadata.yaml")


@pytest.mark.parametrize(
    ("storage", "mode"),
    [(storage, mode) for storage in STORAGES for mode in ("NONE", "FILE", "MESSAGE")] + [(STORAGES[0], "STORAGE")],
)
def test_a_folder_and_its_bare_file(tmp_path, Drive, fuse, clean, storage, mode):
    folder = write_ros2(tmp_path / "day", Drive().messages(), storage, CompressionMode[mode]).rename(tmp_path / "#1?")
    assert np.array_equal(fuse(folder).points, clean)
    (folder / "metadata.yaml").unlink()
    for path in (folder, data_file(folder)):
        mapped = fuse(path)
        assert is_bag(path) and np.array_equal(mapped.points, clean)
        assert mapped.notes == ["fusing /points in 'map'"]
        assert beginning_of(path).time.timestamp() == 1_800_000_000


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_ros1(tmp_path, Drive, fuse, clean, compression):
    mapped = fuse(write_ros1(tmp_path / "old.bag", Drive().messages(), compression))
    assert np.array_equal(mapped.points, clean) and len(mapped.notes) == 1


@pytest.mark.parametrize("storage", STORAGES)
def test_a_split_bag_is_read_in_the_order_of_its_numbers(tmp_path, Drive, fuse, clean, storage):
    messages, folder = Drive().messages(), tmp_path / "split"
    folder.mkdir()
    for part in range(12):
        file = data_file(write_ros2(tmp_path / f"part{part}", messages[8 * part : 8 * part + 8], storage))
        file.rename(folder / f"split_{part}{file.suffix}")
    assert np.array_equal(fuse(folder).points, clean)
    next(folder.glob("split_5.*")).unlink()
    assert "1 of the bag's numbered files are missing" in fuse(folder).notes[1]


def test_bags_of_different_days_in_one_folder_are_not_one_visit(tmp_path, Drive, record, fuse):
    (folder := tmp_path / "season").mkdir()
    for day in (1, 2):
        later = [(topic, stamp + day * 86400 * SECOND, content) for topic, stamp, content in Drive().messages()]
        data_file(record(later)).rename(folder / f"day_{day}.mcap")
    with pytest.raises(InputError, match="several recordings"):
        fuse(folder)


@pytest.mark.parametrize("form", ["mcap", "db3", "bag", "zstd"])
@pytest.mark.parametrize("tail", [b"", bytes(100_000)], ids=["cut", "zeroed"])
def test_a_power_loss_keeps_what_is_readable(tmp_path, Drive, fuse, form, tail):
    messages = Drive(seconds=6).messages()
    if form == "bag":
        file = write_ros1(tmp_path / "old.bag", messages)
    else:
        mode = CompressionMode.FILE if form == "zstd" else CompressionMode.NONE
        file = data_file(write_ros2(tmp_path / "whole", messages, STORAGES[form == "db3"], mode))
    whole = fuse(file).points
    file.write_bytes(file.read_bytes()[: int(0.6 * file.stat().st_size)] + tail)
    mapped = fuse(file)
    assert 0.4 < len(mapped.points) / len(whole) < 0.75
    assert np.quantile(np.abs(mapped.points[:, 2]), 0.99) < 1e-3
    assert "cut off or damaged" in mapped.notes[1]


@pytest.mark.parametrize("form", ["mcap", "db3", "bag"])
def test_a_cut_anywhere_is_a_map_or_a_message(tmp_path, Drive, fuse, form):
    messages = Drive(seconds=0.5).messages()
    write = write_ros1 if form == "bag" else lambda *given: data_file(write_ros2(*given, STORAGES[form == "db3"]))
    file = write(tmp_path / "drive.bag", messages)
    data = file.read_bytes()
    for length in [0, 5, 13, 40, *np.random.default_rng(0).integers(len(data), size=25)]:
        file.write_bytes(data[:length])
        try:
            assert len(fuse(file).points)
        except InputError as error:
            assert file.name in str(error) and "cut off or damaged" in str(error)


def test_a_bag_without_clouds_gets_a_list_of_its_topics(record, fuse):
    with pytest.raises(InputError, match=r"/chatter \(std_msgs/msg/String\)"):
        fuse(record([("/chatter", 1, message("std_msgs/String"))]))


def test_metadata_alone_is_explained(Drive, record, fuse):
    folder = record(Drive().messages())
    data_file(folder).unlink()
    assert is_bag(folder) and not is_bag(folder.parent) and not is_bag(folder / "absent.mcap")
    with pytest.raises(InputError, match="copy the whole bag"):
        fuse(folder)


def test_a_fingerprint_follows_content_and_not_names(tmp_path, Drive, record):
    first, other = record(Drive().messages()), record(Drive(noise=0.001).messages())
    copy = shutil.copy(data_file(first), tmp_path / "renamed.mcap")
    assert fingerprint(first) == fingerprint(copy) != fingerprint(other)
    converted = write_ros1(tmp_path / "short.bag", Drive(seconds=1).messages(), "LZ4")
    assert beginning_of(first) == beginning_of(converted) != beginning_of(other)


@pytest.mark.parametrize(
    "name",
    ["{0}_row_2026_05_30-09_30_{1:02}.mcap", "row_2026-05-30-09-30-{1:02}_{0}.bag", "row_2026_05_30-09_30_00_{0}.mcap"],
)
def test_parts_are_numbered_by_their_number_and_not_by_their_time(tmp_path, Drive, name):
    messages, files = Drive().messages(), [tmp_path / name.format(part, 7 * part) for part in range(4)]
    for part, file in enumerate(files):
        some = messages[24 * part : 24 * part + 24]
        if file.suffix == ".bag":
            write_ros1(file, some)
        else:
            data_file(write_ros2(tmp_path / f"p{part}", some)).rename(file)
    assert recordings(files[::-1]) == [files]
    for source in (tmp_path, files[::-1]):
        with Bag(source) as bag:
            times = [record.time for record in bag.records(["/tf", "/tf_static", "/points"])]
            assert times == [stamp for _, stamp, _ in messages] and not bag.damage
    for absent in (1, 0):
        files[absent].unlink()
        assert f"{2 - absent} of the bag's numbered files" in Bag(tmp_path).damage[tmp_path]


def test_a_missing_last_part_is_known_from_the_metadata(tmp_path, Drive):
    metadata = write_ros2(folder := tmp_path / "row", Drive(seconds=0.2).messages()) / "metadata.yaml"
    data_file(folder).rename(folder / "row_0.mcap")
    metadata.write_text("rosbag2_bagfile_information: {relative_file_paths: [row_0.mcap, row_1.mcap]}")
    assert "1 of the bag's numbered files" in Bag(folder).damage[folder]


@pytest.mark.parametrize("settings", [{}, {"frame": "map"}])
def test_a_bag_without_tf_static_is_told_so(Drive, record, fuse, settings):
    with pytest.raises(InputError, match=r"poses of 'base_link', but not the mount of 'camera'.* no /tf_static"):
        fuse(record([each for each in Drive(seconds=0.3).messages() if each[0] != "/tf_static"]), **settings)


def sized(data, prefix="<I"):
    return struct.pack(prefix, len(data)) + data


def bomb(form, declared):
    """A chunk, or a whole file, that unpacks to 1.6 GB."""
    compress = {"zstd": unpacking.zstd.compress, "lz4": lz4.frame.compress, "bz2": bz2.compress}
    compression, container = form.split(".", 1)
    data = 400 * compress[compression](bytes(4_000_000))
    if container == "mcap":
        chunk = struct.pack("<QQQI", 0, 0, declared, 0) + sized(compression.encode()) + sized(data, "<Q")
        return b"\x89MCAP0\r\n\x06" + sized(chunk, "<Q")
    fields = (b"op=\x05", b"compression=" + compression.encode(), b"size=" + struct.pack("<I", declared))
    return b"#ROSBAG V2.0\n" + sized(b"".join(map(sized, fields))) + sized(data) if container == "bag" else data


@pytest.mark.parametrize("declared", [1000, 1_600_000_000])
@pytest.mark.parametrize("form", ["zstd.mcap", "lz4.mcap", "bz2.bag", "lz4.bag", "zstd.db3.zstd"])
def test_a_small_file_that_unpacks_to_gigabytes_is_refused_in_little_memory(tmp_path, monkeypatch, form, declared):
    monkeypatch.setattr(unpacking, "ALWAYS_ALLOWED", 2**20)
    (path := tmp_path / form).write_bytes(bomb(form, declared))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"unpacks to more than|which no recording"):
            beginning_of(path)
        assert tracemalloc.get_traced_memory()[1] < 50 * 2**20
    finally:
        tracemalloc.stop()


def test_a_message_that_unpacks_to_gigabytes_is_dropped(Drive, record, monkeypatch):
    monkeypatch.setattr(unpacking, "ALWAYS_ALLOWED", 2**20)
    with Bag(record(Drive(seconds=0.2).messages())) as bag, pytest.raises(InputError, match="unpacks to more than"):
        bag.decode(next(bag.records(["/points"]))._replace(payload=memoryview(bomb("zstd.message", 0))))
