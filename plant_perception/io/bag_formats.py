"""The three containers of bags, read front to back, since a power loss never writes the index at a file's end.

Each reader yields the topics and the messages of the wanted ones, or with None only the topics, from the index if there
is one. It yields what it can, then raises one of DAMAGE if the file is cut off or corrupt.
"""

import sqlite3
import struct
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from zlib import crc32

from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile, McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags.rosbag1.reader import Header, ReaderError, RecordType, read_bytes, read_uint32

from plant_perception.io.unpacking import ZstdError, unpack

_LIBRARY_ERRORS = (McapError, ReaderError, sqlite3.Error, struct.error, ZstdError)
DAMAGE = (EOFError, KeyError, MemoryError, OSError, OverflowError, RuntimeError, ValueError, *_LIBRARY_ERRORS)
ROS1_MAGIC = b"#ROSBAG V2.0\n"
MCAP_PREFIX = 9  # bytes of a record's opcode and length


class Topic(NamedTuple):
    name: str
    kind: str  # as ROS 2 spells it: package/msg/Name


class Record(NamedTuple):
    topic: Topic
    time: int  # ns, when it was recorded
    payload: memoryview
    progress: float  # the share of the file that has been read


def read_mcap(path: Path, wanted: Collection[str] | None) -> Iterator[Topic | Record]:
    size, kinds, topics = path.stat().st_size, dict[int, str](), dict[int, Topic]()
    with path.open("rb") as stream:
        for record in (wanted is None and _mcap_index(stream, size)) or _mcap_records(stream, size):
            if isinstance(record, Message):
                if wanted and (topic := topics[record.channel_id]).name in wanted:
                    yield Record(topic, record.log_time, memoryview(record.data), stream.tell() / size)
            elif isinstance(record, Schema):
                kinds[record.id] = record.name
            elif isinstance(record, Channel):
                topics[record.id] = Topic(record.topic, kinds.get(record.schema_id, ""))
                yield topics[record.id]


def _mcap_index(stream: BinaryIO, size: int) -> list[McapRecord]:
    """Return the schemas and channels, or nothing where the index is lost or does not repeat them."""
    with suppress(*DAMAGE):
        summary = SeekingReader(stream, record_size_limit=size).get_summary()
        if summary and summary.channels and summary.schemas:
            return [*summary.schemas.values(), *summary.channels.values()]
    return []


def _mcap_records(stream: BinaryIO, size: int) -> Iterator[McapRecord]:
    """The library would unpack a chunk to any size, and drop all of one that is cut off, so it is given them plain."""
    start = stream.seek(0)
    try:
        for record in StreamReader(stream, emit_chunks=True).records:
            start = stream.tell()
            if isinstance(record, Chunk):
                content = _content(record)
                if record.uncompressed_crc and crc32(content) != record.uncompressed_crc:
                    raise ValueError("a checksum is wrong")
                view: Any = memoryview(content)  # so that no frame is copied
                yield from breakup_chunk(replace(record, compression="", data=view))
            else:
                yield record
    except (EndOfFile, struct.error) as error:
        stream.seek(start)
        if start < size and stream.read(MCAP_PREFIX)[0] == Opcode.CHUNK:
            with suppress(*DAMAGE):
                yield from StreamReader(BytesIO(_content(Chunk.read(ReadDataStream(stream)))), skip_magic=True).records
        raise EOFError("it ends early") from error


def _content(chunk: Chunk) -> bytes:
    return unpack(chunk.compression, chunk.data, chunk.uncompressed_size) if chunk.compression else chunk.data


def read_ros1(path: Path, wanted: Collection[str] | None) -> Iterator[Topic | Record]:
    size, topics, index = path.stat().st_size, {}, 0
    with path.open("rb") as stream:
        if stream.read(len(ROS1_MAGIC)) != ROS1_MAGIC:
            raise ValueError("it does not begin like a ROS 1 bag")
        for operation, header, body in _ros1_records(stream, size):
            if operation == RecordType.BAGHEADER:
                index = header.get_uint64("index_pos")
                if wanted is None and 0 < index < size:
                    stream.seek(index)
            elif operation == RecordType.CONNECTION:
                kind = Header.read(BytesIO(struct.pack("<I", len(body)) + body)).get_string("type")
                kind = kind.replace("tf/tfMessage", "tf2_msgs/TFMessage").replace("/", "/msg/")
                topics[header["conn"]] = Topic("/" + header.get_string("topic").lstrip("/"), kind)
                yield topics[header["conn"]]
            elif operation == RecordType.MSGDATA and wanted and (topic := topics[header["conn"]]).name in wanted:
                yield Record(topic, header.get_time("time"), memoryview(body), stream.tell() / size)
    if not 0 < index < size:
        raise EOFError("it ends early")


def _ros1_records(stream: BinaryIO, size: int, is_chunk: bool = False) -> Iterator[tuple[int, Header, bytes]]:
    while stream.tell() < size:
        header, length = Header.read(stream), read_uint32(stream)
        if (operation := header.get_uint8("op")) != RecordType.CHUNK or is_chunk:
            yield operation, header, read_bytes(stream, length)
        elif (compression := header.get_string("compression")) != "none":  # a plain chunk's records simply follow
            content = unpack(compression, read_bytes(stream, length), header.get_uint32("size"))
            yield from _ros1_records(BytesIO(content), len(content), is_chunk=True)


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
