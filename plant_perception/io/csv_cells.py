"""Cells of the CSV files that we write."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

POSITIONS = ("x_m", "y_m", "z_m")


@lru_cache(maxsize=4096)
def text_cell(text: str) -> str:
    """Quote where CSV needs it, and put an apostrophe before what a spreadsheet would run as a formula."""
    if re.match(r"\s*[=+\-@]|[\t\r]", text) and not re.fullmatch(r"[-+]?\d+(\.\d+)?", text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def row_writer(columns: Sequence[str]) -> Callable[[Sequence], str]:
    """Return what joins a row's cells: floats to six digits, positions to 0.01 mm, and nothing for an unknown."""
    forms = [".5f" if name in POSITIONS else ".6g" for name in columns]

    def write(row: Sequence) -> str:
        return ",".join([
            (f"{cell:{form}}" if cell == cell else "") if isinstance(cell, float)
            else text_cell(cell) if isinstance(cell, str)
            else "" if cell is None
            else str(cell)
            for cell, form in zip(row, forms, strict=False)
        ])  # fmt: skip

    return write
