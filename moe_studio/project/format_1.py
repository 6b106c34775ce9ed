"""Migrate a project of format 1 to a document of format 2.

Format 1 consists of `arrays.bin` and `objects.json`, a list of {"class", "fields"} whose last
element is the project. The attribute names and keys here are those of the saved files, and are
independent of the current classes.
"""

import re
from collections.abc import Callable, Sequence
from math import isfinite
from types import SimpleNamespace
from typing import Any

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.records import JsonObject
from moe_studio.common.tasks import Task
from moe_studio.project.archive import ArchiveReader, copy_to_bytes, get_array_view

_MACHINE_KINDS_BY_CLASS = {
    "Fuzzy": "fuzzy",
    "Single": "single",
    "Average": "average",
    "AdaBoost": "adaboost",
    "Filtering": "filtering",
    "Mixture": "mixture",
    "Hierarchical": "hierarchical",
}
_DEFAULT_LIMITS = [-1e6, 1e6]
_WARNING_PATTERN = re.compile(
    "Training diverged|Filtering starved|The first member is no better|some centres coincide"
    "|repeat a training row exactly"
)
_UNIT_PATTERN = re.compile(r"numbers written with (\S+) were read")


class _LegacyObject(SimpleNamespace):
    """An element of `objects.json`: its fields as attributes, and its class as `class_name`."""

    def get_fields(self) -> JsonObject:
        return {key: value for key, value in vars(self).items() if key != "class_name"}


def migrate_format_1(reader: ArchiveReader) -> Task[JsonObject]:
    """Read the project of format 1 in `reader`, and return it as a document of format 2."""
    serialised_objects = yield from reader.read_json("objects.json")
    array_buffer = yield from reader.read_entry("arrays.bin")
    project = yield from _decode_objects(serialised_objects, array_buffer, reader.budget.reserve)
    migration = _Migration()
    view = dict(project.view)
    tab_keys = view.get("tabs", {})
    if "account" in tab_keys:
        tab_key = tab_keys.pop("account")
        tab_keys["diagnostics"] = "breakdown" if tab_key == "faults" else tab_key
    history = [
        {
            "number": entry.number,
            "source": migration.register_source(entry.reading),
            "run": migration.register_run(entry.run),
            "seconds": entry.seconds,
            "name": entry.name,
            "pinned": entry.pinned,
        }
        for entry in project.history
    ]
    yield
    studies = {
        "compare" if key == "comparison" else key: migration.migrate_study(study)
        for key, study in project.studies.items()
    }
    return {
        **migration.record_lists,
        "source": migration.register_source(project.reading),
        "settings": _migrate_settings(project.experiment),
        "run": migration.register_run(project.run) if project.run else None,
        "history": history,
        "painting": project.painting.get_fields() if project.painting else None,
        "origin": view.pop("origin", None),
        "view": view,
        "studies": studies,
        "study_settings": {"bias": studies["bias"]["plan"]} if "bias" in studies else {},
    }


def _decode_objects(
    serialised_objects: list[JsonObject], array_buffer: Array, reserve_bytes: Callable[[int], None]
) -> Task[_LegacyObject]:
    """Build the object graph and return its root, the project.

    `reserve_bytes` is called with the size of each copy from `array_buffer`.
    """
    decoded_objects: list[_LegacyObject] = []
    array_views: dict[str, Array] = {}

    def decode_value(value: Any) -> Any:
        match value:
            case list(elements) | {"tuple": list(elements)}:
                return list(map(decode_value, elements))
            case {"object": int(index)}:
                return decoded_objects[index]
            case {"dict": list(pairs)}:
                return dict(decode_value(pairs))
            case {"float": str(text)}:
                return float(text)
            case {"generator": str(key), "noise": noise}:
                return {"key": key, "noise": noise, "label_noise": 0.0}
            case {"bytes": int(offset), "shape": [int(size)]}:
                content = array_buffer[offset : offset + size]
                reserve_bytes(len(content))
                return copy_to_bytes(content)
            case {"array": int(offset), "type": str(dtype_name), "shape": list(shape)}:
                array = get_array_view(array_buffer, offset, np.dtype(dtype_name), shape)
                return array_views.setdefault(str(value), array)
        return value

    for serialised_object in serialised_objects:
        fields = {key: decode_value(value) for key, value in serialised_object["fields"].items()}
        decoded_objects.append(_LegacyObject(class_name=serialised_object["class"], **fields))
        yield
    return decoded_objects[-1]


