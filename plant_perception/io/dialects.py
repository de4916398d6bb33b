"""How the cells of delimited text are parted, for clouds and tables alike."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

MARKS, SPACES = ",;\t|", " "
NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
QUOTED = re.compile(r'"[^"]*"')
DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


def find_delimiter(lines: Sequence[str], has_header: bool = False) -> str:
    """Return one of MARKS, or SPACES for runs of blanks, given some rows without the titles above them."""
    lines = [_without_decimal_commas(QUOTED.sub("0", line).strip(" \r\n")) for line in lines]
    telling = lines[:1] if has_header else lines
    marks = [mark for mark in MARKS if 2 * sum(mark in line for line in telling) >= max(len(telling), 1)]
    if len(marks) < 2:  # nothing to choose, which spares the 0.1 s that the library takes to load
        return marks[0] if marks else SPACES
    from clevercsv import Sniffer

    dialect = Sniffer().sniff("\n".join(lines), delimiters=marks)
    return dialect.delimiter if dialect and dialect.delimiter else marks[0]


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """Yield each row's cells, unquoted and stripped. Raises csv.Error for what is no text."""
    if delimiter == SPACES:
        lines = (line.replace("\t", SPACES).strip() for line in lines)
    return ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _without_decimal_commas(line: str) -> str:
    """The library takes the commas of `1,5 2,5 3,5` for delimiters."""
    numbers = [cell for cell in re.split(r"[\s;|]+", line) if NUMBER.fullmatch(cell) and not cell.endswith(",")]
    return DECIMAL_COMMA.sub(".", line) if len(numbers) >= 3 else line
