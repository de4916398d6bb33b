"""Our files in a folder that may also hold the user's. Only what we wrote and is unchanged is replaced or deleted."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from plant_perception.io.writing import StorageError, remove_scraps, replacing, scratch_path, writing_to

MANIFEST = ".written"  # a line of JSON for each version of each file that we wrote
SET_ASIDE = "replaced"  # the folder of files that look like ours, but that the manifest does not list
HEAD = 4096  # bytes at a file's start, in which it is known by a marker
MOST_VERSIONS = 8  # of one file, beyond which the manifest is written anew
BLOCK = 1 << 20  # bytes that are read at once


class Version(NamedTuple):
    size: int
    checksum: int
    modified_ns: int


class Outputs:
    """The files of one command. They appear together at the end of the `with`, or not at all if it fails."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.warnings: list[str] = []
        self._staged: dict[Path, bytes | None] = {}  # with their markers
        self._unlisted: dict[Path, Version] = {}  # still to be entered in the manifest
        self._doubtful: list[Path] = []
        self._obsolete: list[Path] = []
        self._prepared = False

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        try:
            if not failure:
                self.prepare()
                self._publish()
        finally:
            for path in self._staged:
                with suppress(OSError):
                    scratch_path(path).unlink()

    @contextmanager
    def write(self, path: Path, marker: bytes | None) -> Iterator[Path]:
        """Yield a scratch path for a file.

        Older versions kept no manifest. Their file has `marker` in its head, and is set aside, since it may have been
        edited. With no marker, the user has asked to replace the file, and whatever is in the way is set aside.
        """
        self._staged[path] = marker
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                yield scratch_path(path)
            except BaseException:
                del self._staged[path]
                scratch_path(path).unlink(missing_ok=True)
                raise

    def write_text(self, path: Path, text: str, marker: bytes | None) -> None:
        with self.write(path, marker) as scratch:
            scratch.write_text(text, encoding="utf-8")

    def remove_others(self, folder: Path, wanted: Iterable[Path] = ()) -> None:
        """Delete our files in a subfolder, but for those that are wanted, newly written or changed by the user."""
        kept = {*wanted, *self._staged}
        self._obsolete += [path for path in self._manifest if path.parent == folder and path not in kept]

    def is_listed(self, path: Path) -> bool:
        return path in self._manifest

    def is_intact(self, path: Path, quick: bool = False) -> bool:
        """Tell whether a file is as we wrote it. `quick` believes its size and time, and is no ground to replace it."""
        if not (path.is_file() and (versions := self._manifest.get(path))):
            return False
        status = path.stat()
        if quick and any((one.size, one.modified_ns) == (status.st_size, status.st_mtime_ns) for one in versions):
            return True
        found = _version(path)
        intact = any(one[:2] == found[:2] for one in versions)
        if intact and quick:  # it was copied; its new time saves reading it again
            self._unlisted[path] = found
        return intact

    def adopt(self, path: Path, content: Iterable[bytes]) -> bool:
        """Take a file as ours if it holds just what we would write, and tell whether it does."""
        with path.open("rb") as stream:
            if any(stream.read(len(piece)) != piece for piece in content) or stream.read(1):
                return False
        self._unlisted[path] = _version(path)
        return True

    def refuse_if_users(self, path: Path, marker: bytes) -> None:
        """Raise StorageError if writing the file would cost the user's work."""
        with writing_to(path):
            if not path.exists() or self.is_intact(path):
                return
            if self.is_listed(path):
                raise StorageError(f"{path} has been edited, and would be overwritten. Rename or delete it.")
            if not has_marker(path, marker):
                raise StorageError(f"{path} would be overwritten. Rename it, or choose another folder.")

    def prepare(self) -> None:
        """Do all that may be refused or needs space. After that, only names change."""
        if self._prepared:
            return
        vars(self).pop("_manifest", None)  # another process may have written meanwhile
        with writing_to(self.folder / MANIFEST):
            for path, marker in self._staged.items():
                version = self._unlisted[path] = _version(scratch_path(path))
                if path.exists() and not self.is_intact(path) and not _holds(path, version):
                    if marker is not None:
                        self.refuse_if_users(path, marker)
                    self._doubtful.append(path)
            self._obsolete = [path for path in self._obsolete if self.is_intact(path)]
            self._enter_in_manifest()
        self._prepared = True

    def _publish(self) -> None:
        for path in self._doubtful:
            with writing_to(path):
                names = numbered_paths(self.folder / SET_ASIDE / path.relative_to(self.folder))
                aside = next(name for name in names if not name.exists())
                aside.parent.mkdir(parents=True, exist_ok=True)
                path.rename(aside)
        if self._doubtful:
            self.warnings.append(
                f"{self.folder / SET_ASIDE} has the earlier {self._doubtful[0].name}"
                f"{f' and {len(self._doubtful) - 1} more' if self._doubtful[1:] else ''}, which you may have edited"
            )
        for path in self._staged:
            with writing_to(path):
                scratch_path(path).replace(path)
        for path in self._obsolete:
            with writing_to(path):
                path.unlink(missing_ok=True)

    def remove_scraps(self) -> None:
        """Delete what killed writers left where we write."""
        for folder in {self.folder, *(path.parent for path in (*self._staged, *self._manifest))}:
            remove_scraps(folder)

    def _enter_in_manifest(self) -> None:
        """List the new versions before they appear, and keep the old ones, so that a kill leaves either as ours."""
        if "_manifest" in vars(self) and any(len(versions) > MOST_VERSIONS for versions in self._manifest.values()):
            with replacing(self.folder / MANIFEST) as scratch:
                current = [path for path in self._manifest if path.is_file()]
                scratch.write_text(self._lines((path, self._last_seen(path)) for path in current))
        if self._unlisted:
            with (self.folder / MANIFEST).open("a") as stream:
                stream.write(self._lines(self._unlisted.items()))

    def _last_seen(self, path: Path) -> Version:
        """Return the version that is on the disk, or for an edited file the latest."""
        versions, modified = self._manifest[path], path.stat().st_mtime_ns
        return next((one for one in reversed(versions) if one.modified_ns == modified), versions[-1])

    def _lines(self, versions: Iterable[tuple[Path, Version]]) -> str:
        return "".join(f"\n{json.dumps([path.relative_to(self.folder).as_posix(), *one])}" for path, one in versions)

    @cached_property
    def _manifest(self) -> dict[Path, list[Version]]:
        versions: dict[Path, list[Version]] = defaultdict(list)
        with suppress(FileNotFoundError, NotADirectoryError):
            for line in (self.folder / MANIFEST).read_bytes().splitlines():
                with suppress(TypeError, ValueError):  # a full disk may have cut the line
                    name, *cells = json.loads(line)
                    versions[self.folder / name] += [Version(*cells)]
        return {path: own for path, own in versions.items() if own}


def numbered_paths(path: Path) -> Iterator[Path]:
    """Yield `a.ply`, `a_2.ply`, `a_3.ply` and so on."""
    return (path.with_stem(f"{path.stem}_{number}") if number > 1 else path for number in count(1))


def has_marker(path: Path, marker: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return marker in stream.read(HEAD)


def _holds(path: Path, version: Version) -> bool:
    return path.is_file() and _version(path)[:2] == version[:2]


def _version(path: Path) -> Version:
    checksum, status = 0, path.stat()
    with path.open("rb") as stream:
        for block in iter(partial(stream.read, BLOCK), b""):
            checksum = crc32(block, checksum)
    return Version(status.st_size, checksum, status.st_mtime_ns)
