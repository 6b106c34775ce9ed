"""The report that the user assembles: its items are rebuilt and added to a document."""

from collections.abc import Generator, Sequence
from typing import cast

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import Task
from moe_studio.experiment.history import HistoryEntry
from moe_studio.export.printing.page_setup import PageSetup
from moe_studio.export.reports.builder import ReportBuilder
from moe_studio.export.reports.content import (
    ReportPart,
    list_report_parts,
    omit_notes,
    remove_from_caption,
)
from moe_studio.export.reports.elements import ReportDocument
from moe_studio.export.reports.markdown_tree import parse_elements
from moe_studio.export.reports.methods import Methods
from moe_studio.export.run_names import RunNames
from moe_studio.figures.export_figure import (
    ExportFigure,
    TabContent,
    build_step_strip,
    build_tab_content,
    summarise_warnings,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import PanelName, TabSpec
from moe_studio.figures.shared.columns import build_class_balance_table
from moe_studio.figures.shared.notes import omit_accepted_blocks
from moe_studio.figures.spec.description import Table
from moe_studio.figures.studies import build_study_tabs
from moe_studio.figures.studies.runs import (
    build_machine_maps,
    build_overlaid_curves,
    build_run_comparison,
)
from moe_studio.figures.tabs import find_tab
from moe_studio.project.report import Report, ReportItem
from moe_studio.studies.comparison import Comparison

#: The titles of the Compare page's tabs that are not built from the stored results of a study.
SIDE_BY_SIDE_TAB_TITLE = "Side by side"
CURVES_TAB_TITLE = "Curves"
MACHINE_MAPS_TAB_TITLE = "The machines' maps"


def build_source_tab_items(item: ReportItem) -> Task[list[ExportFigure | Table]]:
    """Return all figures and tables of the tab that `item` was taken from, with their warnings."""
    return _list_items((yield from _build_source_content(item)))


def rebuild_report_item(item: ReportItem) -> Task[list[ReportPart]]:
    """Return what `item` refers to, without warnings. Raise `InputError` if its tab lacks it."""
    if item.step_numbers:
        scene, tab_spec = yield from _prepare_scene(item)
        strip: ExportFigure | Table = build_step_strip(scene, tab_spec, item.step_numbers)
        for summary in summarise_warnings(scene):
            strip = remove_from_caption(strip, summary.text)
        return [strip]
    content = yield from _build_source_content(item)
    tab_items = _list_items(omit_notes(content))
    if item.is_whole_tab and tab_items:
        return list_report_parts(content)
    for tab_item in tab_items:
        if tab_item.title == item.title and isinstance(tab_item, Table) == item.is_table:
            return [tab_item]
    raise InputError(f"“{item.title}” can no longer be drawn. Remove it from the report.")


def build_report_document(
    report: Report,
    page_setup: PageSetup,
    history: Sequence[HistoryEntry],
    accepted_warnings: frozenset[str] = frozenset(),
) -> Generator[float | None, None, ReportDocument]:
    """Return the document of `report`, in which runs have their current names in `history`."""
    builder = ReportBuilder(page_setup, Methods(accepted_warnings))
    run_names = RunNames(history)
    for item_index, item in enumerate(map(run_names.rename_runs, report.items)):
        if item.origin == "text":
            builder.elements += parse_elements(item.text)
            continue
        source_names = _register_sources(builder.methods, item)
        user_caption = item.text
        for part in (yield from rebuild_report_item(item)):
            builder.add_part(part, source_names, user_caption, item.has_full_tables)
            if isinstance(part, ExportFigure | Table):
                user_caption = ""
            yield item_index / len(report.items)
    return builder.build_document(report.title or "Report", report.author)


def _register_sources(methods: Methods, item: ReportItem) -> list[str]:
    """Add the runs, the study or the data of `item` to `methods`, and return their names."""
    run_names = [
        methods.register_run(entry.run, entry.title, entry.loaded_data.source)
        for entry in item.history_entries
    ]
    if item.study:
        return [methods.register_study(item.study)]
    return [methods.register_data(item.loaded_data)] if item.loaded_data else run_names


def _build_source_content(item: ReportItem) -> Task[TabContent]:
    accepted_warnings = item.view.accepted_warnings
    if item.study and item.tab == MACHINE_MAPS_TAB_TITLE:
        map_blocks = yield from build_machine_maps(cast(Comparison, item.study))
        return TabContent(map_blocks, title=item.tab)
    if item.study:
        run = item.history_entries[0].run if item.history_entries else None
        blocks = build_study_tabs(item.study, run).get(item.tab, [])
        return TabContent(omit_accepted_blocks(blocks, accepted_warnings))
    if item.loaded_data:
        return TabContent([build_class_balance_table(item.loaded_data.require_dataset())])
    if item.origin == "history" and item.tab == SIDE_BY_SIDE_TAB_TITLE:
        blocks = build_run_comparison(*item.history_entries)
        return TabContent(omit_accepted_blocks(blocks, accepted_warnings), title=item.tab)
    if item.origin == "history":
        return TabContent(build_overlaid_curves(item.history_entries), title=item.tab)
    scene, tab_spec = yield from _prepare_scene(item)
    return build_tab_content(scene, tab_spec)


def _prepare_scene(item: ReportItem) -> Task[tuple[Scene, TabSpec]]:
    """Return the scene and the tab of an `item` from Explore, once nothing in it is pending."""
    scene = Scene(item.history_entries[0].run, item.view)
    tab_spec = find_tab(scene, cast(PanelName, item.origin), item.tab)
    yield from tab_spec.create_pending_task(scene) or ()
    return scene, tab_spec


def _list_items(content: TabContent) -> list[ExportFigure | Table]:
    """Return the figures and tables of `content`, then the values of the figures' curves."""
    items = content.build_items()
    figures = [item for item in items if isinstance(item, ExportFigure)]
    return [*items, *(table for figure in figures for table in figure.curve_tables)]
