"""Bags as users have them: a folder or a bare file, split, compressed, from ROS 1, or cut off by a power loss."""

import hashlib
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.serde import SerdeError

from plant_perception.errors import InputError
from plant_perception.io.bag_formats import DAMAGE, ZSTD_MAGIC, Record, Topic, read_mcap, read_ros1, read_sqlite, zstd
from plant_perception.io.messages import SECOND, deserialise, ros1_types

READERS = {".mcap": read_mcap, ".db3": read_sqlite, ".bag": read_ros1}
LONGEST_PAUSE = 3600 * SECOND  # between the parts of one recording


def is_bag(path: Path) -> bool:
    return bool(_parts(path)) or (path / "metadata.yaml").is_file()


def start_time(path: Path) -> datetime:
    """Return when the first message was recorded."""
    with Bag(path) as bag:
        for record in bag.records(bag.topics):
            return datetime.fromtimestamp(record.time / SECOND, timezone.utc)
        raise InputError(f"{path} holds no readable message; record it again. {' '.join(bag.damage.values())}".strip())


def fingerprint(path: Path) -> str:
    """Tell recordings apart by the size and the two ends of each file, whatever they are named."""
    digest = hashlib.sha256()
    for part in _parts(path):
        size = part.stat().st_size
        with part.open("rb") as stream:
            digest.update(b"%d" % size + stream.read(2**20))
            stream.seek(max(size - 2**20, 0))
            digest.update(stream.read())
    return digest.hexdigest()


class Bag(ExitStack):
    """A context manager that streams a bag. `damage` says, for each file that could not be read to its end, why."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.parts = path, _parts(path)
        self.damage: dict[Path, str] = {}
        self._unpacked: dict[Path, Path] = {}
        if not self.parts:
            raise InputError(f"{path} holds no .mcap, .db3 or .bag file; copy the whole bag")
        numbers = [int(found[1]) for part in self.parts if (found := re.search(r"_(\d+)\.", part.name))]
        if path.is_dir() and numbers and (absent := max(numbers) - min(numbers) + 1 - len(numbers)) > 0:
            self.damage[path] = f"{absent} of the bag's numbered files are missing; the others were read"

    @cached_property
    def topics(self) -> dict[str, str]:
        """The type of each topic, by name."""
        return dict(item for part in self.parts for item in self._read(part, None) if isinstance(item, Topic))

    def records(self, wanted: Collection[str]) -> Iterator[Record]:
        """Yield the messages of some topics in the order in which they were recorded."""
        last = None
        for index, part in enumerate(self.parts):
            records = (item for item in self._read(part, wanted) if isinstance(item, Record))
            for count, record in enumerate(records):
                if not count and last is not None and abs(record.time - last) > LONGEST_PAUSE:
                    raise InputError(f"{self.path} holds several recordings; give each as an input of its own")
                last = record.time
                yield record._replace(progress=(index + record.progress) / len(self.parts))

    def decode(self, record: Record) -> Any:
        """Read a message by the standard definition of its type, so that other types in the bag never matter."""
        try:
            if _format(self.parts[0]) == ".bag":
                return ros1_types().deserialize_ros1(record.payload, record.topic.kind)
            packed = record.payload[:4] == ZSTD_MAGIC
            return deserialise(zstd.decompress(record.payload) if packed else record.payload, record.topic.kind)
        except (SerdeError, zstd.ZstdError) as error:
            raise InputError("a message is garbled") from error

    def _read(self, part: Path, wanted: Collection[str] | None) -> Iterator[Topic | Record]:
        try:
            yield from READERS[_format(part)](self._unpack(part), wanted)
        except DAMAGE as error:
            self.damage[part] = f"{part.name} is cut off or damaged ({error}); what came before that was kept"

    def _unpack(self, part: Path) -> Path:
        if part.suffix != ".zstd":
            return part
        if part not in self._unpacked:
            plain = Path(self.enter_context(TemporaryDirectory())) / part.stem
            try:
                with zstd.open(part) as source, plain.open("wb") as target, suppress(EOFError, zstd.ZstdError):
                    shutil.copyfileobj(source, target)  # the reader reports a cut
            except OSError as error:
                raise InputError(f"{part} can't be unpacked ({error}); set TMPDIR to a disk with room") from error
            self._unpacked[part] = plain
        return self._unpacked[part]


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".zstd").removesuffix(".active")).suffix


def _parts(path: Path) -> list[Path]:
    """Return a bag's files in order. metadata.yaml is never needed, since a power loss leaves none."""
    files = [file for file in path.iterdir() if not file.name.startswith(".")] if path.is_dir() else [path]
    parts = [file for file in files if _format(file) in READERS and file.is_file()]
    parts = [file for file in parts if not (file.suffix == ".zstd" and file.with_suffix("") in parts)]
    return sorted(parts, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))
