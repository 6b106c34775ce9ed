"""Time to load a file, including type inference, compared with `csv.reader` and `numpy.array`."""

import csv
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.support.measurement import measure_script, time_call
from benchmarks.support.tables import print_header, print_row
from moe_studio.common.errors import InputError
from moe_studio.data.load import load_dataset

LOAD_SCRIPT = "import sys\nfrom moe_studio.data.load import load_dataset\nload_dataset(sys.argv[1])"
REPEAT_COUNT = 3
#: Files are written in blocks of this many rows, so each row count is a multiple of it.
BLOCK_ROW_COUNT = 10_000
#: Shapes are (rows, columns).
BASE_SHAPE = 100_000, 20
WIDE_SHAPE = 60_000, 785
OVERSIZED_SHAPES_BY_LIMIT = {"rows": (2_100_000, 100), "cells": (110_000, 2000)}


def write_random_csv(
    path: Path, row_count: int, column_count: int, has_integer_inputs: bool = False
) -> None:
    """Write random inputs and a label with ten classes to `path`."""
    rng = np.random.default_rng(0)
    input_shape = BLOCK_ROW_COUNT, column_count - 1
    number_format = "%d" if has_integer_inputs else "%.6g"
    with path.open("w") as stream:
        print(*(f"x{index}" for index in range(column_count - 1)), "label", sep=",", file=stream)
        for _ in range(row_count // BLOCK_ROW_COUNT):
            if has_integer_inputs:
                x = rng.integers(256, size=input_shape)
            else:
                x = rng.standard_normal(input_shape)
            block = np.column_stack([x, rng.integers(10, size=BLOCK_ROW_COUNT)])
            np.savetxt(stream, block, fmt=number_format, delimiter=",")


def read_with_csv_module(path: Path) -> np.ndarray:
    with path.open(newline="") as stream:
        return np.array(list(csv.reader(stream))[1:], float)


def capture_load_error(path: Path) -> str:
    """Return the message of the `InputError` that loading `path` must raise."""
    try:
        load_dataset(str(path))
    except InputError as error:
        return str(error)
    raise AssertionError(f"Expected an InputError from loading {path}")


def measure_long_tables(path: Path) -> None:
    row_count, column_count = BASE_SHAPE
    write_random_csv(path, row_count, column_count)
    seconds = time_call(partial(load_dataset, str(path)), REPEAT_COUNT).seconds
    reference_seconds = time_call(partial(read_with_csv_module, path), REPEAT_COUNT).seconds
    print_row(
        f"{row_count:,} × {column_count}",
        f"{seconds:.2f} s, {seconds / reference_seconds:.2f} times the bare "
        f"{reference_seconds:.2f} s",
    )
    write_random_csv(path, 10 * row_count, column_count)
    large_seconds = time_call(partial(load_dataset, str(path)), REPEAT_COUNT).seconds
    print_row(
        "Ten times the rows", f"{large_seconds:.1f} s, {large_seconds / seconds:.1f} times as long"
    )


def measure_wide_table(path: Path) -> None:
    row_count, column_count = WIDE_SHAPE
    write_random_csv(path, row_count, column_count, has_integer_inputs=True)
    seconds, peak_bytes = measure_script(LOAD_SCRIPT, str(path))
    print_row(
        f"{row_count:,} × {column_count}", f"{seconds:.1f} s, {peak_bytes / 1e9:.2f} GB at the peak"
    )


def measure_oversized_tables(path: Path) -> None:
    for limit_name, (row_count, column_count) in OVERSIZED_SHAPES_BY_LIMIT.items():
        path.write_bytes((b"1," * (column_count - 1) + b"2\n") * row_count)
        seconds, error_message = time_call(partial(capture_load_error, path))
        assert limit_name in error_message, error_message
        size_mb = path.stat().st_size / 1e6
        print_row(f"Refusing too many {limit_name} ({size_mb:.0f} MB)", f"{seconds:.1f} s")


def main() -> None:
    print_header("What", "Measured")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        measure_long_tables(path)
        measure_wide_table(path)
        measure_oversized_tables(path)