class _Migration:
    """Migrates each distinct data set, source and run once, and assigns its index."""

    def __init__(self) -> None:
        self.record_lists: dict[str, list[JsonObject]] = {"datasets": [], "sources": [], "runs": []}
        self._indices_by_id: dict[int, int] = {}

    def _register_record(
        self,
        list_name: str,
        legacy_object: _LegacyObject,
        migrate: Callable[[_LegacyObject], JsonObject],
    ) -> int:
        """Return the index of `legacy_object` in the list `list_name`, and migrate it if new."""
        if id(legacy_object) not in self._indices_by_id:
            self.record_lists[list_name].append(migrate(legacy_object))
            self._indices_by_id[id(legacy_object)] = len(self.record_lists[list_name]) - 1
        return self._indices_by_id[id(legacy_object)]

    def register_source(self, loaded_data: _LegacyObject) -> int:
        return self._register_record("sources", loaded_data, self._migrate_source)

    def register_run(self, run: _LegacyObject) -> int:
        return self._register_record("runs", run, self._migrate_run)

    def migrate_study(self, study: _LegacyObject) -> JsonObject:
        if study.class_name == "Decomposition":
            return study.get_fields() | {"plan": study.plan.get_fields()}
        trials = []
        outcomes = []
        for index, trial in enumerate(study.trials):
            reference_index = None
            if study.kind == "comparison" and index > 0:
                reference_index = 0
            elif study.kind == "paper" and trial.values["experts"] == 3:
                reference_index = index - 1
            trials.append(
                {
                    "label": trial.label,
                    "data": {"$source": self.register_source(trial.reading)},
                    "settings": {"$settings": _migrate_settings(trial.experiment)},
                    "values": trial.values,
                    "problem": trial.problem,
                    "matches": trial.matches,
                    "reference": reference_index,
                }
            )
            if index < len(study.outcomes):
                reference = None if reference_index is None else study.outcomes[reference_index]
                outcomes.append(_migrate_outcome(trial, study.outcomes[index], reference))
        return {"trials": trials, "outcomes": outcomes, "progress": study.progress}

    def _migrate_source(self, loaded_data: _LegacyObject) -> JsonObject:
        source = loaded_data.source
        table = loaded_data.table
        dataset_index = self._register_record("datasets", loaded_data.dataset, _migrate_dataset)
        dataset = self.record_lists["datasets"][dataset_index]
        # Format 1 records a column's unit only in the text of its notes.
        units_by_column = {}
        for column in table.columns:
            if unit_match := _UNIT_PATTERN.search(" ".join(column.notes)):
                units_by_column[column.name] = unit_match[1]
        for column in (*dataset["columns"], dataset["target"]):
            column["unit"] = units_by_column.get(column["name"], "")
            column["decimal"] = table.format.decimal or "."
        is_builtin = bool(dataset["credit"])
        return {
            "name": source.name,
            "file": None if is_builtin else source.content,
            "chosen_format": source.format.get_fields(),
            "chosen_roles": source.roles,
            "chosen_task": source.task,
            "sampling": source.sampling.get_fields(),
            "format": table.format.get_fields(),
            "columns": [
                {"name": column.name, "role": assignment.role, "reason": assignment.reason}
                for column, assignment in zip(table.columns, loaded_data.roles.columns, strict=True)
            ],
            "dataset": dataset_index,
        }

    def _migrate_run(self, run: _LegacyObject) -> JsonObject:
        return {
            "dataset": self._register_record("datasets", run.dataset, _migrate_dataset),
            "settings": _migrate_settings(run.experiment),
            "folds": list(map(_migrate_fold, run.folds)),
            "finished": run.finished,
            "progress": run.progress,
            "notes": _migrate_notes(run.general_notes),
        }


def _migrate_notes(texts: Sequence[str], ambiguity_count: int = 0) -> list[JsonObject]:
    """Return a note for each of `texts`, of which the first `ambiguity_count` are ambiguities."""
    notes = []
    for index, text in enumerate(texts):
        if index < ambiguity_count:
            level = "doubt"
        elif _WARNING_PATTERN.search(text):
            level = "warning"
        else:
            level = "note"
        notes.append({"text": text, "level": level})
    return notes


