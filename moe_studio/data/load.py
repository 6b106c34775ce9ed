"""Load a data source: a file, pasted text, a bundled data set or a generator."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from moe_studio.common.errors import InputError, MalformedLineError
from moe_studio.common.tasks import Task, run_to_completion
from moe_studio.data.assembly import assemble_dataset
from moe_studio.data.bundled import BUNDLED_DATASETS, read_bundled_content
from moe_studio.data.dataset import Dataset
from moe_studio.data.generators import GENERATORS, generate_dataset
from moe_studio.data.holdout_file import append_holdout_rows, build_same_file_error
from moe_studio.data.new_rows import read_new_rows
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.records import ColumnDeclaration
from moe_studio.data.reading.table import RawTable, read_file_bytes, read_table
from moe_studio.data.roles.assignment import ColumnRole, RoleAssignment, assign_roles
from moe_studio.data.roles.column_types import ColumnStats, compute_column_stats
from moe_studio.data.source import DataSource, Format
from moe_studio.data.steps.base import Step
from moe_studio.data.steps.inference import update_column_stats, update_role_choices
from moe_studio.data.steps.pipeline import (
    StepError,
    apply_steps,
    apply_test_rows,
    build_display_names,
    collect_skipped_lines,
    iter_no_effect_notes,
    rename_columns,
    resolve_step_columns,
)


@dataclass(frozen=True, eq=False)
class ParsedFile:
    """A file's table and column statistics before any step except the skipping of lines."""

    table: RawTable
    column_stats: list[ColumnStats]
    skipped_lines: tuple[range, ...]


@dataclass(frozen=True, eq=False)
class LoadedData:
    """The result of loading a source. If `dataset` is `None`, `error_message` gives the cause."""

    source: DataSource
    dataset: Dataset | None = None
    roles: RoleAssignment | None = None
    #: The format that was used, including the detected values.
    format: Format = field(default_factory=Format)
    #: The remaining fields are not saved in a project. `restore_table` recomputes them.
    parsed_file: ParsedFile | None = None
    #: The table and its statistics after the steps, or before them if one failed.
    table: RawTable | None = None
    column_stats: list[ColumnStats] | None = None
    #: The effect of each step, such as "59 rows dropped".
    step_summaries: tuple[str, ...] = ()
    error_message: str = ""
    #: The cause of the error, if it is a line that can be skipped, or a step.
    malformed_line: int | None = None
    failed_step_index: int | None = None

    @property
    def is_synthetic(self) -> bool:
        """Whether the rows are generated or painted, and so have no file to parse again."""
        has_file = self.source.content or self.source.builtin_key in BUNDLED_DATASETS
        return self.dataset is not None and not has_file

    @property
    def title(self) -> str:
        dataset_or_table = self.dataset or self.table
        return dataset_or_table.name if dataset_or_table else Path(self.source.name).name

    @property
    def needs_target_confirmation(self) -> bool:
        """Whether the roles need confirmation, in a table whose separator is unambiguous."""
        is_well_formed = self.dataset and all(
            note.topic != "separator" for note in self.dataset.notes
        )
        return bool(is_well_formed and self.roles and self.roles.needs_confirmation)

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.roles.columns] if self.roles else []

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.source.steps

    @property
    def display_names(self) -> dict[str, str]:
        """The name, such as log(Salary), of each column of `table` that a step rescaled."""
        return build_display_names(self.steps) if self.step_summaries else {}

    def require_dataset(self) -> Dataset:
        if self.malformed_line:
            raise InputError(
                f"{self.error_message} To ignore that line, add --skip-lines {self.malformed_line}."
            )
        if self.dataset is None:
            raise InputError(self.error_message)
        return self.dataset


NO_DATA = LoadedData(DataSource("", b""), error_message="Open some data first.")


