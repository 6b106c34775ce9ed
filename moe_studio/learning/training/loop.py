"""The training loop, which trains the networks of every machine."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import ceil

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task, run_to_completion
from moe_studio.common.threads import get_core_count, run_tasks_on_threads
from moe_studio.learning.training.em import EmOptimiser
from moe_studio.learning.training.job import TrainingJob
from moe_studio.learning.training.objectives import MixtureObjective
from moe_studio.learning.training.optimisers import GradientDescent, Optimiser, Rprop
from moe_studio.learning.training.stack import (
    MIN_ELEMENTS_PER_THREAD,
    PARALLEL_STACK_ELEMENTS,
    STACK_ELEMENTS,
    JobStack,
    StackCache,
    compute_block_layout,
    count_elements_per_row,
)

#: The approximate time in which every stack runs one time slice. Longer slices use the cache
#: better; shorter ones update the live curves more often.
SCHEDULING_ROUND_SECONDS = 0.02
#: A sparse gate's loss is discontinuous where a row changes experts, so large steps undo training.
#: RPROP's maximum step therefore starts at this value and decays to 0, which lets the routing
#: converge.
MAX_SPARSE_GATE_STEP = 0.3


def train_jobs(jobs: Sequence[TrainingJob], core_count: int | None = 1) -> Task[None]:
    """Train `jobs` in round-robin order, a few epochs at a time, and fill their snapshots.

    A `core_count` of `None` allows all cores. The weights do not depend on `core_count`.
    """
    if not jobs:
        return
    epoch_seconds = sum(
        len(job.rows) * group.network_count * group.architecture.seconds_per_row
        for job in jobs
        for group in job.groups
    )
    element_count = sum(count_elements_per_row(job) * len(job.rows) for job in jobs)
    max_threads = element_count // MIN_ELEMENTS_PER_THREAD
    thread_count = min(core_count or get_core_count(), max_threads) if max_threads > 1 else 1
    if jobs[0].training.optimiser == "em":  # EM's per-block calls are too short for threads.
        thread_count = 1
    max_elements = STACK_ELEMENTS
    if thread_count > 1:
        max_elements = min(PARALLEL_STACK_ELEMENTS, element_count // thread_count)
    loops = []
    stack_cache = StackCache()
    for stack_jobs in _group_stackable_jobs(jobs, max_elements):
        loops.append(_TrainingLoop(stack_jobs, stack_cache))
        yield
    epochs_per_slice = max(1, int(SCHEDULING_ROUND_SECONDS / (epoch_seconds + 3e-5 * len(loops))))
    with ThreadPoolExecutor(thread_count) as executor:
        if thread_count > 1:
            # With fewer stacks than threads, each stack distributes its blocks over several.
            for loop in loops:
                loop.stack.enable_threads(executor, thread_count // len(loops))
        yield from run_tasks_on_threads(
            [loop.run(epochs_per_slice) for loop in loops], thread_count
        )


def _group_stackable_jobs(
    jobs: Sequence[TrainingJob], max_elements: int
) -> Iterator[list[TrainingJob]]:
    """Yield lists of compatible jobs, sized so that a pass accesses about `max_elements`."""
    jobs_by_key: dict[tuple[object, ...], list[TrainingJob]] = defaultdict(list)
    for job in jobs:
        snapshot_count = len(job.snapshots.epochs)
        groups, training = job.groups, job.training
        if training.optimiser != "em":  # Only EM needs one weight decay for the whole stack.
            groups = tuple(replace(group, weight_decay=0.0) for group in groups)
            training = replace(training, weight_decay=None)
        key = groups, job.objective, training, snapshot_count, compute_block_layout(job)
        jobs_by_key[key].append(job)
    for compatible_jobs in jobs_by_key.values():
        block_count, block_length = compute_block_layout(compatible_jobs[0])
        elements_per_job = count_elements_per_row(compatible_jobs[0]) * block_length
        if max_elements > STACK_ELEMENTS:
            # With threads, a pass covers all blocks of a job, which gives more, smaller stacks.
            elements_per_job *= block_count
        max_stack_size = max(1, max_elements // elements_per_job)
        stack_count = ceil(len(compatible_jobs) / max_stack_size)
        stack_size = ceil(len(compatible_jobs) / stack_count)
        for start in range(0, len(compatible_jobs), stack_size):
            yield compatible_jobs[start : start + stack_size]


class _TrainingLoop:
    """The optimiser state and the snapshots of one stack of jobs."""

    def __init__(self, jobs: list[TrainingJob], stack_cache: StackCache) -> None:
        stack = JobStack(jobs, stack_cache)
        self.stack = stack
        self._jobs = jobs
        self._training = jobs[0].training
        self._snapshot_epochs = jobs[0].snapshots.epochs.tolist()
        self._epoch = 0
        self._filled_count = 1
        # Each job's snapshots are a view of one array, so that a snapshot takes a single copy.
        job_count, weight_count = stack.weights.shape
        self._snapshots = np.zeros(
            (job_count, len(self._snapshot_epochs), weight_count), stack.weights.dtype
        )
        self._snapshots[:, 0] = stack.weights
        for job, job_snapshots in zip(jobs, self._snapshots, strict=True):
            job.snapshots.weights = job_snapshots
        objective = jobs[0].objective
        self._has_sparse_gate = isinstance(objective, MixtureObjective) and objective.top_k
        self._optimiser: Optimiser | EmOptimiser
        #: Set only for gradient descent, to detect divergence.
        self._initial_loss: Array | None = None
        if self._training.optimiser == "em":
            self._optimiser = EmOptimiser(stack, jobs[0])
        elif self._training.optimiser == "rprop":
            self._optimiser = Rprop(stack.weights)
        else:
            total_weights = [
                len(job.rows) if job.row_weights is None else job.row_weights.sum() for job in jobs
            ]
            learning_rates = self._training.learning_rate / np.array(total_weights, float)
            self._optimiser = GradientDescent(learning_rates)
            self._initial_loss = run_to_completion(stack.compute_loss())

    @property
    def is_finished(self) -> bool:
        return self._epoch == self._training.epochs

    def run(self, epochs_per_slice: int) -> Iterator[bool | None]:
        """Train all epochs, yielding `True` after every `epochs_per_slice` of them."""
        while not self.is_finished:
            yield from self._run_epochs(epochs_per_slice)
            yield True

    def _run_epochs(self, epoch_count: int) -> Task[None]:
        stack = self.stack
        for _ in range(min(epoch_count, self._training.epochs - self._epoch)):
            if isinstance(self._optimiser, EmOptimiser):
                yield from self._optimiser.run_iteration()
            else:
                yield from stack.compute_gradient()
                if self._has_sparse_gate and isinstance(self._optimiser, Rprop):
                    remaining_fraction = 1 - self._epoch / self._training.epochs
                    self._optimiser.set_max_step(MAX_SPARSE_GATE_STEP * remaining_fraction**2)
                self._optimiser.step(stack.weights, stack.gradient)
            self._epoch += 1
            if self._epoch == self._snapshot_epochs[self._filled_count]:
                self._snapshots[:, self._filled_count] = stack.weights
                self._filled_count += 1
        for job in self._jobs:
            job.snapshots.filled_count = self._filled_count
        if self.is_finished and self._initial_loss is not None:
            final_loss = yield from stack.compute_loss()
            stable_mask = final_loss <= self._initial_loss
            for job, is_stable in zip(self._jobs, stable_mask, strict=True):
                job.snapshots.has_diverged = not is_stable