def _migrate_settings(experiment: _LegacyObject) -> JsonObject:
    groups = {key: group.get_fields() for key, group in experiment.get_fields().items()}
    return {"kind": _MACHINE_KINDS_BY_CLASS[experiment.machine.class_name], **groups}


def _migrate_dataset(dataset: _LegacyObject) -> JsonObject:
    fields = dataset.get_fields()
    distribution = fields.pop("truth")
    if isinstance(distribution, _LegacyObject):
        distribution = distribution.clean | {"label_noise": distribution.chance}
    ambiguity_count = fields.pop("doubts")
    return fields | {
        "columns": [column.get_fields() for column in dataset.columns],
        "target": dataset.target.get_fields(),
        "notes": _migrate_notes(dataset.notes, ambiguity_count),
        "generator": distribution,
    }


def _migrate_fold(fold: _LegacyObject) -> JsonObject:
    preprocessor = fold.preparation.get_fields()
    preprocessor["column"] = preprocessor.pop("source")
    input_count = len(preprocessor["names"])
    preprocessor["limits"] = np.repeat(np.array(_DEFAULT_LIMITS)[:, None], input_count, axis=1)
    preprocessor["target_limits"] = _DEFAULT_LIMITS
    (measurement,) = fold.measured.values()
    return {
        **fold.split.get_fields(),
        "preparation": preprocessor,
        "model": _MODEL_MIGRATIONS[fold.model.class_name](fold.model),
        "notes": _migrate_notes(fold.model.notes),
        "chosen": fold.model.chosen,
        "train_result": _migrate_trace(measurement.train),
        "holdout_result": _migrate_trace(measurement.holdout),
    }


def _migrate_trace(trace: JsonObject) -> JsonObject:
    new_keys_by_old_key = {
        "member_error": "member_errors",
        "loss": "losses",
        "unknown": "unseen",
        "share": "shares",
    }
    return {"error": float(trace["error"])} | {
        new_key: [value if isfinite(value) else None for value in np.ravel(trace[old_key]).tolist()]
        for old_key, new_key in new_keys_by_old_key.items()
        if old_key in trace
    }


def _migrate_outcome(
    trial: _LegacyObject, outcome: _LegacyObject, reference: _LegacyObject | None
) -> JsonObject:
    """Migrate `outcome`, and compare it with the `reference` outcome if there is one."""
    notes = _migrate_notes(outcome.summary.get("notes", ()), trial.reading.dataset.doubts)
    bounds = [
        {
            "experts": [expert.get_fields() for expert in bound.experts],
            "gate": bound.gate.get_fields() if bound.gate else None,
        }
        for bound in outcome.bounds
    ]
    difference = None
    if reference and not reference.problem and not outcome.problem:
        difference = _compute_paired_difference(trial, outcome, reference)
    return outcome.get_fields() | {
        "bounds": bounds,
        "notes": [{"$note": note} for note in notes],
        "difference": difference,
    }


def _compute_paired_difference(
    trial: _LegacyObject, outcome: _LegacyObject, reference: _LegacyObject
) -> JsonObject:
    """Return the mean difference of the folds' errors, and the half-width of its 95 % interval.

    Format 1 has no per-row predictions. An interval over folds is valid only for several repeats
    on new splits, so otherwise the half-width is `None`.
    """
    from scipy.special import stdtrit

    folds = outcome.summary["folds"]
    differences = np.array(
        [
            fold["error"] - reference_fold["error"]
            for fold, reference_fold in zip(folds, reference.summary["folds"], strict=True)
        ]
    )
    half_width = None
    if trial.experiment.evaluation.repeats >= 3 and trial.reading.dataset.held_out is None:
        holdout_row_count = sum(fold["holdout_rows"] for fold in folds)
        train_row_count = sum(fold["train_rows"] for fold in folds)
        variance = (1 / len(folds) + holdout_row_count / train_row_count) * differences.var(ddof=1)
        half_width = float(stdtrit(len(folds) - 1, 0.975) * variance**0.5)
    return {"mean": float(differences.mean()), "reach": half_width}


