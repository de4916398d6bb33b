"""Bags as users have them: a folder or a bare file, split, compressed, from ROS 1, or cut off by a power loss."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.serde import SerdeError

from plant_perception.errors import InputError
from plant_perception.io.bag_formats import DAMAGE, Record, Topic, read_mcap, read_ros1, read_sqlite
from plant_perception.io.bag_parts import count_missing, format_of, part_name, parts_in
from plant_perception.io.messages import SECOND, deserialise, ros1_types
from plant_perception.io.unpacking import ZSTD_MAGIC, unpack, unpack_file

READERS = {".mcap": read_mcap, ".db3": read_sqlite, ".bag": read_ros1}
LONGEST_PAUSE = 3600 * SECOND  # between the parts of one recording
SEAM = 5 * SECOND  # within which a recorder goes on in its next file; a new recording takes longer to start

Source = Path | Sequence[Path]  # a bag's folder or file, or the files of a split one


def is_bag(path: Path) -> bool:
    return bool(parts_in([path])) or (path / "metadata.yaml").is_file()


def recordings(files: Sequence[Path]) -> list[list[Path]]:
    """Group bag files into recordings, in the order in which each is first given.

    Parts share their folder and their name but for its number, and each goes on where the one before it ends.
    """
    groups: list[list[Path]] = []
    for file in parts_in(files):
        if group := next((group for group in reversed(groups) if _goes_on(group[-1], file)), None):
            group.append(file)
        else:
            groups.append([file])
    return sorted(groups, key=lambda group: min(map(files.index, group)))


def _goes_on(earlier: Path, later: Path) -> bool:
    (series, first), (other, second) = part_name(earlier), part_name(later)
    if first is None or second is None or second <= first:
        return False
    if (earlier.parent, format_of(earlier), series) != (later.parent, format_of(later), other):
        return False
    with Bag(earlier) as before, Bag(later) as after:
        start = next((record.time for record in after.records(after.topics)), None)
        times = [record.time for record in before.records(before.topics)]
    if start is None or not times:  # a power loss may leave nothing in the last part
        return True
    length = max(times) - min(times)
    return min(times) <= start <= max(times) + SEAM + (second - first - 1) * (2 * length + SEAM)  # over missing parts


def fingerprint(source: Source) -> str:
    """Tell recordings apart by the size and the two ends of each file, whatever they are named."""
    digest = hashlib.sha256()
    for part in Bag(source).parts:
        size = part.stat().st_size
        with part.open("rb") as stream:
            digest.update(b"%d" % size + stream.read(2**20))
            stream.seek(max(size - 2**20, 0))
            digest.update(stream.read())
    return digest.hexdigest()


class Bag(ExitStack):
    """A context manager that streams a bag. `damage` says, for each file that could not be read to its end, why."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        paths = [source] if isinstance(source, Path) else list(source)
        self.path = path = paths[0]
        self.parts = parts_in(paths)
        self.damage: dict[Path, str] = {}
        self._unpacked: dict[Path, Path] = {}
        if not self.parts:
            raise InputError(f"{path} holds no .mcap, .db3 or .bag file; copy the whole bag")
        folder = path if path.is_dir() else None
        if (folder or len(paths) > 1) and (absent := count_missing(self.parts, folder)):
            self.damage[folder or path.parent] = (
                f"{absent} of the bag's numbered files are missing; the others were read"
            )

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
            if format_of(self.parts[0]) == ".bag":
                return ros1_types().deserialize_ros1(record.payload, record.topic.kind)
            packed = record.payload[:4] == ZSTD_MAGIC
            return deserialise(unpack("zstd", record.payload) if packed else record.payload, record.topic.kind)
        except SerdeError as error:
            raise InputError("a message is garbled") from error
        except DAMAGE as error:
            raise InputError(f"a message is garbled ({error})") from error

    def _read(self, part: Path, wanted: Collection[str] | None) -> Iterator[Topic | Record]:
        try:
            yield from READERS[format_of(part)](self._unpack(part), wanted)
        except DAMAGE as error:
            self.damage[part] = f"{part.name} is cut off or damaged ({error}); what came before that was kept"

    def _unpack(self, part: Path) -> Path:
        if part.suffix != ".zstd":
            return part
        if part not in self._unpacked:
            plain = Path(self.enter_context(TemporaryDirectory())) / part.stem
            try:
                unpack_file(part, plain)
            except OSError as error:
                raise InputError(f"{part} can't be unpacked ({error}); set TMPDIR to a disk with room") from error
            except ValueError as error:
                raise InputError(f"{part} is damaged: {error}; copy it again") from error
            self._unpacked[part] = plain
        return self._unpacked[part]
