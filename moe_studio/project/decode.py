"""Convert the document of a project file to a `Project`, resolving indices to shared objects."""

from moe_studio.common.records import JsonObject, get_registered_value
from moe_studio.common.tasks import Task
from moe_studio.data.painting import EMPTY_PAINTING
from moe_studio.experiment.records import restore_machine, restore_settings
from moe_studio.project.contents import Project
from moe_studio.project.records.project import ProjectRecord, restore_study
from moe_studio.project.records.view import restore_view
from moe_studio.project.report import Report
from moe_studio.studies import STUDIES


def decode_project(document: JsonObject) -> Task[Project]:
    """Validate `document` and return its project.

    An inconsistent document raises an error here, before the open project is replaced.
    """
    record = ProjectRecord.from_document(document)
    datasets = [dataset.to_dataset() for dataset in record.datasets]
    sources = [source.to_loaded_data(datasets) for source in record.sources]
    runs = []
    for run_record in record.runs:
        runs.append((yield from run_record.to_run(datasets)))
    current_run = None if record.run_index is None else runs[record.run_index]
    studies = {}
    for key, study_document in record.studies.items():
        studies[key] = restore_study(key, study_document, sources)
        yield
    study_settings: dict[str, object] = {}
    for key, values in record.study_settings.items():
        study_class = get_registered_value(STUDIES, key).load_class()
        study_settings[key] = restore_settings(study_class.settings_class, values)
    report_items = tuple(item.to_item(sources, runs) for item in record.report_items)
    return Project(
        loaded_data=sources[record.source_index],
        experiment=record.experiment.to_experiment(),
        run=current_run,
        history=tuple(entry.to_entry(sources, runs) for entry in record.history),
        painting=record.painting.to_painting() if record.painting else EMPTY_PAINTING,
        view=restore_view(record.view, current_run),
        machines={kind: restore_machine(kind, values) for kind, values in record.machines.items()},
        studies=studies,
        study_settings=study_settings,
        report=Report(record.report_title, report_items, record.report_author),
        accepted_warnings=frozenset(record.accepted_warnings),
        origin=record.origin,
    )
