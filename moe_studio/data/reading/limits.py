"""Size limits on input data. Each limit is checked as early as possible."""

from moe_studio.common.errors import InputError

MAX_BYTES = 500_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 100_000_000
MAX_CLASSES = 200
#: The maximum number of levels of a categorical column, each of which becomes an input.
MAX_LEVELS = 1000
#: The square of a larger number, summed over the rows, would overflow a float.
MAX_MAGNITUDE = 1e100


def check_file_size(file_name: str, byte_count: int, is_unpacked: bool = False) -> None:
    """Raise `InputError` if `byte_count` exceeds `MAX_BYTES`."""
    if byte_count > MAX_BYTES:
        qualifier = " once unpacked" if is_unpacked else ""
        raise InputError(
            f"{file_name} is larger than {MAX_BYTES / 1e6:,.0f} MB{qualifier}, the "
            "limit. Save a sample of its rows."
        )


def check_table_shape(file_name: str, row_count: int, column_count: int) -> None:
    """Raise `InputError` if the number of rows, columns or cells exceeds its limit."""
    for count, max_count, noun in (
        (row_count, MAX_ROWS, "rows"),
        (column_count, MAX_COLUMNS, "columns"),
        (row_count * column_count, MAX_CELLS, "cells"),
    ):
        if count > max_count:
            raise InputError(
                f"{file_name} has more than {max_count:,} {noun}, the limit. Save a subset of the "
                "table."
            )
