"""Autosave, and recovery of the autosave files that remain after a crash."""

import uuid
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from PySide6.QtCore import QLockFile, QTimer
from PySide6.QtWidgets import QWidget

from moe_studio.gui.preferences import open_preferences
from moe_studio.gui.project.document import ProjectDocument
from moe_studio.gui.state.worker import Worker
from moe_studio.gui.state.workspace import Workspace
from moe_studio.gui.widgets.basic import TextLabel, build_button, build_row
from moe_studio.project.contents import PROJECT_SUFFIX
from moe_studio.project.file import save_project

#: The delay between an edit and its autosave.
AUTOSAVE_DELAY_MS = 10_000


class AutosaveFile:
    """An autosave file, which stays locked until its window closes or its process terminates."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = QLockFile(str(path.with_suffix(".lock")))
        self._lock.setStaleLockTime(0)

    def try_lock(self) -> bool:
        return self._lock.isLocked() or self._lock.tryLock(0)

    def unlock(self) -> None:
        self._lock.unlock()

    def delete(self) -> None:
        """Delete the file and the temporary files of its interrupted writes."""
        with suppress(OSError):
            for path in (self.path, *self.path.parent.glob(f".{self.path.name}.*.part")):
                path.unlink(missing_ok=True)


class RecoveryBar(QWidget):
    """Autosaves the document, and offers to recover an unlocked autosave in a non-modal bar."""

    def __init__(self, document: ProjectDocument, workspace: Workspace) -> None:
        super().__init__()
        self._document = document
        self._directory = Path(open_preferences().fileName()).with_name("recovery")
        self.autosave_file: AutosaveFile | None = None
        self._recoverable_file: AutosaveFile | None = None
        self.message_label = TextLabel(variant="warning")
        self.recover_button = build_button(
            "Recover", "Open the work that was not saved", self._recover_autosave
        )
        self.discard_button = build_button("Discard", "Delete it for good", self._discard_autosave)
        layout = build_row(self.message_label, self.recover_button, self.discard_button)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.autosave_timer = QTimer(self, singleShot=True, interval=AUTOSAVE_DELAY_MS)
        self._save_worker = Worker(self)
        self.autosave_timer.timeout.connect(self._write_autosave)
        self._save_worker.failed.connect(
            lambda message: workspace.set_error_message(f"Autosave failed. {message}")
        )
        self.hide()

    def start_autosave(self) -> None:
        self.autosave_file = AutosaveFile(self._directory / f"{uuid.uuid4().hex}{PROJECT_SUFFIX}")
        self._document.changed.connect(self._on_document_changed)
        self._prompt_for_recovery()

    def stop_autosave(self) -> None:
        """Delete the autosave and release all locks, once the project is saved or discarded."""
        self.autosave_timer.stop()
        if self.autosave_file:
            self.autosave_file.delete()
            self.autosave_file.unlock()
        if self._recoverable_file:
            self._recoverable_file.unlock()

    def _on_document_changed(self) -> None:
        assert self.autosave_file is not None
        if not self._document.has_unsaved_changes:
            self.autosave_timer.stop()
            self._save_worker.cancel()
            self.autosave_file.delete()
        elif not self.autosave_timer.isActive():
            self.autosave_timer.start()

    def _write_autosave(self) -> None:
        project = self._document.build_autosave_project()
        autosave_file = self.autosave_file
        if self._save_worker.is_busy or project is None or autosave_file is None:
            self.autosave_timer.start()
            return
        with suppress(OSError):  # `save_project` then fails and reports the cause.
            self._directory.mkdir(parents=True, exist_ok=True)
        autosave_file.try_lock()
        self._save_worker.submit(
            lambda: save_project(project, autosave_file.path, is_autosave=True)
        )

    def _prompt_for_recovery(self) -> None:
        """Show the bar if there is an autosave that no running window has locked."""
        self._recoverable_file = None
        for path in self._directory.glob(f"*{PROJECT_SUFFIX}"):
            if self.autosave_file is None or path == self.autosave_file.path:
                continue
            candidate_file = AutosaveFile(path)
            if candidate_file.try_lock():
                self._recoverable_file = candidate_file
                modified_time = datetime.fromtimestamp(path.stat().st_mtime)
                self.message_label.setText(
                    f"MoE Studio did not close properly. Work from {modified_time:%d %B, %H:%M} "
                    "was not saved."
                )
                break
        self.setVisible(self._recoverable_file is not None)

    def _recover_autosave(self) -> None:
        recoverable_file = self._recoverable_file

        def adopt_recovered_file() -> None:
            assert self.autosave_file is not None
            self.autosave_file.delete()
            self.autosave_file.unlock()
            self.autosave_file = recoverable_file
            self._on_document_changed()
            self._prompt_for_recovery()

        if recoverable_file:
            self._document.open(recoverable_file.path, on_recovered=adopt_recovered_file)

    def _discard_autosave(self) -> None:
        if self._recoverable_file:
            self._recoverable_file.delete()
            self._recoverable_file.unlock()
        self._prompt_for_recovery()
