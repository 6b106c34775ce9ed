"""Parallel execution gives the same results as serial execution, and can be cancelled."""

import multiprocessing
import os
import threading
import time
from functools import partial
from itertools import count

import numpy as np
import pytest

from moe_studio.common.tasks import run_to_completion
from moe_studio.common.threads import DeferredCall, execute_calls, run_tasks_on_threads
from moe_studio.data.load import load_source
from moe_studio.data.source import DataSource
from moe_studio.experiment.runner import run_experiment
from moe_studio.learning.clustering.cmeans import PARTITION_CACHE
from moe_studio.learning.training import loop, stack
from moe_studio.machines import MACHINES
from moe_studio.machines.framework import driver
from moe_studio.studies import process_pool
from moe_studio.studies.base import StudyInputs
from moe_studio.studies.bias import BiasSettings, BiasStudy
from moe_studio.studies.comparison import Comparison, ComparisonSettings
from moe_studio.studies.process_pool import Chunk, ProcessPool
from tests.helpers import build_experiment, make_generated_dataset


@pytest.fixture
def submitted_tasks(monkeypatch):
    """The tasks that were sent to worker processes.

    The pool waits for its processes to start, since a small study would finish before they do.
    """
    tasks = []
    original_enter = ProcessPool.__enter__
    original_submit = process_pool.ProcessPoolExecutor.submit

    def enter_and_wait(pool):
        process_pool.wait(original_enter(pool)._chunk_index_by_future)
        return pool

    def record_and_submit(executor, function, *args):
        tasks.extend(args)
        return original_submit(executor, function, *args)

    monkeypatch.setattr(ProcessPool, "__enter__", enter_and_wait)
    monkeypatch.setattr(process_pool.ProcessPoolExecutor, "submit", record_and_submit)
    return tasks


@pytest.mark.slow
def test_comparison_results_do_not_depend_on_core_count(submitted_tasks):
    experiment = build_experiment(repeats=3, epochs=20)
    study = Comparison.from_settings(
        ComparisonSettings(repeats=experiment.evaluation.repeats),
        StudyInputs(run_to_completion(load_source(DataSource("circles"))), experiment),
    )
    serial = run_to_completion(study.run(core_count=1))
    parallel = run_to_completion(study.run(core_count=2))
    assert submitted_tasks
    serial_summaries = [outcome.summary for outcome in serial.outcomes]
    assert serial_summaries == [outcome.summary for outcome in parallel.outcomes]
    assert [trial.label for trial in serial.trials] == [trial.label for trial in parallel.trials]
    assert all(len(outcome.summary.folds) == 6 for outcome in parallel.outcomes)
    assert not multiprocessing.active_children()


def test_bias_study_results_do_not_depend_on_core_count(submitted_tasks):
    study = BiasStudy(BiasSettings(sets=25, epochs=20))
    serial = run_to_completion(study.run(core_count=1))
    parallel = run_to_completion(study.run(core_count=2))
    assert submitted_tasks
    np.testing.assert_array_equal(serial.curves_by_size, parallel.curves_by_size)
    np.testing.assert_array_equal(serial.member_curves_by_epoch, parallel.member_curves_by_epoch)
    np.testing.assert_array_equal(
        serial.committee_curves_by_epoch, parallel.committee_curves_by_epoch
    )
    np.testing.assert_array_equal(serial.grid_predictions, parallel.grid_predictions)


def crash_in_worker_process(parent_pid, result):
    if os.getpid() != parent_pid:
        os._exit(1)
    yield 0.5
    return result


def loop_forever():
    while True:
        time.sleep(0.001)
        yield 0.0


def test_chunk_of_killed_process_runs_in_parent(submitted_tasks):
    chunks = [Chunk(partial(crash_in_worker_process, os.getpid(), index), 1) for index in range(4)]
    with ProcessPool(core_count=2, estimated_seconds=4) as pool:
        results = [result for _, new_results in pool.run_chunks(chunks) for result in new_results]
    assert results == [0, 1, 2, 3]
    assert submitted_tasks


def test_exiting_pool_stops_its_processes(submitted_tasks):
    with ProcessPool(core_count=2, estimated_seconds=4) as pool:
        next(pool.run_chunks([Chunk(loop_forever, 1)] * 2))
        assert submitted_tasks
        assert multiprocessing.active_children()
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    "settings",
    [
        *({"machine": kind, "members": 3} for kind in MACHINES),
        {"machine": "mixture", "protocol": "holdout", "top_k": 2, "balance": 1},
        {"machine": "average", "members": 3, "bootstrap": True, "member": "mixed"},
    ],
    ids=str,
)
def test_run_predictions_do_not_depend_on_core_count(settings, monkeypatch):
    """The size thresholds for threading are lowered, so that a small data set uses threads."""
    for module in (stack, loop):
        monkeypatch.setattr(module, "MIN_ELEMENTS_PER_THREAD", 2000)
        monkeypatch.setattr(module, "PARALLEL_STACK_ELEMENTS", 40_000)
    monkeypatch.setattr(stack, "BLOCK_ELEMENTS", 1)
    monkeypatch.setattr(stack, "PACKED_BLOCK_ELEMENTS", 1)
    monkeypatch.setattr(driver, "MIN_PARALLEL_ELEMENTS", 0)
    dataset = make_generated_dataset("moons", size=2600)
    experiment = build_experiment(epochs=6, **settings)
    results = []
    for core_count in (1, 2, 5):
        PARTITION_CACHE.clear()
        run = run_to_completion(run_experiment(dataset, experiment, core_count=core_count))
        fold = run.folds[0]
        _, holdout_rows = fold.prepare_rows()
        predictions = fold.model.build_committee(fold.model.step_count - 1)(holdout_rows.x)
        results.append((run.error, predictions.tobytes()))
    assert results[0] == results[1] == results[2]


def test_cancelling_threaded_tasks_stops_their_threads():
    step_counter = count()
    initial_thread_count = threading.active_count()
    task = run_tasks_on_threads([(next(step_counter) > 0 for _ in count()) for _ in range(3)], 2)
    while next(step_counter) < 100:
        next(task)
    task.close()
    assert threading.active_count() <= initial_thread_count


def test_exception_in_threaded_task_propagates():
    with pytest.raises(ZeroDivisionError):
        run_to_completion(
            run_tasks_on_threads([(1 / 0 for _ in count()), (None for _ in count())], 2)
        )


def test_threaded_calls_yield_after_each_call():
    calls = [DeferredCall(int, estimated_seconds=0.005) for _ in range(50)]
    assert len(list(execute_calls(calls, 2))) >= len(calls)
