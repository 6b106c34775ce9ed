"""Forward and backward passes for many jobs at once.

For small networks, NumPy's call overhead dominates, so jobs of the same shape share every call.
Arrays have shape (job, network, unit, row), and all are preallocated.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, pairwise, repeat, zip_longest
from math import ceil, prod
from threading import get_ident

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.common.tasks import Task
from moe_studio.common.threads import wait_while_paused
from moe_studio.learning.training.job import Objective, TrainingJob, split_weights_by_group
from moe_studio.learning.training.passes import (
    BufferPool,
    PassBuffers,
    RowBlock,
    allocate_aligned,
    allocate_unit_major,
)
from moe_studio.learning.training.products import has_packing_kernel

#: The array elements that a pass over one job's block may access, to fit a core's cache.
BLOCK_ELEMENTS = 160_000
#: The same limit for all jobs of a stack together.
STACK_ELEMENTS = 280_000
#: Up to a million multiplications, OpenBLAS has kernels that skip packing and are twice as fast.
MAX_UNPACKED_MULTIPLICATIONS = 980_000
#: Replaces `BLOCK_ELEMENTS` for kernels that always pack, which are faster with longer blocks.
PACKED_BLOCK_ELEMENTS = 320_000
#: The target size of a pass with threads. They compete for the GIL between NumPy calls, so fewer,
#: larger calls are faster.
PARALLEL_STACK_ELEMENTS = 2_000_000
#: No thread is started for fewer elements than this.
MIN_ELEMENTS_PER_THREAD = 600_000
#: The number of passes that are submitted to a thread at once. Cancellation waits for them.
PASSES_PER_BATCH = 4

#: Padded inputs and targets, keyed by block layout and rows.
type PaddedRowCache = dict[tuple[object, ...], tuple[Array, Array]]


@dataclass(frozen=True)
class StackCache:
    """Arrays that stacks share: padded inputs and targets, and each thread's buffers."""

    padded_rows: PaddedRowCache = field(default_factory=dict)
    buffers_by_thread: dict[int, BufferPool] = field(default_factory=lambda: defaultdict(dict))


def count_elements_per_row(job: TrainingJob) -> int:
    """Return the number of array elements that a pass of `job` accesses for each row."""
    unit_count = sum(
        group.network_count
        * (2 * group.architecture.hidden_count + group.architecture.output_count)
        for group in job.groups
    )
    return job.rows.input_count + job.rows.output_count + unit_count + 3


def compute_block_layout(job: TrainingJob) -> tuple[int, int]:
    """Return the number of blocks that the rows of `job` are split into, and their padded length.

    Padding changes the order of floating-point sums, and RPROP amplifies such differences. The
    layout therefore depends only on `job`, so that its weights are bit-identical in any stack.
    """
    row_count = len(job.rows)
    elements_per_row = count_elements_per_row(job)
    max_matrix_size = max(
        prod(layer_shape) for group in job.groups for layer_shape in group.architecture.layer_shapes
    )
    if has_packing_kernel():
        max_length = PACKED_BLOCK_ELEMENTS // elements_per_row
    else:
        max_length = min(
            BLOCK_ELEMENTS // elements_per_row, MAX_UNPACKED_MULTIPLICATIONS // max_matrix_size
        )
    block_count = ceil(row_count / max(256, max_length))
    block_length = ceil(row_count / block_count)
    # More padding lets more jobs share a stack, which is faster if rows are cheap.
    alignment = 16 if elements_per_row > 64 else max(32, 2 ** (block_length.bit_length() - 4))
    block_length = ceil(block_length / alignment) * alignment
    return ceil(row_count / block_length), block_length


