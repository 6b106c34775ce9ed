"""Typed text, queued saves, saved runs and studies survive other actions in the window."""

import re
import threading

import pytest
from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QFileDialog, QLineEdit, QMessageBox

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.experiment import history
from moe_studio.export.printing import renderer
from moe_studio.gui.export import exporter, report_page
from moe_studio.gui.export.dialog import ExportDialog
from moe_studio.gui.export.export_all_dialog import ExportAllDialog
from moe_studio.gui.project import document
from moe_studio.gui.state.worker import Worker, to_task_factory
from moe_studio.project.file import open_project
from moe_studio.studies import trial_runner
from moe_studio.studies.sweep import Sweep
from tests.helpers import FIXTURES_DIRECTORY


@pytest.fixture
def block_task(monkeypatch):
    """A function that blocks a generator function, cancellably, until the returned event is set."""
    event = threading.Event()

    def block_function(owner, name):
        original_function = getattr(owner, name)

        def run_blocked(*args, **kwargs):
            while not event.wait(0.005):
                yield
            yield  # A task that was cancelled while it waited ends here.
            return (yield from original_function(*args, **kwargs))

        monkeypatch.setattr(owner, name, run_blocked)
        return event

    yield block_function
    event.set()


@pytest.fixture
def report(user):
    user.add_to_report(user.explore_page.map_panel)
    user.add_to_report(user.explore_page.curves_panel)
    user.open_page("Report")
    return user.window.report_page


def get_captions(user):
    return [item.text for item in user.workspace.state.report.items]


def get_prompt_text(user):
    message_boxes = user.window.findChildren(QMessageBox)
    return next(
        (message_box.text() for message_box in message_boxes if message_box.isVisible()), ""
    )


def start_sweep(user, values, wait=True):
    page = user.window.study_pages["sweep"]
    user.open_page("Sweep")
    user.type_text(page.repeats_spinbox, 1)
    user.type_text(page.value_edits[0], values)
    user.click(page.start_button, wait=wait)
    return page


def start_renaming_newest_run(user, history_panel):
    run_list = history_panel.run_list
    user.click(run_list.viewport(), run_list.visualItemRect(run_list.topLevelItem(0)).center())
    user.click(history_panel.rename_button)


def test_typing_is_an_undo_step(user, report):
    user.click(report.remove_button)
    user.qtbot.keyClicks(report.text_edit, "caption")
    user.qtbot.keyClicks(report.title_edit, "title")
    states = []
    for action in ["Undo"] * 3 + ["Redo"] * 3:
        user.trigger_menu_action(action)
        states.append((report.title_edit.text(), *get_captions(user)))
    assert states[:3] == [("", "caption"), ("", ""), ("", "", "")]
    assert states[3:] == [("", ""), ("", "caption"), ("title", "caption")]


def test_redo_after_typing_keeps_text(user, report):
    user.click(report.remove_button)
    user.trigger_menu_action("Undo")
    user.qtbot.keyClicks(report.text_edit, "caption")
    user.trigger_menu_action("Redo")
    assert get_captions(user) == ["caption", ""]


def test_overwritten_caption_is_restored_by_undo(user, report):
    user.qtbot.keyClicks(report.text_edit, "caption")
    report.text_edit.selectAll()
    user.qtbot.keyClicks(report.text_edit, "x")
    user.trigger_menu_action("Undo")
    assert report.text_edit.toPlainText() == "caption"


def test_queued_report_saves_all_complete(user, block_task, tmp_path):
    report = user.window.report_page
    user.trigger_menu_action("Report")
    user.click(report.add_text_button)
    release_event = block_task(report_page, "build_report_document")
    for button, name in ((report.save_html_button, "r.html"), (report.save_pdf_button, "r.pdf")):
        user.click(button, wait=False)
        user.enter_file_path(tmp_path / name, wait=False)
    release_event.set()
    user.wait_until_idle()
    assert sorted(path.name for path in tmp_path.glob("r.*")) == ["r.html", "r.pdf"]


def test_queued_project_saves_all_complete(user, block_task, tmp_path):
    release_event = block_task(document, "save_project")
    for name in ("a.moe", "b.moe"):
        user.trigger_menu_action("Save project as…", wait=False)
        user.enter_file_path(tmp_path / name, wait=False)
    release_event.set()
    user.wait_until_idle()
    assert sorted(path.name for path in tmp_path.glob("*.moe")) == ["a.moe", "b.moe"]
    assert user.window.document.path == tmp_path / "b.moe"