def load_source(
    source: DataSource, previous_data: LoadedData | None = None
) -> Generator[float | None, None, LoadedData]:
    """Load `source`, yielding progress. Input errors are returned in `error_message`.

    The table of `previous_data`, which must come from the same file, is reused if present.
    """
    builtin_key = source.builtin_key
    if builtin_key in GENERATORS:
        if source.holdout_file:
            return LoadedData(source, error_message="Generated data take no test file.")
        if source.steps:
            return LoadedData(source, error_message="Generated data take no preparation steps.")
        if source.roles or source.task:
            return LoadedData(
                source, error_message="The columns of generated data have fixed roles."
            )
        return wrap_dataset(
            generate_dataset(builtin_key, source.sampling), replace(source, name=builtin_key)
        )
    loaded_data = LoadedData(
        replace(source, name=builtin_key) if builtin_key in BUNDLED_DATASETS else source
    )
    try:
        parsed_file = previous_data.parsed_file if previous_data else None
        if not parsed_file or parsed_file.skipped_lines != collect_skipped_lines(source.steps):
            name, content = _read_source_content(loaded_data.source)
            # Retain the content, so that a project is unaffected if the file changes or is deleted.
            if not builtin_key:
                loaded_data = LoadedData(replace(source, content=content))
            parsed_file = yield from _parse_file(source, name, content)
        loaded_data = replace(
            loaded_data,
            parsed_file=parsed_file,
            table=parsed_file.table,
            column_stats=parsed_file.column_stats,
            format=parsed_file.table.format,
        )
        loaded_data = yield from _prepare_table(loaded_data, parsed_file)
        table = loaded_data.table or parsed_file.table
        column_stats = loaded_data.column_stats or parsed_file.column_stats
        source = update_role_choices(source, table, parsed_file.column_stats, column_stats)
        roles = yield from assign_roles(table, column_stats, source)
        loaded_data = replace(loaded_data, roles=roles)
        dataset = yield from assemble_dataset(table, column_stats, roles)
        holdout_file = source.holdout_file
        if holdout_file:
            if holdout_file.content is None:
                holdout_file = replace(
                    holdout_file, content=read_file_bytes(Path(holdout_file.name))
                )
            loaded_data = replace(
                loaded_data, source=replace(loaded_data.source, holdout_file=holdout_file)
            )
            if holdout_file.content == _read_source_content(loaded_data.source)[1]:
                raise build_same_file_error(Path(holdout_file.name).name)
            training_data = replace(loaded_data, dataset=dataset)
            new_rows = yield from read_new_rows(
                Path(holdout_file.name),
                _get_holdout_format(source),
                training_data,
                holdout_file.content,
                file_kind="test",
            )
            dataset = yield from append_holdout_rows(dataset, new_rows, table, roles)
        dataset = apply_test_rows(dataset, loaded_data.steps, roles)
    except InputError as error:
        # A wrong separator surfaces as a different error, so it is reported as the likely cause.
        causes = (
            [note.text for note in loaded_data.table.notes if note.topic == "separator"]
            if loaded_data.table
            else []
        )
        return replace(
            loaded_data,
            error_message=" ".join([str(error), *causes]),
            malformed_line=error.line_number
            if isinstance(error, MalformedLineError) and not loaded_data.table
            else None,
            failed_step_index=error.step_index if isinstance(error, StepError) else None,
        )
    if loaded_data.steps:
        dataset = rename_columns(dataset, loaded_data.display_names)
        dataset = replace(dataset, steps=loaded_data.steps)
    bundled_dataset = BUNDLED_DATASETS.get(builtin_key)
    if bundled_dataset:
        dataset = replace(
            dataset, credit=bundled_dataset.credit, axis_labels=bundled_dataset.axis_labels
        )
    return replace(loaded_data, dataset=dataset)


def restore_table(loaded_data: LoadedData) -> Generator[float | None, None, LoadedData]:
    """Return `loaded_data` from a project, with its table parsed again and its data set kept.

    If this version parses the file into different data, return the newly loaded data instead.
    """
    if loaded_data.table or loaded_data.dataset is None:
        return loaded_data
    if loaded_data.is_synthetic:
        return wrap_dataset(loaded_data.dataset, loaded_data.source)
    reloaded_data = yield from load_source(loaded_data.source)
    if reloaded_data.dataset is None or not reloaded_data.dataset.has_same_data(
        loaded_data.dataset
    ):
        return reloaded_data
    return replace(reloaded_data, dataset=loaded_data.dataset)


@cache
def load_builtin_data(key: str) -> LoadedData:
    """Return the cached bundled data set, or generator with default settings, named `key`."""
    return run_to_completion(load_source(DataSource(key)))


