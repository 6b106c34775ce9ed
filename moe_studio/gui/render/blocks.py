"""A widget that displays a column of figures, tables, text and equations."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QGridLayout, QMenu, QWidget

from moe_studio.figures.shared.notes import NoteText
from moe_studio.figures.spec.description import (
    Block,
    Derivation,
    Diagram,
    Equation,
    Figure,
    Table,
    Text,
)
from moe_studio.figures.spec.panels import find_common_sentences, merge_legends
from moe_studio.gui.render.derivation import DerivationView
from moe_studio.gui.render.diagram import DiagramView
from moe_studio.gui.render.equation import EquationView
from moe_studio.gui.render.plots.handles import HandleController
from moe_studio.gui.render.plots.legend import Legend
from moe_studio.gui.render.plots.plot import FigureView, InteractivePlot
from moe_studio.gui.render.tables.table import TableView
from moe_studio.gui.widgets.basic import TextLabel, build_column


class TextView(TextLabel):
    """Displays a `Text` block."""

    def show_block(self, text: Text) -> None:
        self.set_text(text.text, text.variant)


type BlockView = FigureView | DiagramView | TableView | DerivationView | TextView | EquationView

#: The block types that can be copied or saved.
EXPORTABLE_BLOCK_TYPES = Figure, Diagram, Table, Derivation
_VIEW_CLASSES: dict[type[Block], type[BlockView]] = {
    Figure: FigureView,
    Diagram: DiagramView,
    Table: TableView,
    Derivation: DerivationView,
    Text: TextView,
    NoteText: TextView,
    Equation: EquationView,
}


class BlocksView(QWidget):
    """Displays each block in a view of its type. Views are slow to create, so they are pooled."""

    zoomed = Signal(object)
    tag_hovered = Signal(object)
    row_hovered = Signal(object, QPoint)
    row_clicked = Signal(object)
    row_double_clicked = Signal(int)
    link_activated = Signal(object)
    #: See `DiagramCanvas` and `HandleController`.
    probe_moved = Signal(object)
    probe_nudged = Signal(object)
    handle_moved = Signal(object, object, bool)
    handle_added = Signal(object)
    handle_removed = Signal(object)
    #: Emitted with the block (`None` for the first exportable one) and whether to copy it directly.
    export_requested = Signal(object, bool)
    report_requested = Signal(object)

    def __init__(self, max_figure_lines: int = 0) -> None:
        """Limit the figures' height to `max_figure_lines` lines of text; 0 means no limit."""
        super().__init__()
        self.blocks: Sequence[Block] = ()
        self.views: list[BlockView] = []
        self._max_figure_lines = max_figure_lines
        #: Whether a slot is connected to `report_requested`.
        self.is_reportable = False
        self._view_pool: dict[type[Block], list[BlockView]] = {
            block_type: [] for block_type in _VIEW_CLASSES
        }
        self._subplot_grid = QGridLayout()
        self.legend = Legend()
        self._caption_label = TextLabel(variant="muted")
        self.legend.link_activated.connect(self.link_activated)
        self._caption_label.hide()
        self._column_layout = build_column(
            self._subplot_grid, self.legend, self._caption_label, None, spacing=6
        )
        self.setLayout(self._column_layout)

    @property
    def plots(self) -> list[InteractivePlot]:
        return [view.plot for view in self.views if isinstance(view, FigureView)]

    def show_blocks(self, blocks: Sequence[Block]) -> None:
        if _compute_layout_signature(blocks) != _compute_layout_signature(self.blocks):
            self._arrange_views(blocks)
        self.blocks = blocks
        subplots = _select_subplots(blocks)
        self.legend.show_entries(merge_legends(subplot.legend for subplot in subplots))
        self.legend.setVisible(bool(subplots))
        captions = [subplot.caption for subplot in subplots]
        self._caption_label.set_text(find_common_sentences(captions) if subplots else "")
        for view, block in zip(self.views, blocks, strict=True):
            _show_block(view, block, is_subplot=block in subplots)
            if self._max_figure_lines and isinstance(view, FigureView):
                view.setMaximumHeight(self._max_figure_lines * self.fontMetrics().height())
        # Stacked figures share their x axis, so their left axes need equal widths.
        is_stacked = len(self.plots) > 1 and not subplots
        axis_width = 4 * self.fontMetrics().height() if is_stacked else None
        for plot in self.plots:
            left_axis = plot.plotItem.getAxis("left")
            if left_axis.fixedWidth != axis_width:
                left_axis.setWidth(axis_width)

    def _show_context_menu(self, view: BlockView, position: QPoint) -> None:
        block = self.blocks[self.views.index(view)]
        menu = QMenu(self)
        menu.addAction("&Copy").triggered.connect(lambda: self.export_requested.emit(block, True))
        menu.addAction("&Save…").triggered.connect(lambda: self.export_requested.emit(block, False))
        if self.is_reportable:
            menu.addAction("Add to &report").triggered.connect(
                lambda: self.report_requested.emit(None)
            )
        if self.is_reportable and len(self.blocks) > 1:
            menu.addAction("Add &only this to report").triggered.connect(
                lambda: self.report_requested.emit(block)
            )
        if isinstance(view, FigureView):
            self._add_handle_actions(
                menu, view.plot.handle_controller, QPointF(view.plot.mapFrom(view, position))
            )
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(view.mapToGlobal(position))

    def _add_handle_actions(
        self, menu: QMenu, handle_controller: HandleController, position: QPointF
    ) -> None:
        """Add actions to `menu` that add a point handle at `position` or remove a nearby one."""
        point_handles = [
            handle for handle in handle_controller.handles if handle.point_index is not None
        ]
        if not point_handles:
            return
        menu.addSeparator()
        handle_noun = point_handles[0].name.split()[0].lower()
        nearby_handle = handle_controller.find_handle_near(position)
        data_point = handle_controller.to_clamped_data_point(position)
        menu.addAction(f"&Add a {handle_noun} here").triggered.connect(
            lambda: self.handle_added.emit(data_point)
        )
        if nearby_handle is not None and nearby_handle in point_handles:
            menu.addAction(f"&Remove {nearby_handle.name}").triggered.connect(
                lambda: self.handle_removed.emit(nearby_handle)
            )

    def _arrange_views(self, blocks: Sequence[Block]) -> None:
        """Replace the views in the layout with one view for each of `blocks`."""
        for view in self.views:
            view.hide()
            self._column_layout.removeWidget(view)
            self._subplot_grid.removeWidget(view)
        self.views = []
        subplot_count = len(_select_subplots(blocks))
        column_count = 2 if subplot_count == 4 else min(subplot_count, 3)
        self._column_layout.setStretch(0, 300 if subplot_count else 0)
        is_only_block = len(blocks) == 1
        for block in blocks:
            view = self._get_or_create_view(type(block))
            stretch = 0
            if isinstance(view, TableView):
                view.grid.is_full_height = not is_only_block
                view.grid.updateGeometry()
                stretch = 100 if is_only_block else 0
            elif isinstance(view, DiagramView):
                view.canvas.is_only_block = is_only_block
                view.canvas.updateGeometry()
                stretch = 300
            elif isinstance(view, FigureView):
                stretch = 100 if self.plots else 300
            if isinstance(view, FigureView) and subplot_count:
                row, column = divmod(len(self.plots), column_count)
                self._subplot_grid.addWidget(view, row, column)
            else:
                self._column_layout.insertWidget(self._column_layout.count() - 1, view, stretch)
            self.views.append(view)
            view.show()

    def _get_or_create_view(self, block_type: type[Block]) -> BlockView:
        """Return an unused view for `block_type` from the pool, or create one."""
        for view in self._view_pool[block_type]:
            if view not in self.views:
                return view
        return self._create_view(block_type)

    def _create_view(self, block_type: type[Block]) -> BlockView:
        view = _VIEW_CLASSES[block_type]()
        self._view_pool[block_type].append(view)
        if block_type in EXPORTABLE_BLOCK_TYPES:
            view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
            view.customContextMenuRequested.connect(partial(self._show_context_menu, view))
            copy_shortcut = QShortcut(QKeySequence.StandardKey.Copy, view)
            copy_shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
            copy_shortcut.activated.connect(
                lambda: self.export_requested.emit(self.blocks[self.views.index(view)], True)
            )
        self._forward_signals(view)
        return view

    def _forward_signals(self, view: BlockView) -> None:
        """Connect the signals of `view` to this widget's signals of the same names."""
        if isinstance(view, FigureView):
            plot = view.plot
            plot.zoomed.connect(self.zoomed)
            plot.tag_hovered.connect(self.tag_hovered)
            plot.row_hovered.connect(self.row_hovered)
            plot.row_clicked.connect(self.row_clicked)
            plot.row_double_clicked.connect(self.row_double_clicked)
            plot.link_activated.connect(self.link_activated)
            view.legend.link_activated.connect(self.link_activated)
            plot.handle_controller.handle_moved.connect(self.handle_moved)
            plot.handle_controller.handle_added.connect(self.handle_added)
            plot.handle_controller.handle_removed.connect(self.handle_removed)
        elif isinstance(view, DiagramView):
            view.canvas.probe_moved.connect(self.probe_moved)
            view.canvas.probe_nudged.connect(self.probe_nudged)
            view.canvas.link_activated.connect(self.link_activated)
        elif isinstance(view, TableView):
            view.grid.tag_hovered.connect(self.tag_hovered)
            view.grid.link_activated.connect(self.link_activated)


def _show_block(view: BlockView, block: Block, is_subplot: bool) -> None:
    """Display `block` in `view`, which must be of the corresponding view class."""
    match block:
        case Figure() if isinstance(view, FigureView):
            view.show_block(block, is_subplot)
        case Diagram() if isinstance(view, DiagramView):
            view.show_block(block)
        case Table() if isinstance(view, TableView):
            view.show_block(block)
        case Derivation() if isinstance(view, DerivationView):
            view.show_block(block)
        case Text() if isinstance(view, TextView):
            view.show_block(block)
        case Equation() if isinstance(view, EquationView):
            view.show_block(block)
        case _:
            raise TypeError(f"{type(view).__name__} cannot display a {type(block).__name__}.")


def _select_subplots(blocks: Sequence[Block]) -> list[Figure]:
    """Return the figures in `blocks` if they form a grid of subplots, otherwise an empty list."""
    figures = [block for block in blocks if isinstance(block, Figure)]
    return figures if any(figure.is_beside_previous for figure in figures) else []


def _compute_layout_signature(blocks: Sequence[Block]) -> list[tuple[type, bool]]:
    return [
        (type(block), isinstance(block, Figure) and block.is_beside_previous) for block in blocks
    ]
