"""Cancellation, error handling and shutdown of background workers."""

import threading

import numpy as np
import pytest
from PySide6.QtCore import QObject

from moe_studio.data.load import load_dataset
from moe_studio.experiment.summary import summarise_run
from moe_studio.gui.state.worker import Worker, to_task_factory
from tests.gui.user import UserDriver
from tests.helpers import build_experiment, train_and_summarise


def test_new_request_cancels_previous_and_runs_off_gui_thread(qtbot):
    started_event = threading.Event()
    closed_event = threading.Event()
    owner = QObject()

    def run_forever():
        try:
            while True:
                yield started_event.set()
        finally:
            closed_event.set()

    worker = Worker(owner)
    worker.submit(run_forever)
    assert started_event.wait(10)
    with qtbot.waitSignal(worker.succeeded) as signal_blocker:
        worker.submit(to_task_factory(threading.get_ident))
    worker.close()
    assert closed_event.is_set()
    assert signal_blocker.args[0] != threading.get_ident()


def test_task_exception_is_emitted_as_error_message(qtbot):
    owner = QObject()
    worker = Worker(owner)
    with qtbot.captureExceptions() as exceptions, qtbot.waitSignal(worker.failed) as signal_blocker:
        worker.submit(to_task_factory(lambda: 1 / 0))
    worker.close()
    assert "ZeroDivisionError" in signal_blocker.args[0]
    assert [exception_type for exception_type, _, _ in exceptions] == [ZeroDivisionError]
    assert worker.parent() is owner


@pytest.mark.slow
def test_hundred_stops_and_restarts_yield_correct_result(user, qtbot):
    user.select_option(user.explore_page.settings_panel.dataset_combo, "ctg")
    controls = user.window.training_controls
    for iteration, delay_ms in enumerate(np.random.default_rng(0).integers(0, 50, 100)):
        user.type_text("seed", iteration + 1, wait=False)
        qtbot.wait(int(delay_ms))
        user.click(controls.stop_button if iteration % 2 else controls.train_button, wait=False)
    user.click(controls.train_button)
    assert summarise_run(user.frame.scene.run) == train_and_summarise("ctg", seed=100)


def test_closing_during_training_stops_all_workers(new_window, qtbot):
    dataset = load_dataset("ctg")
    for delay_ms in (0, 5, 20, 60, 150):
        user = UserDriver(new_window(), qtbot)
        user.workspace.set_dataset(dataset, build_experiment(repeats=100))
        user.workspace.start_training()
        qtbot.wait(delay_ms)
        assert user.workspace.is_training
        user.window.discard_and_close()
        assert not any(worker.isRunning() for worker in user.window.findChildren(Worker))
