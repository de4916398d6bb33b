"""The bags of the `field` suite, which `score.py field` records once."""

import argparse
import tempfile
from pathlib import Path


def field_bags(description: str) -> list[Path]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--split", default="test")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "plant-benchmark")
    given = parser.parse_args()
    folders = sorted(given.work.glob(f"bags_{given.split}_*"))
    if not folders:
        parser.error(f"there are no bags in {given.work}; run `score.py field --split {given.split}` first")
    return [truth.with_suffix("") for truth in sorted(folders[0].glob("*.npz"))]
