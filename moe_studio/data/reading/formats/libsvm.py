"""Read the sparse format of libsvm and SVMlight with scikit-learn."""

import io
import re
from collections.abc import Collection, Generator

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.tasks import import_in_thread, run_in_thread
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.collector import ColumnCollector
from moe_studio.data.reading.limits import check_table_shape

_NUMBER_PATTERN = rb"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_LINE_PATTERN = re.compile(
    rb"N(?:,N)*(?:\s+qid:\d+)?((?:\s+(?:0|[1-9]\d*):N)*)\s*(?:#.*)?".replace(b"N", _NUMBER_PATTERN)
)


def is_libsvm(content: bytes) -> bool:
    """Return whether `content` has lines of a label and index:value pairs.

    Some line must have several pairs, because a single pair could be a time of day.
    """
    head_lines = content[:65_536].splitlines()
    is_truncated = len(content) > 65_536
    complete_lines = head_lines[:-1] if is_truncated else head_lines
    lines = [line.strip() for line in complete_lines[:20]]
    matches = [
        _LINE_PATTERN.fullmatch(line) for line in lines if line and not line.startswith(b"#")
    ]
    return all(matches) and any(match[1].count(b":") > 1 for match in matches if match)


def find_data_lines(content: bytes) -> list[int]:
    """Return the 1-based numbers of the lines of `content` that are neither blank nor comments."""
    return [
        line_number
        for line_number, line in enumerate(io.BytesIO(content), 1)
        if line.lstrip()[:1] not in (b"", b"#")
    ]


def read_libsvm(
    file_name: str, content: bytes, expected_names: Collection[str]
) -> Generator[float | None, None, tuple[ColumnCells, ...]]:
    """Return the label column and then the feature columns. Yields progress from 0 to 1.

    `expected_names` can add columns, because the file omits a feature that is 0 in every row.
    """
    yield from import_in_thread("sklearn.datasets")
    from sklearn.datasets import load_svmlight_file

    try:
        x, y = yield from run_in_thread(
            lambda: load_svmlight_file(io.BytesIO(content), zero_based=True)
        )
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{file_name} is in libsvm's format, but cannot be read: {str(error).rstrip('.')}. "
            "Only one label to a row is supported."
        ) from None
    first_index = int(x.indices.min(initial=1) > 0 and "x0" not in expected_names)
    expected_widths = (
        int(name[1:]) + 1 for name in expected_names if re.fullmatch(r"x\d{1,4}", name)
    )
    width = max([x.shape[1], *expected_widths])
    check_table_shape(file_name, len(y), width - first_index + 1)
    x.resize(len(y), width)
    features = x.tocsc()
    line_numbers = np.arange(1, len(y) + 1)

    def build_column(column_name: str, values: Array) -> ColumnCells:
        collector = ColumnCollector(".")
        collector.add_numbers(values)
        return collector.build_cells(column_name, line_numbers, is_separator_known=True)

    columns = [build_column("label", y)]
    for index in range(first_index, width):
        columns.append(build_column(f"x{index}", features[:, index : index + 1].toarray().ravel()))
        yield index / width
    return tuple(columns)