@pytest.mark.slow
def test_queued_exports_use_separate_directories(user, monkeypatch, tmp_path):
    release_event = threading.Event()
    monkeypatch.setattr(renderer, "render_figure", lambda *_: bytes(release_event.wait(30)))
    for _ in range(2):
        user.trigger_menu_action("Export all…", wait=False)
        dialog = user.find_visible_child(ExportAllDialog)
        user.click(dialog.accept_button, wait=False)
        user.enter_file_path(tmp_path, wait=False)
    release_event.set()
    user.wait_until_idle()
    directory_names = sorted(path.parent.name for path in tmp_path.glob("*/report.html"))
    assert directory_names == ["report", "report-2"]


def test_failed_write_is_reported_after_later_writes(qtbot):
    def raise_input_error():
        raise InputError("disk full")

    owner = QObject()
    worker = Worker(owner, writes_files=True)
    events = []
    worker.succeeded.connect(events.append)
    worker.failed.connect(events.append)
    worker.submit(to_task_factory(raise_input_error))
    worker.submit(to_task_factory(lambda: "saved"))
    qtbot.waitUntil(lambda: not worker.is_busy)
    worker.close()
    assert worker.parent() is owner
    assert events == ["saved", "disk full"]


def test_export_failure_during_close_keeps_window_open_with_message(user, monkeypatch, tmp_path):
    def fail_export(*_):
        yield
        raise InputError("The disk is full.")

    def close_before_result_is_delivered():
        assert user.window.is_busy
        user.window.close()

    monkeypatch.setattr(exporter, "export_all", fail_export)
    user.export_all("svg")
    user.find_visible_child(QFileDialog).accepted.connect(close_before_result_is_delivered)
    user.enter_file_path(tmp_path)
    assert user.window.error_banner.isVisible()
    assert user.window.error_banner.message_label.text() == "The disk is full."
    user.window.close()
    assert not user.window.isVisible()


def test_save_failure_during_close_keeps_export_dialog_open_with_message(user, tmp_path):
    user.select_tab(user.explore_page.curves_panel, "Confusion")
    user.click(user.explore_page.curves_panel.export_button)
    dialog = user.find_visible_child(ExportDialog)
    user.click(dialog.save_button)
    user.find_visible_child(QFileDialog).accepted.connect(dialog.reject)
    user.enter_file_path(tmp_path / "missing" / "table.csv", wait=False)
    assert dialog.isVisible()
    assert "Cannot write" in dialog.message_label.text()
    dialog.reject()
    assert not dialog.isVisible()


def test_text_typed_while_project_opens_prompts_to_save(user, block_task):
    report = user.window.report_page
    user.trigger_menu_action("Report")
    release_event = block_task(document, "open_project")
    user.trigger_menu_action("Open…")
    user.enter_file_path(FIXTURES_DIRECTORY / "projects" / "format-2" / "view.moe", wait=False)
    user.click(report.add_text_button, wait=False)
    user.qtbot.keyClicks(report.text_edit, "mine")
    release_event.set()
    user.wait_until_idle()
    assert get_captions(user) == ["mine"]
    user.click_dialog_button("Discard")
    assert user.window.document.path.name == "view.moe"


def test_runs_saved_in_window_are_not_evicted(user, monkeypatch, tmp_path):
    monkeypatch.setattr(history, "MAX_UNPINNED_RUNS", 1)
    user.trigger_menu_action("Save project")
    user.enter_file_path(tmp_path / "p.moe")
    for epochs in (1, 2):
        user.type_text("epochs", epochs)
    assert [entry.title for entry in user.workspace.history] == ["Run 1", "Run 3"]
    user.trigger_menu_action("Save project")
    assert len(run_to_completion(open_project(tmp_path / "p.moe")).history) == 2
    assert not user.window.isWindowModified()


def test_run_name_being_typed_survives_finished_training(user):
    panel = user.window.study_pages["compare"].history_panel
    user.open_page("Compare")
    start_renaming_newest_run(user, panel)
    editor = panel.run_list.findChild(QLineEdit)
    user.qtbot.keyClicks(editor, "mine")
    user.workspace.update_settings(epochs=1)
    user.wait_until_idle()
    user.qtbot.keyClick(editor, Qt.Key.Key_Return)
    user.qtbot.waitUntil(lambda: user.workspace.history[0].is_pinned)
    assert [entry.title for entry in user.workspace.history] == ["mine", "Run 2"]
    user.qtbot.waitUntil(lambda: panel.run_list.topLevelItemCount() == 2)


def test_sweep_without_runnable_points_is_refused(user):
    page = start_sweep(user, "1")
    finished_study = page.study
    user.open_page("Explore")
    user.select_option("protocol", "all")
    user.open_page("Sweep")
    user.click(page.start_button)
    assert user.window.document.build_project().studies["sweep"] is finished_study
    assert "hold no rows out" in page.estimate_label.text()


