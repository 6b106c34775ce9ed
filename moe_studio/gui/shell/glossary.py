"""The non-modal glossary dialog."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QWidget

from moe_studio.gui.render.rich_text import RichTextView
from moe_studio.gui.widgets.basic import (
    TextLabel,
    build_button,
    build_card,
    build_column,
    build_row,
    build_scroll_area,
    describe_widget,
    wrap_layout,
)
from moe_studio.lessons.glossary import find_glossary_entry, load_glossary


class GlossaryDialog(QDialog):
    """A searchable list of terms, beside the definition of the selected term."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Glossary")
        self.search_edit = describe_widget(
            QLineEdit(placeholderText="Search"), "Search the glossary"
        )
        self.search_edit.setClearButtonEnabled(True)
        self.term_list = describe_widget(QListWidget(), "Terms")
        self.term_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.term_list.addItems([entry.term for entry in load_glossary()])
        self.heading_label = TextLabel(variant="title")
        self.definition_view = RichTextView()
        self.search_edit.textChanged.connect(self._filter_terms)
        self.term_list.currentRowChanged.connect(self._show_entry)
        self.definition_view.linkActivated.connect(self.show_term)
        entry_card = build_card(
            self.heading_label,
            build_scroll_area(wrap_layout(build_column(self.definition_view, None))),
        )
        body = build_row(build_column(self.search_edit, self.term_list), entry_card, spacing=8)
        body.setStretch(0, 1)
        body.setStretch(1, 2)
        self.setLayout(
            build_column(body, build_row(None, build_button("Close", "", self.close)), margin=10)
        )
        line_height = self.fontMetrics().height()
        self.resize(46 * line_height, 27 * line_height)

    def show_term(self, term: str) -> None:
        self.search_edit.clear()
        entry = find_glossary_entry(term)
        self.term_list.setCurrentRow(
            load_glossary().index(entry) if entry else max(0, self.term_list.currentRow())
        )
        self.show()
        self.raise_()
        self.activateWindow()

    def _filter_terms(self, query: str) -> None:
        """List the entries that contain `query`, and select one, preferring a match by name."""
        query = query.strip().casefold()
        entries = load_glossary()
        name_matches = []
        all_matches = []
        for index, entry in enumerate(entries):
            is_name_match = query in " ".join(entry.lookup_names).casefold()
            is_match = is_name_match or query in entry.definition.plain_text.casefold()
            self.term_list.setRowHidden(index, not is_match)
            if is_name_match:
                name_matches.append(index)
            if is_match:
                all_matches.append(index)
        if not query:
            return
        if exact_entry := find_glossary_entry(query):
            self.term_list.setRowHidden(entries.index(exact_entry), False)
            self.term_list.setCurrentRow(entries.index(exact_entry))
        else:
            matches = name_matches or all_matches
            self.term_list.setCurrentRow(matches[0] if matches else -1)

    def _show_entry(self, index: int) -> None:
        self.definition_view.setVisible(index >= 0)
        self.heading_label.setText(load_glossary()[index].term if index >= 0 else "Nothing matches")
        self.definition_view.show_rich_text(load_glossary()[index].definition)
