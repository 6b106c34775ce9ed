"""The export commands for figures, tables, report items, scripts and screenshots."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, cast

from PySide6.QtCore import QBuffer, QObject
from PySide6.QtWidgets import QApplication, QWidget

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import Task
from moe_studio.data.load import wrap_dataset
from moe_studio.experiment.history import HistoryEntry
from moe_studio.export.directory import ExportDirectory
from moe_studio.export.printing.animation import render_animation
from moe_studio.export.reports.run_report import export_all
from moe_studio.export.reports.user_report import build_source_tab_items
from moe_studio.export.run_names import RunNames
from moe_studio.export.script import generate_python_script
from moe_studio.figures.export_figure import (
    ExportFigure,
    build_export_items,
    build_step_strip,
    get_strip_timeline,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import PANEL_NAMES, PanelName, TabSpec
from moe_studio.figures.spec.arithmetic import build_derivation_table
from moe_studio.figures.spec.description import Block, Derivation, Diagram, Figure, Table
from moe_studio.figures.tabs import find_tab, list_available_tabs
from moe_studio.files import write_atomic
from moe_studio.gui.export.clipboard import copy_image, copy_table
from moe_studio.gui.export.dialog import ExportDialog
from moe_studio.gui.export.export_all_dialog import ExportAllDialog
from moe_studio.gui.export.request import ExportRequest, StripFactory
from moe_studio.gui.pages.data import DataPage
from moe_studio.gui.pages.study import StudyPage
from moe_studio.gui.panels.explore.tabbed import TabbedPanel
from moe_studio.gui.preferences import load_page_setup
from moe_studio.gui.render.blocks import BlocksView
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.state.worker import Worker, to_task_factory
from moe_studio.gui.widgets.dialogs import show_directory_dialog, show_save_dialog
from moe_studio.project.report import ReportItem

type ExportItems = Sequence[ExportFigure | Table]
#: Returns the report item that identifies a view's current content, or `None` if there is none.
type SourceGetter = Callable[[], ReportItem | None]


class Exporter(QObject):
    """Handles the copy, save and add-to-report requests of all panels and of the menus."""

    def __init__(self, window: QWidget, viewer: Viewer) -> None:
        super().__init__(window)
        self._window = window
        self._viewer = viewer
        self._workspace = viewer.workspace
        # Separate workers, so that a preview, a copy and an export never cancel each other.
        self._item_worker = Worker(self)
        self._copy_worker = Worker(self)
        self._report_worker = Worker(self, writes_files=True)
        self._report_worker.progressed.connect(
            lambda progress: self._workspace.set_status(f"Exporting… {progress:.0%}")
        )
        self._report_worker.succeeded.connect(
            lambda path: self._workspace.set_status(f"Exported to {path.parent}")
        )
        for worker in (self._item_worker, self._copy_worker, self._report_worker):
            worker.failed.connect(self._workspace.handle_failure)
        source_getters: dict[BlocksView, SourceGetter] = {}
        for panel in window.findChildren(TabbedPanel):
            source_getters[panel.blocks_view] = partial(
                self._build_panel_report_item, panel.panel_name
            )
        for study_page in window.findChildren(StudyPage):
            source_getters[study_page.results_panel.blocks_view] = study_page.build_report_item
        for data_page in window.findChildren(DataPage):
            source_getters[data_page.class_balance_view] = data_page.build_report_item
        for view in window.findChildren(BlocksView):
            view.is_reportable = view in source_getters
            get_source = source_getters.get(view, lambda: None)
            view.export_requested.connect(partial(self._export_block, view, get_source))
            view.report_requested.connect(partial(self._add_block_to_report, view, get_source))

    def export_all(self) -> None:
        """Prompt for formats and a directory, and export the current run and all studies."""
        workspace = self._workspace
        run = workspace.run
        if run is None or not workspace.is_run_current(run) or workspace.is_training:
            workspace.handle_failure(
                "There is no finished run of these settings to export. Press Train."
            )
            return
        # The viewer's frame may be outdated, because none is composed while Explore is hidden.
        scene = Scene(
            run, replace(self._viewer.view, accepted_warnings=workspace.state.accepted_warnings)
        )
        build_script = self._make_script_builder()
        studies = list(workspace.state.studies.values())
        run_name = RunNames(workspace.history).get_name(run)
        data_source = workspace.loaded_data.source
        author = workspace.report_editor.report.author

        def prompt_for_directory() -> None:
            page_setup = dialog.page_form.page_setup
            figure_format = dialog.format_combo.currentData()
            use_decimal_comma = dialog.table_format_combo.currentData() != "csv"

            def write_files(parent_directory: Path) -> Generator[float | None, None, Path]:
                # Chosen when the export starts, after earlier ones have created their directories.
                output_directory = ExportDirectory(_find_unused_directory(parent_directory))
                return export_all(
                    scene,
                    output_directory,
                    page_setup,
                    figure_format,
                    build_script(),
                    studies,
                    use_decimal_comma,
                    run_name,
                    data_source,
                    author,
                )

            show_directory_dialog(
                self._window,
                "Where to make the report's folder",
                lambda directory: self._report_worker.submit(partial(write_files, directory)),
            )

        dialog = ExportAllDialog(self._window)
        dialog.accepted.connect(prompt_for_directory)
        dialog.open()

    def copy_as_python(self) -> None:
        """Copy a script that reproduces the current experiment to the clipboard."""
        if self._workspace.dataset:
            self._copy_worker.submit(
                to_task_factory(self._make_script_builder()),
                partial(self._copy_to_clipboard, QApplication.clipboard().setText),
            )

    def save_screenshot(self) -> None:
        png_buffer = QBuffer()
        self._window.grab().save(png_buffer, "PNG")
        png = bytes(png_buffer.data().data())

        def write_screenshot(path: Path) -> None:
            try:
                write_atomic(path, png)
            except InputError as error:
                self._workspace.handle_failure(str(error))
            else:
                self._workspace.set_status(f"Saved {path.name}.")

        show_save_dialog(self._window, "Save a screenshot", "moe-studio.png", write_screenshot)

    def _make_script_builder(self) -> Callable[[], str]:
        """Return a thread-safe function that generates the script of the current experiment."""
        workspace = self._workspace
        return partial(generate_python_script, workspace.loaded_data, workspace.experiment)

    def _build_panel_report_item(self, panel_name: PanelName) -> ReportItem | None:
        """Return the item for the selected tab of `panel_name`, or `None` without a frame."""
        frame = self._viewer.frame
        if frame is None:
            return None
        workspace = self._workspace
        run = frame.scene.run
        entry = next((entry for entry in workspace.history if entry.run is run), None)
        if entry is None:
            is_current_data = workspace.dataset is run.dataset
            loaded_data = workspace.loaded_data if is_current_data else wrap_dataset(run.dataset)
            entry = HistoryEntry(
                run_number=0, loaded_data=loaded_data, run=run, elapsed_seconds=0.0
            )
        return ReportItem(
            panel_name,
            tab=frame.panels[panel_name].selected_tab_key,
            history_entries=(entry,),
            view=replace(frame.scene.view, highlighted_member=None, dragged_points=None),
        )

    def _add_block_to_report(
        self, view: BlocksView, get_source: SourceGetter, block: Block | None
    ) -> None:
        """Add `block`, or all of `view` for `None`, synchronously so that nothing cancels it."""
        source = get_source()
        if source is None:
            return
        title = source.tab
        if source.history_entries and source.origin not in ("study", "history"):
            scene = Scene(source.history_entries[0].run, source.view)
            title = find_tab(scene, cast(PanelName, source.origin), source.tab).get_title(scene)
        if items := build_export_items(view.blocks, title=title):
            source = replace(source, is_whole_tab=block is None)
            self._add_item_to_report(source, items[_find_item_index(block, items)], ())

    def _add_item_to_report(
        self, source: ReportItem, item: ExportFigure | Table, step_numbers: tuple[int, ...]
    ) -> None:
        workspace = self._workspace
        entries = source.history_entries
        if workspace.is_training and entries and not entries[0].run.is_complete:
            workspace.set_error_message(
                "This run is still training. Add it once it has finished, or stop it."
            )
            return
        report_item = replace(
            source, title=item.title, is_table=isinstance(item, Table), step_numbers=step_numbers
        )
        workspace.report_editor.append_item(report_item)
        item_count = len(workspace.report_editor.report.items)
        workspace.set_status(f"Added to the report, as item {item_count}.")

    def _export_block(
        self, view: BlocksView, get_source: SourceGetter, block: Block | None, should_copy: bool
    ) -> None:
        """Copy `block`, or open it in an `ExportDialog`. `None` selects the view's first item."""
        source = get_source()
        if source:
            source = source.with_accepted_warnings(self._workspace.state.accepted_warnings)
        blocks = view.blocks
        if should_copy:
            self._copy_worker.submit(
                partial(_build_items, source, blocks), partial(self._copy_item, block)
            )
        else:
            self._open_export_dialog(source, blocks, block)

    def _copy_item(self, block: Block | None, items: ExportItems) -> None:
        item = items[_find_item_index(block, items)]
        if isinstance(item, Table):
            self._copy_to_clipboard(copy_table, item)
        else:
            request = ExportRequest(item, load_page_setup())
            self._copy_worker.submit(
                to_task_factory(partial(request.render, "png")),
                partial(self._copy_to_clipboard, copy_image),
            )

    def _open_export_dialog(
        self, source: ReportItem | None, blocks: Sequence[Block], block: Block | None
    ) -> None:
        """Offer the items of `source` in a dialog. A map also offers the Parts figure, if any."""
        strip_factory = None
        parts_source = None
        if source and source.origin in PANEL_NAMES:
            scene = Scene(source.history_entries[0].run, source.view)
            tab_spec = find_tab(scene, source.origin, source.tab)
            strip_factory = _build_strip_factory(scene, tab_spec, blocks)
            if source.origin == "map" and any(
                tab.key == "parts" for tab in list_available_tabs(scene)
            ):
                parts_source = replace(source, tab="parts")
        parts_items: list[ExportFigure | Table] = []

        def build_dialog_items() -> Task[ExportItems]:
            items = yield from _build_items(source, blocks)
            if parts_source:
                parts_tab_items = yield from build_source_tab_items(parts_source)
                parts_items.extend(parts_tab_items[:1])
            return [*items, *parts_items]

        def add_to_report(item: ExportFigure | Table, step_numbers: tuple[int, ...]) -> None:
            is_parts_figure = isinstance(item, ExportFigure) and item in parts_items
            item_source = parts_source if is_parts_figure else source
            assert item_source is not None
            self._add_item_to_report(item_source, item, step_numbers)

        def open_dialog(items: ExportItems) -> None:
            dialog = ExportDialog(
                self._window, items, _find_item_index(block, items), strip_factory
            )
            dialog.report_button.setVisible(source is not None)
            dialog.report_requested.connect(add_to_report)
            dialog.open()

        self._item_worker.submit(build_dialog_items, open_dialog)

    def _copy_to_clipboard(self, set_clipboard: Callable[[Any], None], content: object) -> None:
        set_clipboard(content)
        self._workspace.set_status("Copied.")


