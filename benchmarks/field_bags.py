"""The bags of the `field` suite or another, which the scorer records once."""

import argparse
import tempfile
from pathlib import Path


def field_bags(description: str) -> list[Path]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--suite", default="field")
    parser.add_argument("--split", default="test")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "plant-benchmark")
    given = parser.parse_args()
    folders = sorted(given.work.glob(f"{given.suite}_bags_{given.split}_*".removeprefix("field_")))
    if not folders:
        parser.error(f"there are no bags in {given.work}; run `score.py {given.suite} --split {given.split}` first")
    return [truth.with_suffix("") for truth in sorted(folders[0].glob("*.npz"))]
