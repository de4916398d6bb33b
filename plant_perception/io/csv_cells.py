"""Cells of the CSV files that we write."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from types import NoneType

POSITIONS = ("x_m", "y_m", "z_m")


@lru_cache(maxsize=4096)
def text_cell(text: str) -> str:
    """Quote where CSV needs it, and put an apostrophe before what a spreadsheet would run as a formula."""
    if re.match(r"\s*[=+\-@]|[\t\r]", text) and not re.fullmatch(r"[-+]?\d+(\.\d+)?", text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def row_writer(columns: Sequence[str]) -> Callable[[tuple], str]:
    """Return what joins a row's cells: floats to six digits, positions to 0.01 mm, and nothing for an unknown."""

    @cache
    def template(*kinds: type) -> tuple[str, list[int]]:
        forms = [_form(name, kind) for name, kind in zip(columns, kinds, strict=True)]
        return ",".join(forms), [index for index, kind in enumerate(kinds) if kind is str]

    def write(row: tuple) -> str:
        form, texts = template(*map(type, row))
        for index in texts:
            if (cell := text_cell(row[index])) != row[index]:
                row = (*row[:index], cell, *row[index + 1 :])
        return form % row

    return write


def _form(column: str, kind: type) -> str:
    if issubclass(kind, float):
        return "%.5f" if column in POSITIONS else "%.6g"
    return "%.0s" if kind is NoneType else "%s"
