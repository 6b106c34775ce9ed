"""A monkey test of the main window.

pytest-qt fails it on any exception or Qt warning, and `UserDriver.wait_until_idle` on a hang.
For a long run: STRESS_ACTIONS=5000 STRESS_SEED=1 pytest -rP tests/gui/test_stress.py
"""

import multiprocessing
import os
from collections import Counter

import psutil
import pytest

from moe_studio.gui.state.study_runner import StudyRunner
from moe_studio.gui.state.worker import Worker
from tests.gui.random_user import RandomUser


@pytest.mark.slow
def test_random_actions_preserve_invariants_and_leak_no_workers(user, tmp_path):
    output_directory = tmp_path / "files"
    output_directory.mkdir()
    random_user = RandomUser(user, int(os.environ.get("STRESS_SEED", "0")), output_directory)
    for _ in range(int(os.environ.get("STRESS_ACTIONS", "200"))):
        random_user.perform_random_action()
    random_user.stop_and_check()
    user.window.navigator.show_page(user.explore_page)
    random_user.stop_and_check()
    workers = user.window.findChildren(Worker)
    thread_count = psutil.Process().num_threads()
    print(dict(random_user.event_counts), len(workers), "workers,", thread_count, "threads")
    # There is one worker per kind of task, not one per request, and views are reused.
    worker_counts = Counter(type(worker.parent()) for worker in workers)
    # Each study page has one runner for the user's state and one for the lesson's.
    assert worker_counts.pop(StudyRunner) == 2 * len(user.window.study_pages)
    assert max(worker_counts.values()) <= 6
    user.window.discard_and_close()
    assert not any(worker.isRunning() for worker in workers)
    assert not multiprocessing.active_children()
