"""Generation of a Python script that reproduces a run."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from moe_studio import __version__
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.generators import GENERATORS
from moe_studio.data.load import LoadedData, restore_table
from moe_studio.data.reading.cells import format_cell_number
from moe_studio.data.source import HoldoutFile
from moe_studio.data.steps.documents import to_plain_document
from moe_studio.experiment.experiment import Experiment
from moe_studio.export.spreadsheet import format_delimited
from moe_studio.settings import get_active_values

#: The maximum size of a data file that a script embeds.
MAX_EMBEDDED_BYTES = 2_000_000
_TOO_LARGE_COMMENT = "# The data are too large to embed: run this beside their file.\n"


def generate_python_script(loaded_data: LoadedData, experiment: Experiment) -> str:
    """Return the source of a script that runs `experiment` on `loaded_data`.

    User-supplied text appears only in literals. Data whose file has changed or is missing are
    embedded.
    """
    source = loaded_data.source
    dataset = loaded_data.require_dataset()
    data_argument: str | bytes
    keyword_arguments: dict[str, Any]
    size_comment = ""
    if source.builtin_key in GENERATORS:
        data_argument = source.name
        keyword_arguments = get_active_values(source.sampling, bool(dataset.classes))
    elif (
        loaded_data.is_synthetic
        or run_to_completion(restore_table(loaded_data)).dataset is not dataset
    ):
        data_argument, keyword_arguments = _encode_dataset_as_csv(loaded_data)
    else:
        keyword_arguments = _collect_source_arguments(loaded_data)
        if source.builtin_key or _is_file_unchanged(source.name, source.content):
            data_argument = source.name
        elif len(source.content or b"") > MAX_EMBEDDED_BYTES:
            data_argument = f"./{Path(source.name).name}"
            size_comment = _TOO_LARGE_COMMENT
        else:
            data_argument = source.content or b""

    holdout_file = keyword_arguments.get("test")
    if isinstance(holdout_file, HoldoutFile):
        is_unchanged = _is_file_unchanged(holdout_file.name, holdout_file.content)
        keyword_arguments["test"] = holdout_file.name if is_unchanged else holdout_file.content
        if len(keyword_arguments["test"]) > MAX_EMBEDDED_BYTES:
            keyword_arguments["test"] = f"./{Path(holdout_file.name).name}"
            size_comment = _TOO_LARGE_COMMENT
    keyword_arguments |= experiment.get_active_settings(dataset)

    keyword_lines = "".join(f"    {name}={value!r},\n" for name, value in keyword_arguments.items())
    if experiment.has_holdout(dataset):
        print_arguments = '"Holdout error:", result["error"], "SD:", result["error_sd"]'
    else:
        print_arguments = '"Training error:", result["train_error"]'
    return (
        f"# Written by MoE Studio {__version__}.\n"
        f"{size_comment}"
        "import moe_studio\n\n"
        f"result = moe_studio.run(\n    {data_argument!r},\n{keyword_lines})\n"
        f"print({print_arguments})\n"
        'print("Bound:", result["bound"])\n'
    )


def _is_file_unchanged(file_name: str, content: bytes | None) -> bool:
    """Return whether `file_name` is the absolute path of a file that contains `content`."""
    try:
        path = Path(file_name)
        return (
            path.is_absolute()
            and path.stat().st_size == len(content or b"")
            and path.read_bytes() == content
        )
    except OSError, ValueError:
        return False


def _collect_source_arguments(loaded_data: LoadedData) -> dict[str, Any]:
    """Return the user's reading options as keyword arguments of `moe_studio.run`."""
    source = loaded_data.source
    format_options = {
        name: value for name, value in asdict(source.format).items() if value is not None
    }
    keyword_arguments = {
        "roles": dict(source.roles),
        "task": source.task,
        "format": format_options,
        "test": source.holdout_file,
        "steps": [to_plain_document(step) for step in source.steps],
    }
    return {name: value for name, value in keyword_arguments.items() if value}


def _encode_dataset_as_csv(loaded_data: LoadedData) -> tuple[bytes, dict[str, Any]]:
    """Return the data set as CSV, and the keyword arguments that read the CSV back.

    This is for rows that cannot be read from any file. Classes and categories are written as their
    codes, which preserves their order.
    """
    dataset = loaded_data.require_dataset()
    input_roles = ["number" if column.levels is None else "category" for column in dataset.columns]
    columns = [*zip(input_roles, dataset.x.T, strict=True), ("target", dataset.y)]
    optional_columns = {
        "holdout": dataset.holdout_mask,
        "group": dataset.groups,
        "time": dataset.time_ranks,
    }
    columns += [(role, values) for role, values in optional_columns.items() if values is not None]
    roles = {f"c{index}": role for index, (role, _) in enumerate(columns)}
    column_values = [values for _, values in columns]
    rows = (list(map(format_cell_number, row)) for row in zip(*column_values, strict=True))
    keyword_arguments: dict[str, Any] = {
        "roles": roles,
        "task": "classification" if dataset.classes else "regression",
        "format": {"header": 1},
    }
    # A class with no rows still has a network output, so it must be declared.
    if len(set(dataset.y.tolist())) < len(dataset.classes):
        keyword_arguments["classes"] = [str(code) for code in range(len(dataset.classes))]
    return format_delimited([list(roles), *rows]).encode(), keyword_arguments
