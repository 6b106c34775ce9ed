"""The panel with the holdout error and the diagnostic tabs, such as the bound."""

from PySide6.QtCore import QSize

from moe_studio.figures.frame import Frame
from moe_studio.figures.shared.headline import format_error_heading
from moe_studio.gui.panels.explore.tabbed import TabbedPanel
from moe_studio.gui.render.tables.table import TableView
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.widgets.basic import (
    TextLabel,
    ValueComboBox,
    build_column,
    build_row,
    describe_widget,
    wrap_layout,
)
from moe_studio.gui.widgets.form import NumberSpinBox
from moe_studio.learning.bound import DIVISOR_RANGE


class DiagnosticsPanel(TabbedPanel):
    """Displays the holdout error above the diagnostic tabs."""

    _table_width = 0

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer, "diagnostics", "Error and bound", max_figure_lines=24)
        self.error_label = TextLabel("–", "large", wrap=False)
        self.detail_label = TextLabel(variant="muted")
        self.scope_combo = ValueComboBox(
            "Scope",
            "Show the fold on the map, or the mean over all folds.",
            min_chars=9,
            has_glossary_entry=True,
        )
        self.scope_combo.activated.connect(
            lambda: viewer.update_view(shows_mean=self.scope_combo.currentData())
        )
        self.divisor_spinbox = describe_widget(
            NumberSpinBox(*DIVISOR_RANGE, step=1, decimals=2),
            "Divisor",
            "The corrected bound divides every weight count d by c. The paper found 18 by trial. "
            "Changing it needs no retraining.",
            has_glossary_entry=True,
        )
        self.divisor_spinbox.valueChanged.connect(lambda value: viewer.update_view(divisor=value))
        self.equation_action = self.add_option("Show the equation")
        self.equation_action.triggered.connect(
            lambda is_checked: viewer.update_view(shows_bound_equation=is_checked)
        )
        self._divisor_row = wrap_layout(
            build_row(TextLabel("Divisor c", wrap=False), self.divisor_spinbox)
        )
        viewer.view_changed.connect(self._on_view_changed)
        self._on_view_changed()
        self.heading_label = TextLabel("Holdout error", "heading", wrap=False)
        headline_row = build_row(self.error_label, self.detail_label, spacing=12)
        headline_row.setStretch(1, 1)
        self.tab_row.addWidget(self._divisor_row)
        self.setLayout(
            build_column(
                build_row(self.heading_label, self.scope_combo, None, self.corner_layout),
                headline_row,
                self.tab_row,
                self.body,
                margin=8,
            )
        )

    def minimumSizeHint(self) -> QSize:
        """Return a minimum width of 26 to 29 line heights, depending on the widest table."""
        line_height = self.fontMetrics().height()
        width = min(max(26 * line_height, self._table_width + 3 * line_height), 29 * line_height)
        return QSize(round(width), super().minimumSizeHint().height())

    def show_frame(self, frame: Frame) -> None:
        super().show_frame(frame)
        grids = (view.grid for view in self.blocks_view.views if isinstance(view, TableView))
        table_width = max((grid.table_layout.min_width for grid in grids), default=0)
        # The layout must not change during a drag.
        if table_width != self._table_width and not frame.scene.is_previewing:
            self._table_width = table_width
            self.updateGeometry()
        self.heading_label.setText(format_error_heading(frame.scene.run))
        self.error_label.setText(frame.headline[0].text)
        self.detail_label.setText(frame.headline[1].text)
        selected_key = frame.panels["diagnostics"].selected_tab_key
        self._divisor_row.setVisible(selected_key in ("bound", "divisor"))
        self.equation_action.setVisible(selected_key == "bound")

    def _on_view_changed(self) -> None:
        self.scope_combo.set_options(
            {False: "This fold", True: "Mean of folds"}, self.viewer.view.shows_mean
        )
        self.divisor_spinbox.show_value(self.viewer.view.divisor)
        self.equation_action.setChecked(self.viewer.view.shows_bound_equation)
