"""The three containers of bags, read front to back.

rosbags needs the index at a file's end, which a power loss never writes, and copies each frame three times.
Each reader here yields what it can, then raises one of DAMAGE if the file is cut off or corrupt.
"""

import bz2
import sqlite3
import struct
import sys
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (EOFError, KeyError, OSError, RuntimeError, ValueError, sqlite3.Error, struct.error, zstd.ZstdError)
MCAP_MAGIC, ROS1_MAGIC, ZSTD_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n", b"\x28\xb5\x2f\xfd"


class Topic(NamedTuple):
    name: str
    kind: str  # as ROS 2 spells it: package/msg/Name


class Record(NamedTuple):
    topic: Topic
    time: int  # ns, when it was recorded
    payload: memoryview
    progress: float  # the share of the file that has been read


def read_mcap(path: Path, wanted: Collection[str] | None) -> Iterator[Topic | Record]:
    """Yield the topics, and the messages of the wanted ones. With None, an index is all that is read."""
    size, kinds, topics = path.stat().st_size, {0: ""}, {}
    with path.open("rb") as stream:
        if stream.read(8) != MCAP_MAGIC:
            raise ValueError("it does not begin like an MCAP file")
        if wanted is None:
            stream.seek(max(size - 28, 0))
            footer = stream.read()
            summary = _number(footer, 0, 8) if footer.endswith(MCAP_MAGIC) else 0
            stream.seek(summary or 8)
        for operation, body in _mcap_records(stream, size):
            if operation == 3:  # schema
                kinds[_number(body, 0, 2)] = str(_sized(body, 2), "utf-8")
            elif operation == 4:  # channel
                topic = Topic(str(_sized(body, 4), "utf-8"), kinds.get(_number(body, 2, 2), ""))
                topics[_number(body, 0, 2)] = topic
                yield topic
            elif operation == 5 and wanted and (topic := topics[_number(body, 0, 2)]).name in wanted:  # message
                yield Record(topic, _number(body, 6, 8), body[22:], stream.tell() / size)
    if wanted is None and not topics:  # an index need not repeat the channels
        yield from read_mcap(path, ())


def _mcap_records(stream: BinaryIO, size: int) -> Iterator[tuple[int, memoryview]]:
    while (head := _read(stream, 9, size))[0] != 2:  # until the footer
        if not head[0]:
            raise EOFError("it ends in zeros")
        body = memoryview(stream.read(min(_number(head, 1, 8), size)))
        whole = len(body) == _number(head, 1, 8)
        if head[0] == 6:  # a chunk of further records, of which a cut may have left some
            compression, checksum = bytes(_sized(body, 28)), _number(body, 24, 4)
            rest = _decompress(compression, body[40 + len(compression) :])
            if whole and checksum and zlib.crc32(rest) != checksum:
                raise ValueError("a checksum is wrong")
            while len(rest) and rest[0]:
                inner = _sized(rest, 1, 8)
                yield rest[0], inner
                rest = rest[9 + len(inner) :]
        elif whole:
            yield head[0], body


def read_ros1(path: Path, wanted: Collection[str] | None) -> Iterator[Topic | Record]:
    size, topics, index = path.stat().st_size, {}, 0
    with path.open("rb") as stream:
        if stream.read(len(ROS1_MAGIC)) != ROS1_MAGIC:
            raise ValueError("it does not begin like a ROS 1 bag")
        for fields, body in _ros1_records(stream, size):
            if fields["op"] == b"\x03":  # the bag's header
                index = _number(fields["index_pos"], 0, 8)
                if wanted is None and 0 < index < size:
                    stream.seek(index)
            elif fields["op"] == b"\x07":  # connection
                kind = _ros1_fields(body)["type"].decode().replace("tf/tfMessage", "tf2_msgs/TFMessage")
                topics[fields["conn"]] = Topic("/" + fields["topic"].decode().lstrip("/"), kind.replace("/", "/msg/"))
                yield topics[fields["conn"]]
            elif fields["op"] == b"\x02" and wanted and topics[fields["conn"]].name in wanted:  # message
                seconds, nanoseconds = struct.unpack("<II", fields["time"])
                yield Record(topics[fields["conn"]], seconds * 10**9 + nanoseconds, body, stream.tell() / size)
    if not 0 < index < size:
        raise EOFError("it ends early")


def _ros1_records(stream: BinaryIO, size: int) -> Iterator[tuple[dict[str, bytes], memoryview]]:
    while stream.tell() < size:
        fields = _ros1_fields(_read(stream, _number(_read(stream, 4, size), 0, 4), size))
        length = _number(_read(stream, 4, size), 0, 4)
        if fields["op"] != b"\x05":
            yield fields, _read(stream, length, size)
        elif fields["compression"] != b"none":  # a plain chunk's records simply follow
            rest = _decompress(fields["compression"], _read(stream, length, size))
            while len(rest):
                head = _sized(rest, 0)
                body = _sized(rest, 4 + len(head))
                yield _ros1_fields(head), body
                rest = rest[8 + len(head) + len(body) :]


def _ros1_fields(rest: memoryview) -> dict[str, bytes]:
    fields = {}
    while len(rest):
        field = bytes(_sized(rest, 0))
        name, _, value = field.partition(b"=")
        fields[name.decode()], rest = value, rest[4 + len(field) :]
    return fields


def read_sqlite(path: Path, wanted: Collection[str] | None) -> Iterator[Topic | Record]:
    mode = "mode=ro" if path.with_name(path.name + "-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # accepts a file that is shorter than its header says
        topics = {row[0]: Topic(*row[1:]) for row in database.execute("SELECT id, name, type FROM topics")}
        yield from topics.values()
        if wanted:
            numbers = [number for number, topic in topics.items() if topic.name in wanted]
            marks, size, done = ", ".join("?" * len(numbers)), path.stat().st_size, 0
            query = f"SELECT topic_id, timestamp, data FROM messages NOT INDEXED WHERE topic_id IN ({marks})"
            for number, time, payload in database.execute(query, numbers):
                done += len(payload)
                yield Record(topics[number], time, memoryview(payload), min(done / size, 1.0))


def _decompress(compression: bytes, data: memoryview) -> memoryview:
    if not compression:
        return data
    return memoryview({b"zstd": zstd, b"lz4": lz4.frame, b"bz2": bz2}[compression].decompress(data))


def _number(data: bytes | memoryview, start: int, length: int) -> int:
    return int.from_bytes(data[start : start + length], "little")


def _sized(data: memoryview, start: int, prefix: int = 4) -> memoryview:
    """Return the bytes that follow their own length, which stands at `start`."""
    end = start + prefix + _number(data, start, prefix)
    if end > len(data):
        raise EOFError("it ends early")
    return data[start + prefix : end]


def _read(stream: BinaryIO, length: int, size: int) -> memoryview:
    if stream.tell() + length > size:
        raise EOFError("it ends early")
    return memoryview(stream.read(length))