def _migrate_architecture(architecture: _LegacyObject) -> JsonObject:
    return {
        "inputs": architecture.inputs,
        "hidden": architecture.hidden,
        "outputs": architecture.outputs,
        "activation": "relu" if architecture.relu else "tanh",
    }


def _migrate_snapshots(snapshots: _LegacyObject) -> JsonObject:
    return {"epochs": snapshots.epochs, "weights": snapshots.weights[: snapshots.filled]}


def _migrate_network(network: _LegacyObject) -> JsonObject:
    document = {
        **_migrate_architecture(network.shape),
        **_migrate_snapshots(network.history),
        "output": network.output,
        "has_output": network.present.tolist(),
        "rows": network.rows,
    }
    input_transform = network.front
    if input_transform is None:
        return document
    transform_fields: JsonObject = input_transform.get_fields()
    if input_transform.class_name == "Shift":
        return document | transform_fields
    return document | {"radial": transform_fields}


def _migrate_rows(rows: _LegacyObject) -> JsonObject:
    return rows.get_fields() | {"limits": _DEFAULT_LIMITS}


def _migrate_trees(trees: Sequence[_LegacyObject]) -> JsonObject:
    """Concatenate the nodes of `trees`. In format 1, every node has its own column of outputs."""
    node_counts = [len(tree.threshold) for tree in trees]
    return {
        "input": np.hstack([tree.feature for tree in trees]),
        "threshold": np.hstack([tree.threshold for tree in trees]),
        "children": np.hstack([tree.children for tree in trees]),
        "depths": [tree.depth for tree in trees],
        "nodes": node_counts,
        "outputs": np.hstack([tree.shares for tree in trees]),
        "answers": node_counts,
        "answer": np.hstack([np.arange(node_count) for node_count in node_counts]),
    }


def _migrate_boosting_members(model: _LegacyObject) -> JsonObject:
    if model.members[0].class_name == "Tree":
        return {"rounds": model.planned, "trees": _migrate_trees(model.members)}
    return {"rounds": model.planned, "networks": list(map(_migrate_network, model.members))}


def _migrate_single_model(model: _LegacyObject) -> JsonObject:
    return {"network": _migrate_network(model.network)}


def _migrate_fuzzy_model(model: _LegacyObject) -> JsonObject:
    return {
        "centres": model.partition.path,
        "fuzziness": model.partition.fuzziness,
        "objective": model.partition.objective,
        "partition_coefficient": model.partition.coefficient,
        "experts": list(map(_migrate_network, model.experts)),
        "gate": _migrate_network(model.gate),
        "combine": model.combine,
    }


def _migrate_average_model(model: _LegacyObject) -> JsonObject:
    return {
        "members": list(map(_migrate_network, model.members)),
        "twins": list(map(_migrate_network, model.twins)),
        "voting": model.voting,
        "validation": _migrate_rows(model.validation),
    }


def _migrate_adaboost_model(model: _LegacyObject) -> JsonObject:
    return _migrate_boosting_members(model) | {
        "real": model.real,
        "errors": model.errors,
        "votes": model.votes,
        "strengths": model.strengths,
        "sample_seeds": [],
    }


def _migrate_filtering_model(model: _LegacyObject) -> JsonObject:
    return _migrate_boosting_members(model) | {
        "subsets": list(map(_migrate_rows, model.subsets)),
        "consumed": model.consumed,
        "discarded": [],
    }


def _migrate_mixture_model(model: _LegacyObject) -> JsonObject:
    objective = model.objective
    return {
        **_migrate_snapshots(model.history),
        **objective.tree.get_fields(),
        "groups": [
            _migrate_architecture(group.shape) | {"decay": group.decay, "count": group.count}
            for group in model.banks
        ],
        "objective": "squared" if objective.class_name == "Cooperation" else "likelihood",
        "output": objective.output,
        "top_k": None,
        "balance": 0.0,
        "em": False,
        "has_output": model.present.tolist(),
    }


_MODEL_MIGRATIONS: dict[str, Callable[[_LegacyObject], JsonObject]] = {
    "FuzzyModel": _migrate_fuzzy_model,
    "SingleModel": _migrate_single_model,
    "AverageModel": _migrate_average_model,
    "AdaBoostModel": _migrate_adaboost_model,
    "FilteringModel": _migrate_filtering_model,
    "MixtureModel": _migrate_mixture_model,
}
