"""Export of every figure and table of a run to one directory, with a self-contained report."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from moe_studio.data.source import DataSource
from moe_studio.export.directory import ExportDirectory
from moe_studio.export.printing.page_setup import PageSetup
from moe_studio.export.reports.builder import ReportBuilder
from moe_studio.export.reports.content import list_report_parts
from moe_studio.export.reports.elements import ReportDocument
from moe_studio.export.reports.html_writer import render_html
from moe_studio.export.reports.methods import Methods
from moe_studio.export.reports.pdf_writer import render_pdf
from moe_studio.export.tables import to_csv, to_latex, to_markdown, to_semicolon_csv
from moe_studio.figures.export_figure import (
    ExportFigure,
    TabContent,
    build_tab_content,
    iter_exported_tabs,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.headline import build_headline, format_error_heading
from moe_studio.figures.shared.notes import NoteText, omit_accepted_blocks
from moe_studio.figures.spec.description import Block, Table, Text
from moe_studio.figures.studies import build_study_tabs, load_study_figures
from moe_studio.studies import STUDIES
from moe_studio.studies.base import Study

#: A table with more rows than this is written only as CSV.
MAX_TYPESET_ROWS = 5000


def export_all(
    scene: Scene,
    output_directory: ExportDirectory,
    page_setup: PageSetup,
    figure_format: str,
    script: str,
    studies: Iterable[Study] = (),
    uses_decimal_comma: bool = False,
    run_name: str = "Run",
    data_source: DataSource | None = None,
    author: str = "",
) -> Generator[float | None, None, Path]:
    """Write the figures and tables of `scene` and `studies`, `script`, and the report.

    Yield the progress as a fraction, and return the path of the HTML report.
    """
    run = scene.run
    studies = list(studies)
    scene = Scene(run, replace(scene.view, muted_members=(), dragged_points=None))
    accepted_warnings = scene.view.accepted_warnings
    builder = ReportBuilder(page_setup, Methods(accepted_warnings))
    format_csv = to_semicolon_csv if uses_decimal_comma else to_csv
    tab_specs = list(iter_exported_tabs(scene))
    section_count = len(tab_specs) + len(studies)

    def export_tab(content: TabContent, source_name: str, section_index: int) -> Iterator[float]:
        # Unlike a caption in the report, a file states its warnings.
        standalone_items = iter(content.build_items())
        for part in list_report_parts(content):
            builder.add_part(part, [source_name])
            if isinstance(part, ExportFigure | Table):
                item = next(standalone_items)
                _write_item(builder, output_directory, figure_format, format_csv, item)
            yield section_index / section_count

    error_block, detail_block = build_headline(scene)
    source_name = builder.methods.register_run(run, run_name, data_source)
    builder.add_heading("The run")
    detail_text = detail_block.text.replace("\n", ". ")
    builder.add_part(Text(f"{format_error_heading(run)}: {error_block.text}. {detail_text}."))
    for section_index, tab_spec in enumerate(tab_specs):
        yield from tab_spec.create_pending_task(scene) or ()
        yield from export_tab(build_tab_content(scene, tab_spec), source_name, section_index)

    for section_index, study in enumerate(studies, len(tab_specs)):
        subject = load_study_figures(study).describe_subject(study)
        builder.add_heading(f"{STUDIES[study.key].title}: {subject}")
        builder.add_part(
            Text("This study has data and settings of its own, which may not be the run's.")
        )
        source_name = builder.methods.register_study(study)
        exported_blocks: list[Block] = []
        for blocks in build_study_tabs(study, run).values():
            new_blocks = [
                block
                for block in omit_accepted_blocks(blocks, accepted_warnings)
                if isinstance(block, NoteText) or block not in exported_blocks
            ]
            exported_blocks += new_blocks
            yield from export_tab(TabContent(new_blocks), source_name, section_index)

    title = f"{run.experiment.machine.title} on {run.dataset.name}"
    document = builder.build_document(title, author, has_contents=True)
    output_directory.write_file("run.py", script.encode())
    report_path = write_report_files(document, output_directory, "report")
    output_directory.remove_stale_files()
    return report_path


def write_report_files(
    document: ReportDocument, output_directory: ExportDirectory, stem: str
) -> Path:
    """Write `document` as `stem`.pdf and `stem`.html, and return the path of the latter."""
    output_directory.write_file(f"{stem}.pdf", render_pdf(document))
    return output_directory.write_file(f"{stem}.html", render_html(document))


def to_slug(title: str) -> str:
    """Return `title` as a file name of at most 60 lowercase letters, digits and hyphens."""
    return "-".join(re.findall(r"[a-z0-9]+", title.lower().replace("'", "")))[:60] or "untitled"


def _write_item(
    builder: ReportBuilder,
    output_directory: ExportDirectory,
    figure_format: str,
    format_csv: Callable[[Table], str],
    item: ExportFigure | Table,
) -> None:
    """Write the files of `item`, numbered as the latest figure or table of `builder`."""
    from moe_studio.export.printing.renderer import render_figure  # matplotlib is slow to import.

    if isinstance(item, ExportFigure):
        content = render_figure(item, builder.page_setup, figure_format)
        number = builder.counts_by_kind["figure"]
        stem = f"figure-{number:02}-{to_slug(item.title)}"
        output_directory.write_file(f"{stem}.{figure_format}", content)
        for table_number, table in enumerate(item.curve_tables, 1):
            suffix = f"-{table_number}" if table_number > 1 else ""
            output_directory.write_file(f"{stem}{suffix}.csv", format_csv(table).encode())
        return
    number = builder.counts_by_kind["table"]
    stem = f"table-{number:02}-{to_slug(item.title)}"
    output_directory.write_file(f"{stem}.csv", format_csv(item).encode())
    if len(item.rows) <= MAX_TYPESET_ROWS:
        output_directory.write_file(f"{stem}.md", to_markdown(item).encode())
        output_directory.write_file(f"{stem}.tex", to_latex(item).encode())