class JobStack:
    """Jobs with equal architectures, objective and block layout, which are trained together."""

    def __init__(self, jobs: Sequence[TrainingJob], stack_cache: StackCache | None = None) -> None:
        groups = jobs[0].groups
        self._objective = jobs[0].objective
        self.weights = np.stack([job.snapshots.weights[0] for job in jobs])
        self.gradient = np.empty_like(self.weights)
        self._weight_decay = np.zeros_like(self.weights)
        for index, decay in enumerate(split_weights_by_group(groups, self._weight_decay)):
            job_decays = np.array([job.groups[index].weight_decay for job in jobs])
            for matrix in groups[index].architecture.split_weights(decay):
                matrix[..., :-1] = job_decays[:, None, None, None]
        stack_cache = stack_cache or StackCache()
        self._padded_rows = _build_padded_blocks(jobs, stack_cache.padded_rows)
        block_count, block_length = compute_block_layout(jobs[0])
        self._blocks = [self._select_blocks(index) for index in range(block_count)]
        weights = self.weights  # Capturing `self` in the lambda would create a reference cycle.
        self._buffers = PassBuffers(groups, weights, block_length, {})
        # A thread runs one stack at a time, so stacks of the same shape can share its buffers.
        self._get_thread_buffers = cache(
            lambda thread_id, blocks_per_pass: PassBuffers(
                groups,
                weights,
                block_length,
                stack_cache.buffers_by_thread[thread_id],
                blocks_per_pass,
            )
        )
        #: The number of array elements that a pass over one block accesses.
        self._elements_per_block = len(jobs) * block_length * count_elements_per_row(jobs[0])
        self._executor: Executor | None = None
        #: For each thread, its passes in one epoch. A pass may cover several blocks.
        self._blocks_by_thread: list[list[RowBlock]] = []

    def enable_threads(self, executor: Executor, thread_count: int) -> None:
        """Make `compute_gradient` use up to `thread_count` threads, and several blocks per pass.

        One of the threads is the caller's. The others belong to `executor`.
        """
        self._executor = executor
        block_count = len(self._blocks)
        element_count = block_count * self._elements_per_block
        thread_count = max(1, min(thread_count, element_count // MIN_ELEMENTS_PER_THREAD))
        pass_count = thread_count * ceil(element_count / PARALLEL_STACK_ELEMENTS / thread_count)
        boundaries = select_spaced_indices(block_count + 1, pass_count + 1).tolist()
        passes = [self._select_blocks(slice(start, stop)) for start, stop in pairwise(boundaries)]
        self._blocks_by_thread = [passes[index::thread_count] for index in range(thread_count)]

    def _select_blocks(self, block_indices: int | slice) -> RowBlock:
        x, targets, row_weights = self._padded_rows
        return (
            x[block_indices],
            targets[block_indices],
            None if row_weights is None else row_weights[block_indices],
        )

    def forward(self) -> Iterator[tuple[Array, Array, list[Array]]]:
        """Yield each block's inputs, targets and net inputs. The bias input is 0 in the padding."""
        for x, targets, _ in self._blocks:
            for group_pass in self._buffers.passes:
                group_pass.forward(x)
            yield x, targets, self._buffers.z

    def compute_gradient(self, objectives: Sequence[Objective] = ()) -> Task[None]:
        """Fill `gradient` for the current `weights`, yielding between blocks.

        `objectives`, one per block, override the jobs' objective. Block gradients are summed in
        block order, regardless of which thread computed them.
        """
        np.multiply(self.weights, self._weight_decay, out=self.gradient)
        if self._executor and not objectives:
            yield from self._compute_gradient_in_parallel(
                self._executor, next(self._iter_default_objectives())
            )
            return
        block_objectives = objectives or self._iter_default_objectives()
        for block, objective in zip(self._blocks, block_objectives, strict=False):
            self.gradient += self._buffers.compute_gradient(block, objective)
            yield

    def _compute_gradient_in_parallel(self, executor: Executor, objective: Objective) -> Task[None]:
        def compute_batch_gradients(batch: list[RowBlock]) -> list[Array]:
            gradients = []
            for blocks in batch:
                wait_while_paused()
                buffers = self._get_thread_buffers(get_ident(), len(blocks[0]))
                gradients.append(buffers.compute_gradient(blocks, objective).copy())
            return gradients

        for start in range(0, len(self._blocks_by_thread[0]), PASSES_PER_BATCH):
            local_batch, *other_batches = (
                passes[start : start + PASSES_PER_BATCH] for passes in self._blocks_by_thread
            )
            futures = [
                executor.submit(copy_context().run, compute_batch_gradients, batch)
                for batch in other_batches
            ]
            gradients_by_thread = [
                compute_batch_gradients(local_batch),
                *(future.result() for future in futures),
            ]
            for pass_gradients in chain(*zip_longest(*gradients_by_thread, fillvalue=())):
                for block_gradient in pass_gradients:
                    self.gradient += block_gradient
            yield

    def compute_loss(self, objectives: Sequence[Objective] = ()) -> Task[Array]:
        """Return each job's objective value, including weight decay, at the current `weights`."""
        losses = 0.5 * (self._weight_decay * self.weights * self.weights).sum(axis=1, dtype=float)
        blocks = zip(
            self._blocks,
            objectives or self._iter_default_objectives(),
            self.forward(),
            strict=False,
        )
        for (x, targets, row_weights), objective, (*_, z) in blocks:
            # Without row weights, the bias input serves as a mask of the padding.
            weight_source = x if row_weights is None else row_weights
            row_losses = objective.compute_loss(z, targets) * weight_source[:, 0, -1]
            losses += row_losses.sum(axis=1, dtype=float)
            yield
        return np.asarray(losses)

    def _iter_default_objectives(self) -> Iterator[Objective]:
        return repeat(self._objective.with_batch_statistics(self._iter_net_inputs))

    def _iter_net_inputs(self, group_index: int) -> Iterator[tuple[Array, Array]]:
        """Yield the net inputs of one network group, and the row weights, for each block."""
        for x, _, row_weights in self._blocks:
            self._buffers.passes[group_index].forward(x)
            yield (
                self._buffers.z[group_index],
                (x if row_weights is None else row_weights)[:, :, -1],
            )


def _build_padded_blocks(jobs: Sequence[TrainingJob], row_cache: PaddedRowCache) -> RowBlock:
    """Return the inputs (with a bias row of ones), targets and row weights of all blocks.

    The bias input is 0 in the padding. Every layer's input is then 0, and so is the gradient.
    """
    block_count, block_length = compute_block_layout(jobs[0])
    dtype = jobs[0].snapshots.weights.dtype

    def pad_arrays(arrays: list[Array], has_bias: bool = False) -> Array:
        unit_count = len(arrays[0])
        allocate = allocate_aligned if has_bias else allocate_unit_major
        blocks = allocate((block_count, len(arrays), 1, unit_count + has_bias, block_length), dtype)
        for index, block in enumerate(blocks):
            for destination, array in zip(block[:, 0], arrays, strict=True):
                source = array[:, index * block_length : (index + 1) * block_length]
                destination[:unit_count, : source.shape[1]] = source
                destination[unit_count:, : source.shape[1]] = 1
        return blocks

    # Jobs with the same rows share one copy of them, within this stack and across stacks.
    row_sets = [job.rows for job in jobs]
    if all(rows is row_sets[0] for rows in row_sets):
        del row_sets[1:]
    key = block_count, block_length, *row_sets
    if key not in row_cache:
        row_cache[key] = (
            pad_arrays([rows.x for rows in row_sets], has_bias=True),
            pad_arrays([rows.targets for rows in row_sets]),
        )
    x, targets = row_cache[key]
    if all(job.row_weights is None for job in jobs):
        return x, targets, None
    row_weights = [
        np.ones(len(job.rows)) if job.row_weights is None else job.row_weights for job in jobs
    ]
    return x, targets, pad_arrays([weights[None] for weights in row_weights])