def load_dataset(source: str | DataSource) -> Dataset:
    return run_to_completion(
        load_source(DataSource(source) if isinstance(source, str) else source)
    ).require_dataset()


def wrap_dataset(dataset: Dataset, source: DataSource | None = None) -> LoadedData:
    """Return `LoadedData` with a table and roles for a `dataset` that has no file."""
    columns = []
    column_roles = []
    for column, values in zip(
        (*dataset.columns, dataset.target), (*dataset.x.T, dataset.y), strict=True
    ):
        if column.levels is None:
            columns.append(ColumnCells(column.name, values))
            column_roles.append(ColumnRole(column.name, "number", "numbers"))
        else:
            tokens = *column.levels, ""
            codes = np.nan_to_num(values, nan=len(column.levels)).astype(np.int32)
            missing_token_mask = np.array([not token for token in tokens])
            columns.append(
                ColumnCells(
                    name=column.name,
                    numbers=np.full(len(values), np.nan),
                    token_codes=codes,
                    tokens=tokens,
                    missing_token_mask=missing_token_mask,
                )
            )
            column_roles.append(
                ColumnRole(column.name, "category", f"{len(column.levels)} different values")
            )
    column_roles[-1] = replace(column_roles[-1], role="target")
    table = RawTable(dataset.name, tuple(columns), dataset.row_numbers)
    roles = RoleAssignment(
        tuple(column_roles), "classification" if dataset.classes else "regression"
    )
    return LoadedData(source or DataSource(dataset.name, b""), dataset, roles, table=table)


def _parse_file(
    source: DataSource, name: str, content: bytes
) -> Generator[float | None, None, ParsedFile]:
    """Parse `content`, the file of `source`, whose display name is `name`. Yields progress."""
    bundled_dataset = BUNDLED_DATASETS.get(source.builtin_key)
    requested_format = source.format
    # The encoding and separator of bundled data are known, and their detectors are slow to import.
    if bundled_dataset:
        requested_format = replace(
            requested_format,
            encoding=requested_format.encoding or "utf-8",
            separator=requested_format.separator or ",",
        )
    skipped_lines = collect_skipped_lines(source.steps)
    table = yield from read_table(name, content, requested_format, skipped_lines=skipped_lines)
    if bundled_dataset:
        target_declaration = ColumnDeclaration(
            "category" if bundled_dataset.is_classification else "number", is_target=True
        )
        table = replace(table, declarations={len(table.columns) - 1: target_declaration})
    column_stats = yield from compute_column_stats(table)
    return ParsedFile(table, column_stats, skipped_lines)


def _prepare_table(loaded_data: LoadedData, parsed_file: ParsedFile) -> Task[LoadedData]:
    """Return `loaded_data` with its steps applied to the table of `parsed_file`."""
    if not loaded_data.steps:
        return loaded_data
    steps = resolve_step_columns(loaded_data.steps, parsed_file.table)
    table, results = yield from apply_steps(parsed_file.table, steps)
    column_stats = yield from update_column_stats(table, parsed_file.column_stats, steps)
    return replace(
        loaded_data,
        source=replace(loaded_data.source, steps=steps),
        table=replace(table, notes=(*table.notes, *iter_no_effect_notes(steps, results))),
        column_stats=column_stats,
        step_summaries=tuple(result.summary for result in results),
    )


def _get_holdout_format(source: DataSource) -> Format:
    """Return the format options of `source` that also apply to its test file."""
    return Format(encoding=source.format.encoding, decimal=source.format.decimal)


def _read_source_content(source: DataSource) -> tuple[str, bytes]:
    """Return the display name and the content of `source`.

    A bundled data set takes precedence over a file of the same name, such as ./speech.
    """
    if source.builtin_key:
        return BUNDLED_DATASETS[source.builtin_key].title, read_bundled_content(source.builtin_key)
    path = Path(source.name)
    if source.content is not None:
        return path.name, source.content
    if source.name.isalnum() and not path.exists():
        names = ", ".join([*BUNDLED_DATASETS, *GENERATORS])
        raise InputError(f"No file or data set is called {source.name}. Try {names}.")
    return path.name, read_file_bytes(path)
