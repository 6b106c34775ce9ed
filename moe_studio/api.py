"""The scripting API: run an experiment with the same results as the GUI and the CLI."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_list
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.generators import SamplingSettings
from moe_studio.data.load import load_dataset
from moe_studio.data.source import DataSource, Format, HoldoutFile, Role, TaskType
from moe_studio.data.steps.documents import build_steps
from moe_studio.experiment.experiment import SETTING_NAMES, Experiment, build_setting_notes
from moe_studio.experiment.runner import run_experiment
from moe_studio.experiment.summary import summarise_run
from moe_studio.explanation.importance import compute_importance
from moe_studio.project.contents import is_project_file
from moe_studio.project.file import open_project
from moe_studio.settings import build_settings, get_setting_values


def run(
    data: str | PathLike[str] | bytes,
    *,
    roles: Mapping[str, Role] | None = None,
    task: TaskType | None = None,
    format: Mapping[str, Any] | None = None,
    classes: Sequence[str] | None = None,
    test: str | PathLike[str] | bytes | None = None,
    steps: Sequence[Mapping[str, Any]] = (),
    skip_lines: str | int | Sequence[int] | None = None,
    log_transform: str | Sequence[str] = (),
    test_rows: str | int | Sequence[int] | None = None,
    importance: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train and evaluate a machine, and return a summary of the run.

    Parameters
    ----------
    data : str, path-like or bytes
        The path of a data file or a project, the content of a data file, or the name of a bundled
        data set or a generator. A project supplies its data and its current experiment.
    roles : mapping of str to str, optional
        The role of each listed column, by name or by 1-based number: ``"target"``, ``"number"``,
        ``"category"``, ``"ignore"``, ``"holdout"``, ``"group"`` or ``"time"``. The roles of the
        other columns are inferred.
    task : {"classification", "regression"}, optional
        The learning task. By default it is inferred from the target column.
    format : mapping, optional
        Overrides of the detected file format, with any of the keys ``"encoding"``,
        ``"separator"``, ``"decimal"``, ``"header"`` (a 1-based line number, or 0 for no header),
        ``"sheet"``, ``"labels"`` (``"merge"`` or ``"exact"``) and ``"missing_values"`` (a list of
        codes, or ``"none"`` to turn their detection off).
    classes : sequence of str, optional
        The class labels of the target, in order. It may include classes that no row has.
    test : str, path-like or bytes, optional
        The path or the content of a second file, whose rows are the holdout rows.
    steps : sequence of mapping, optional
        Preparation steps in order, such as ``{"step": "bin", "column": "Sales", "thresholds":
        [8]}``. The manual's page on preparing data lists their keys.
    skip_lines : str, int or sequence of int, optional
        The 1-based lines of the file to ignore, such as ``"50,61-63"``.
    log_transform : str or sequence of str, optional
        The columns to replace by their natural logarithm, after `steps`.
    test_rows : str, int or sequence of int, optional
        The 1-based holdout rows, such as ``"201-263"``. They are counted after all other steps,
        without the rows that have no target.
    importance : bool, default=False
        Whether to add ``"importance"`` to the result: for each input, most important first, its
        name (``"feature"``) and the ``"mean"`` and ``"sd"`` of the increase in the holdout error
        when it is shuffled.
    **settings
        Settings of the machine, the training, the evaluation and the generator. They have the
        names of the command-line flags, with underscores for hyphens; ``moe-studio run --help``
        lists them. They override the settings of a project.

    Returns
    -------
    dict
        The document that ``moe-studio run --json`` prints. Its keys include ``"error"`` (the
        holdout error rate as a fraction, or the RMSE for regression), ``"error_sd"``,
        ``"train_error"``, ``"metrics"``, ``"bound"``, ``"settings"``, ``"folds"``, ``"doubts"``
        and ``"notes"``.

    Raises
    ------
    ValueError
        If the data cannot be read or used, if a setting is unknown or invalid, or if `data` is a
        project and `roles`, `task`, `format`, `test` or a step is given.

    Examples
    --------
    >>> import moe_studio
    >>> result = moe_studio.run("speech", experts=2, hidden=2, repeats=3)
    >>> result["settings"]["experts"]
    2
    >>> len(result["folds"])
    6
    """
    unknown_names = set(settings) - SETTING_NAMES - set(get_setting_values(SamplingSettings()))
    if unknown_names:
        raise InputError(f"No such setting: {format_list(sorted(unknown_names))}.")
    name, content = ("data", data) if isinstance(data, bytes) else (fspath(data), None)
    all_steps = build_steps(steps, skip_lines, log_transform, test_rows)
    is_project = is_project_file(name)
    if is_project:
        project = run_to_completion(open_project(Path(name)))
        if roles or task or format or test or all_steps:
            raise InputError(
                "roles, task, format, test and steps cannot be used with a project, whose data "
                "are already loaded. Change them in the window."
            )
        dataset = project.loaded_data.require_dataset()
        experiment = project.experiment.with_settings(settings)
    else:
        sampling = build_settings(SamplingSettings, settings)
        source = DataSource(
            name=name,
            content=content,
            format=Format(**format or {}),
            roles=roles or {},
            task=task,
            sampling=sampling,
            holdout_file=_build_holdout_file(test),
            steps=all_steps,
        )
        dataset = load_dataset(source)
        experiment = Experiment.create_default(dataset).with_settings(settings)
    if classes is not None:
        dataset = dataset.with_classes(tuple(classes))
    notes = build_setting_notes(settings, experiment, dataset, not is_project, str)
    completed_run = run_to_completion(run_experiment(dataset, experiment))
    completed_run = completed_run.with_notes(notes)
    if not importance:
        return summarise_run(completed_run)
    result = run_to_completion(compute_importance(completed_run.folds))
    return result.extend_summary(summarise_run(completed_run), dataset)


def _build_holdout_file(test: str | PathLike[str] | bytes | None) -> HoldoutFile | None:
    if isinstance(test, bytes):
        return HoldoutFile("test", test)
    return HoldoutFile(fspath(test)) if test else None
