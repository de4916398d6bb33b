"""The files of a split bag, as their names show them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

FORMATS = (".mcap", ".db3", ".bag")
STAMP = r"\d{4}(?:[_-]\d\d){5}"
# The newest rosbag2 writes 0_name_2026_05_30-09_30_00, earlier ones name_0, and ROS 1 also name_2026-05-30-09-30-00_0.
NUMBER_FIRST = re.compile(rf"(?P<number>\d+)_(?P<series>.*?){STAMP}")
NUMBER_LAST = re.compile(rf"(?!.*{STAMP}$)(?P<series>.*?)(?:{STAMP})?_(?P<number>\d+)")


class PartName(NamedTuple):
    series: str  # what all parts of a recording have in common
    number: int | None  # None for a file that is not named as a part


def format_of(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".zstd").removesuffix(".active")).suffix


def part_name(file: Path) -> PartName:
    stem = file.name[: file.name.lower().rindex(format_of(file))]
    match = NUMBER_FIRST.fullmatch(stem) or NUMBER_LAST.fullmatch(stem)
    return PartName(match["series"], int(match["number"])) if match else PartName(stem, None)


def parts_in(paths: Iterable[Path]) -> list[Path]:
    """Return the bag files among some files and folders, in order. A power loss leaves no metadata.yaml to go by."""
    files = {file for path in paths for file in (path.glob("[!.]*") if path.is_dir() else [path])}
    parts = {file for file in files if format_of(file) in FORMATS and file.is_file()}
    parts -= {file for file in parts if file.suffix == ".zstd" and file.with_suffix("") in parts}
    return sorted(parts, key=lambda file: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name), file))


def count_missing(parts: Sequence[Path], folder: Path | None) -> int:
    """Count the files that a recording lacks, by the numbers of the others and by its folder's metadata."""
    names = [part_name(part) for part in parts]
    numbers = {name.number for name in names if name.number is not None}
    if not numbers:
        return 0
    # Recorders count from 0, but a user who renames files may not.
    as_recorded = re.search(STAMP, parts[0].name) or (folder and folder.resolve().name == names[0].series)
    expected = max(numbers) + 1 - (0 if as_recorded else min(numbers))
    return max(expected - len(numbers), _count_listed(folder) - len(parts) if folder else 0)


def _count_listed(folder: Path) -> int:
    try:
        metadata = yaml.load((folder / "metadata.yaml").read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return len(metadata["rosbag2_bagfile_information"]["relative_file_paths"])
    except (OSError, KeyError, TypeError, yaml.YAMLError):
        return 0
