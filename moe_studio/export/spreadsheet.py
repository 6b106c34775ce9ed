"""CSV output in which a spreadsheet cannot interpret text as a formula."""

import csv
import io
import re
from collections.abc import Generator, Iterable, Sequence
from itertools import batched
from pathlib import Path

from moe_studio.files import open_atomic

#: Without a byte-order mark, Excel does not decode a CSV file as UTF-8.
BYTE_ORDER_MARK = "\ufeff"
_ROWS_PER_BATCH = 200
_FORMULA_PREFIXES = "=", "+", "-", "@"
_NUMBER_PATTERN = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?")


def escape_formula(cell: str) -> str:
    """Return `cell`, prefixed with an apostrophe if a spreadsheet would evaluate it."""
    is_formula = cell.lstrip().startswith(_FORMULA_PREFIXES) and not _NUMBER_PATTERN.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def format_delimited(rows: Iterable[Sequence[str]], separator: str = ",") -> str:
    """Return `rows` as delimited text, with formulas escaped."""
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows(map(escape_formula, row) for row in rows)
    return buffer.getvalue()


def write_csv(path: Path, rows: Iterable[Sequence[str]]) -> Generator[None, None, Path]:
    """Write `rows` to `path` atomically, yielding after each batch, and return `path`."""
    with open_atomic(path) as stream:
        stream.write(BYTE_ORDER_MARK.encode())
        for batch in batched(rows, _ROWS_PER_BATCH, strict=False):
            stream.write(format_delimited(batch).encode())
            yield
    return path
