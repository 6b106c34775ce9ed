"""A list of notes in descending severity, with buttons that fix or accept each data warning."""

from collections.abc import Iterable
from textwrap import shorten

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QPushButton, QSizePolicy, QWidget

from moe_studio.common.flag_hints import remove_flag_hints
from moe_studio.common.notes import Note, omit_accepted, sort_by_severity
from moe_studio.figures.shared.notes import VARIANTS_BY_LEVEL
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.gui.state.workspace import Workspace
from moe_studio.gui.widgets.basic import (
    TextLabel,
    build_button,
    build_column,
    build_row,
    describe_widget,
    escape_tooltip,
)

#: Notes beyond this limit are summarised by their count.
MAX_VISIBLE_NOTES = 40
#: A compact view elides a data warning to this many characters. Its tooltip has the full text.
MAX_COMPACT_LENGTH = 120


class DataWarningCard(QWidget):
    """Displays one data warning, with the buttons that fix it and that accept or restore it."""

    def __init__(self, view: NotesView, workspace: Workspace) -> None:
        super().__init__()
        self.note = Note("")
        self.label = TextLabel()
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.fix_button = build_button("Fix", "", lambda: view.fix_requested.emit(self.note.fix))
        self.fix_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.accept_button = build_button(
            "Accept",
            "Keep the data as they are, and state this warning only in the report's settings",
            lambda: workspace.warning_editor.set_accepted(self.note, True),
        )
        self.restore_button = build_button(
            "Restore warning",
            "Show this warning with the results again",
            lambda: workspace.warning_editor.set_accepted(self.note, False),
        )
        self.next_button = build_button(
            "Next", "Show the next data warning", view.show_next_warning
        )
        button_row = build_row(self.accept_button, self.restore_button, None, self.next_button)
        self.setLayout(build_column(self.label, self.fix_button, button_row, spacing=3))

    def show_warning(
        self, note: Note, is_accepted: bool, has_buttons: bool, max_length: int | None
    ) -> None:
        self.note = note
        text = remove_flag_hints(note.text)
        if is_accepted:
            self.label.set_text(f"Accepted: {text}", "muted")
        else:
            visible_text = shorten(text, max_length, placeholder=" …") if max_length else text
            self.label.set_text(visible_text, "warning")
        self.label.setToolTip(escape_tooltip(text) if max_length else "")
        is_acceptable = has_buttons and bool(note.acceptance_key)
        self.accept_button.setVisible(is_acceptable and not is_accepted)
        self.restore_button.setVisible(is_acceptable and is_accepted)
        self.fix_button.setVisible(has_buttons and note.fix is not None and not is_accepted)
        if note.fix:
            describe_widget(self.fix_button, note.fix.label)
            self.fix_button.setText(elide_text(note.fix.label, 32).replace("&", "&&"))


class NotesView(QWidget):
    """Displays the warnings about a result, a card for each data warning, and the other notes.

    A view that `is_compact` displays one data warning at a time. Only a full view that
    `has_buttons` lists the accepted ones.
    """

    #: Emitted with the `Fix` whose button was clicked.
    fix_requested = Signal(object)
    #: The displayed notes have changed, and with them the required height.
    changed = Signal()

    def __init__(
        self, workspace: Workspace, has_buttons: bool = True, is_compact: bool = False
    ) -> None:
        super().__init__()
        self._workspace = workspace
        self._has_buttons = has_buttons
        self._is_compact = is_compact
        #: The notes that are not accepted.
        self.notes: tuple[Note, ...] = ()
        self._all_notes: tuple[Note, ...] = ()
        self._warning_index = 0
        self._cards: list[DataWarningCard] = []
        self._card_layout = build_column(spacing=8)
        self.labels_by_level = {
            level: TextLabel(variant=variant)
            for level, variant in VARIANTS_BY_LEVEL.items()
            if level != "doubt"
        }
        for label in self.labels_by_level.values():
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        warning_label, note_label = self.labels_by_level.values()
        self.setLayout(build_column(warning_label, self._card_layout, note_label, spacing=5))
        workspace.accepted_warnings_changed.connect(self._update_widgets)
        self._update_widgets()

    @property
    def cards(self) -> list[DataWarningCard]:
        return [card for card in self._cards if not card.isHidden()]

    @property
    def fix_buttons(self) -> list[QPushButton]:
        return [card.fix_button for card in self.cards if not card.fix_button.isHidden()]

    def show_notes(self, notes: Iterable[Note]) -> None:
        sorted_notes = sort_by_severity(notes)
        keys = [note.acceptance_key for note in sorted_notes]
        previous_keys = [note.acceptance_key for note in self._all_notes]
        if sorted_notes != self._all_notes or keys != previous_keys:
            self._all_notes = sorted_notes
            self._update_widgets()

    def show_next_warning(self) -> None:
        self._warning_index += 1
        self._update_widgets()

    def _update_widgets(self) -> None:
        self.notes = omit_accepted(self._all_notes, self._workspace.state.accepted_warnings)
        visible_notes = list(self.notes[:MAX_VISIBLE_NOTES])
        hidden_count = len(self.notes) - len(visible_notes)
        if hidden_count:
            visible_notes.append(
                Note(f"And {hidden_count:,} more, which the report of Export all lists.")
            )
        for level, label in self.labels_by_level.items():
            texts = (remove_flag_hints(note.text) for note in visible_notes if note.level == level)
            label.set_text("\n\n".join(texts))
        self._update_cards([note for note in visible_notes if note.level == "doubt"])
        self.changed.emit()

    def _update_cards(self, data_warnings: list[Note]) -> None:
        warning_count = len(data_warnings)
        self._warning_index %= max(1, warning_count)
        if self._is_compact:
            data_warnings = data_warnings[self._warning_index : self._warning_index + 1]
        elif self._has_buttons:
            data_warnings += [note for note in self._all_notes if note not in self.notes]
        while len(self._cards) < len(data_warnings):
            self._cards.append(DataWarningCard(self, self._workspace))
            self._card_layout.addWidget(self._cards[-1])
        max_length = MAX_COMPACT_LENGTH if self._is_compact else None
        for card, note in zip(self._cards, data_warnings, strict=False):
            card.show_warning(note, note not in self.notes, self._has_buttons, max_length)
            card.next_button.setVisible(self._is_compact and warning_count > 1)
            card.next_button.setText(f"{self._warning_index + 1} of {warning_count} ›")
        for index, card in enumerate(self._cards):
            card.setVisible(index < len(data_warnings))
