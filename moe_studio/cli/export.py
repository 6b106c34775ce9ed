"""The `export` command: write the figures, tables and reports of a project."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from moe_studio.cli.flags import add_force_argument, add_settings_group
from moe_studio.cli.progress import run_with_progress_bar
from moe_studio.experiment.runner import run_experiment
from moe_studio.export.directory import ExportDirectory
from moe_studio.export.printing.page_setup import FIGURE_FORMATS, PageSetup
from moe_studio.export.reports.run_report import export_all, write_report_files
from moe_studio.export.reports.user_report import build_report_document
from moe_studio.export.run_names import RunNames
from moe_studio.export.script import generate_python_script
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.project.file import open_project
from moe_studio.settings import build_settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("project", metavar="PROJECT.moe", type=Path)
    parser.add_argument("--out", required=True, type=Path, metavar="FOLDER")
    parser.add_argument("--format", choices=FIGURE_FORMATS, default="png", help="(default: png)")
    parser.add_argument(
        "--decimal",
        choices=("point", "comma"),
        default="point",
        help="comma gives CSV with semicolons and decimal commas (default: point)",
    )
    add_force_argument(parser)
    add_settings_group(parser, "figures", [PageSetup])


def run_command(arguments: Namespace) -> None:
    page_setup = build_settings(PageSetup, vars(arguments))
    output_directory = ExportDirectory(arguments.out, arguments.force)
    project = run_with_progress_bar(open_project(arguments.project))
    dataset = project.loaded_data.require_dataset()
    run = project.run
    view = project.view
    if run is None or not run.is_result_of(dataset, project.experiment):
        print("The project's current settings were not trained, so they are trained now.")
        run = run_with_progress_bar(run_experiment(dataset, project.experiment))
        view = View(shows_mean=view.shows_mean, divisor=view.divisor)
    script = generate_python_script(project.loaded_data, project.experiment)
    if project.report.items:
        document_task = build_report_document(
            project.report, page_setup, project.history, project.accepted_warnings
        )
        write_report_files(run_with_progress_bar(document_task), output_directory, "my-report")
    export_task = export_all(
        scene=Scene(run, replace(view, accepted_warnings=project.accepted_warnings)),
        output_directory=output_directory,
        page_setup=page_setup,
        figure_format=arguments.format,
        script=script,
        studies=project.studies.values(),
        uses_decimal_comma=arguments.decimal == "comma",
        run_name=RunNames(project.history).get_name(run),
        data_source=project.loaded_data.source,
        author=project.report.author,
    )
    report_path = run_with_progress_bar(export_task)
    print(f"Wrote {report_path}")