def _build_items(source: ReportItem | None, blocks: Sequence[Block]) -> Task[ExportItems]:
    """Return the exportable items of `source`, or those of `blocks` if there is no source."""
    if source is None:
        return build_export_items(blocks)
    return (yield from build_source_tab_items(source))


def _find_unused_directory(parent: Path) -> Path:
    """Return the first of `report`, `report-2`, ... that does not exist in `parent`."""
    paths = (parent / ("report" if number == 1 else f"report-{number}") for number in count(1))
    return next(path for path in paths if not path.exists())


def _build_strip_factory(
    scene: Scene, tab_spec: TabSpec, blocks: Sequence[Block]
) -> StripFactory | None:
    """Return the factory for the first figure in `blocks`, or `None` if it supports no strip."""
    figures = [block for block in blocks if isinstance(block, Figure)]
    timeline = get_strip_timeline(scene, tab_spec)
    step_count = len(timeline.numbers)
    if (
        tab_spec.panel == "curves"
        or step_count < 2
        or not figures
        or figures[-1].is_beside_previous
        or tab_spec.uses_probe
    ):
        return None
    example_indices = 0, step_count // 20, step_count // 5, -1
    example_steps = dict.fromkeys(timeline.numbers[index] for index in example_indices)
    return StripFactory(
        step_unit=timeline.unit,
        example_steps=", ".join(map(str, example_steps)),
        build_strip=partial(build_step_strip, scene, tab_spec),
        render_animation=partial(render_animation, scene, tab_spec),
        figure_title=figures[0].title,
    )


def _find_item_index(block: Block | None, items: ExportItems) -> int:
    """Return the index in `items` of the item that was built from `block`.

    Stacked figures merge into one item, so a block whose title is absent maps to the first item
    of its type.
    """
    if isinstance(block, Derivation):
        block = build_derivation_table([block])
    title = block.title if isinstance(block, Table | Diagram | Figure) else None
    is_table = isinstance(block, Table)
    indices = [index for index, item in enumerate(items) if isinstance(item, Table) == is_table]
    default_index = indices[0] if indices and block else 0
    return next((index for index in indices if items[index].title == title), default_index)
