"""Helpers for the commands that run a study."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence

from moe_studio.cli.progress import run_with_progress_bar
from moe_studio.common.errors import InputError
from moe_studio.common.notes import Note
from moe_studio.export.terminal import attach_notes, format_blocks
from moe_studio.figures.shared.notes import NoteText
from moe_studio.figures.spec.description import Block, Table, Text
from moe_studio.figures.spec.formatting import format_duration
from moe_studio.studies.base import Study
from moe_studio.studies.process_pool import estimate_parallel_seconds


def add_cores_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--cores",
        type=int,
        metavar="N",
        help="how many cores to use; the results are the same (default: all, if the study is long)",
    )


def run_study_with_progress_bar[S: Study](study: S, arguments: Namespace) -> S:
    """Return the completed `study`. An estimated duration of over 10 seconds is printed first."""
    core_count = arguments.cores
    if core_count is None:
        estimated_seconds = estimate_parallel_seconds(study.estimated_seconds)
    elif core_count >= 1:
        estimated_seconds = study.estimated_seconds / core_count
    else:
        raise InputError(f"--cores must be 1 or more, not {core_count}.")
    if estimated_seconds > 10:
        print(f"This takes about {format_duration(estimated_seconds)}.", file=sys.stderr)
    return run_with_progress_bar(study.run(core_count))


def print_results(blocks: Iterable[Block], notes: Sequence[Note]) -> None:
    """Print the tables and texts in `blocks`, and `notes`. Texts that repeat a note are omitted."""
    printable_blocks = (
        block
        for block in blocks
        if isinstance(block, Table | Text) and not isinstance(block, NoteText)
    )
    print(format_blocks(attach_notes(printable_blocks, notes)))