def test_sweep_whose_points_all_fail_keeps_finished_sweep(user, monkeypatch):
    def raise_input_error(*_, **kwargs):
        raise InputError("Too few rows.")

    page = start_sweep(user, "1")
    finished_study = page.study
    monkeypatch.setattr(trial_runner, "run_experiment", raise_input_error)
    start_sweep(user, "2")
    assert page.study is user.window.document.build_project().studies["sweep"] is finished_study
    assert "Too few rows." in user.window.error_banner.message_label.text()


@pytest.fixture
def pause_sweep(monkeypatch):
    """A function that pauses sweeps at `result_count` results until the returned event is set."""
    original_function = Sweep.run

    def pause_at_result_count(result_count):
        event = threading.Event()

        def run_paused(self, cores):
            for study in original_function(self, 1):
                while study.finished_count >= result_count and not event.wait(0.005):
                    yield type(study)(study.trials, study.outcomes[:result_count])
                yield study
            return study

        monkeypatch.setattr(Sweep, "run", run_paused)
        return event

    return pause_at_result_count


def start_paused_sweep(user, pause_sweep, result_count):
    release_event = pause_sweep(result_count)
    page = start_sweep(user, "1, 2, 3", wait=False)
    user.qtbot.waitUntil(lambda: page.study.finished_count == result_count, timeout=30_000)
    return page, release_event


def test_viewing_stopped_results_keeps_finished_sweep(user, pause_sweep):
    finished_study = start_sweep(user, "1").study
    page, _ = start_paused_sweep(user, pause_sweep, 1)
    user.click(page.stop_button)
    user.click(page.toggle_results_button)
    assert not page.study.is_complete
    assert user.window.document.build_project().studies["sweep"] is finished_study


def test_stopped_sweep_is_not_replaced_by_fewer_results(user, pause_sweep):
    for result_count in (2, 1):
        page, _ = start_paused_sweep(user, pause_sweep, result_count)
        user.click(page.stop_button)
    assert user.window.document.build_project().studies["sweep"].finished_count == 2


@pytest.mark.parametrize("action", ["Quit", "Open…"])
def test_discarding_running_study_prompts(user, pause_sweep, action, tmp_path):
    page, _ = start_paused_sweep(user, pause_sweep, 1)
    user.trigger_menu_action(action, wait=False)
    if action == "Open…":
        user.enter_file_path(FIXTURES_DIRECTORY / "projects" / "format-2" / "view.moe", wait=False)
    assert get_prompt_text(user) == "A study is still running: Sweep."
    assert page.stop_button.isEnabled()
    user.click_dialog_button("Stop it")
    user.click_dialog_button("Save")
    user.enter_file_path(tmp_path / "p.moe")
    assert run_to_completion(open_project(tmp_path / "p.moe")).studies["sweep"].finished_count == 1
    assert user.window.isVisible() == (action != "Quit")


def test_study_continues_during_lesson(user, pause_sweep):
    page, release_event = start_paused_sweep(user, pause_sweep, 1)
    user.trigger_menu_action("Explore", wait=False)
    user.window.lessons_page.start_first_lesson()
    user.qtbot.waitUntil(lambda: user.workspace.is_in_lesson, timeout=30_000)
    assert page.study is None
    release_event.set()
    user.wait_until_idle()
    assert not user.workspace.state.studies
    user.click(user.window.lesson_panel.close_button)
    assert page.study.is_complete


def test_report_uses_current_history_names(user, tmp_path):
    """The two runs have equal settings and input counts, on different inputs."""
    report = user.window.report_page
    rows = (f"{row % 7}.5,{row % 5}.5,{row % 11}.5,{'ab'[row % 3 == 0]}\n" for row in range(60))
    (tmp_path / "d.csv").write_text("u,v,w,class\n" + "".join(rows))
    user.drop_file(tmp_path / "d.csv")
    for roles in ({"u": "ignore"}, {"u": "number", "v": "ignore"}):
        user.workspace.data_loader.assign_roles(roles)
        user.wait_until_idle()
        user.open_page("Explore")
        user.select_tab(user.explore_page.curves_panel, "Confusion")
        user.add_to_report(user.explore_page.curves_panel)
    first_title = user.workspace.history[-2].title
    panel = user.window.study_pages["compare"].history_panel
    user.open_page("Compare")
    start_renaming_newest_run(user, panel)
    user.type_text(panel.run_list.findChild(QLineEdit), "Without v")
    user.qtbot.waitUntil(lambda: user.workspace.history[-1].is_pinned)
    user.open_page("Report")
    user.click(report.save_html_button)
    user.enter_file_path(tmp_path / "r.html")
    markup = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert re.findall(r"\(([^();]*)[^()]*\)</figcaption>", markup) == [first_title, "Without v"]
    assert re.findall(r"Inputs: (.*?)\.", markup) == ["v and w", "u and w"]
    assert "Without v" in report.item_list.item(1).text()
