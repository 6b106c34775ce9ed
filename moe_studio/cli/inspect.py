"""The `inspect` command: show the detected format and column roles of a data file."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

import numpy as np

from moe_studio.cli import data_flags, flags
from moe_studio.cli.progress import run_with_progress_bar
from moe_studio.common.notes import serialise_notes
from moe_studio.data.load import restore_table
from moe_studio.export.terminal import attach_notes, format_blocks
from moe_studio.figures.shared.columns import (
    build_class_balance_table,
    build_columns_table,
    describe_file_format,
)
from moe_studio.figures.spec.description import Table, Text


def add_arguments(parser: ArgumentParser) -> None:
    data_flags.add_data_arguments(parser)
    flags.add_json_argument(parser)


def run_command(arguments: Namespace) -> None:
    project = data_flags.load_project_from_arguments(arguments)
    loaded_data = run_with_progress_bar(restore_table(project.loaded_data))
    dataset = loaded_data.require_dataset()
    table = loaded_data.table
    roles = loaded_data.roles
    assert table is not None
    assert roles is not None
    if arguments.json:
        column_summaries = [
            {
                "name": column.name,
                "role": role_guess.role,
                "reason": role_guess.reason,
                "missing": int(column.missing_mask.sum()),
            }
            for column, role_guess in zip(table.columns, roles.columns, strict=True)
        ]
        flags.print_json(
            {
                "rows": len(table.line_numbers),
                "usable_rows": len(dataset.y),
                "features": [column.name for column in dataset.columns],
                "target": dataset.target.name,
                "classes": list(dataset.classes) or None,
                "class_rows": np.bincount(dataset.y).tolist() if dataset.classes else None,
                "columns": column_summaries,
                "format": asdict(table.format),
                **serialise_notes(dataset.notes),
            }
        )
        return
    heading = f"{dataset.name}: {dataset.description}\n{describe_file_format(table.format)}"
    blocks: list[Table | Text] = [Text(heading.strip()), build_columns_table(table, roles)]
    if dataset.classes:
        blocks.append(build_class_balance_table(dataset))
    print(format_blocks(attach_notes(blocks, dataset.notes)))
