"""The EM optimiser for softmax mixtures (Jordan and Jacobs, 1994)."""

from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task
from moe_studio.learning.training.job import TrainingJob, split_weights_by_group
from moe_studio.learning.training.objectives import (
    VARIANCE_FLOOR,
    LikelihoodObjective,
    compute_variances,
)
from moe_studio.learning.training.optimisers import Rprop
from moe_studio.learning.training.stack import JobStack

#: The number of RPROP steps per M step, for parameters without a closed-form solution.
M_STEP_ITERATIONS = 4


class EmOptimiser:
    """Generalised EM. An iteration never increases the objective, including weight decay."""

    def __init__(self, stack: JobStack, job: TrainingJob) -> None:
        assert isinstance(job.objective, LikelihoodObjective)
        self._stack = stack
        self._objective = job.objective
        self._groups = job.groups
        self._rprop = Rprop(stack.weights)
        #: Linear regression experts are fitted exactly, by weighted least squares.
        self._has_closed_form = (
            job.objective.output_name == "linear" and not job.groups[0].architecture.hidden_count
        )

    def run_iteration(self) -> Task[None]:
        """Run one E step and one M step. Revert the RPROP steps of jobs whose loss increased."""
        stack = self._stack
        block_objectives = []
        moments: Array | float = 0.0
        for x, targets, z in stack.forward():
            responsibilities = self._objective.compute_responsibilities(z, targets)
            block_objectives.append(
                replace(self._objective, fixed_responsibilities=responsibilities)
            )
            if self._has_closed_form:
                augmented = np.concatenate([x, targets], axis=-2, dtype=float)
                moments += (augmented * responsibilities[..., None, :]) @ augmented.mT
            yield
        if isinstance(moments, np.ndarray):
            self._fit_linear_experts(moments)
        previous_weights = stack.weights.copy()
        previous_losses = yield from stack.compute_loss(block_objectives)
        for _ in range(M_STEP_ITERATIONS):
            yield from stack.compute_gradient(block_objectives)
            if self._has_closed_form:
                expert_gradient, _, variance_gradient = split_weights_by_group(
                    self._groups, stack.gradient
                )
                expert_gradient[...] = variance_gradient[...] = 0
            self._rprop.step(stack.weights, stack.gradient)
        losses = yield from stack.compute_loss(block_objectives)
        revert_mask = ~(losses <= previous_losses)  # Includes NaN losses.
        stack.weights[revert_mask] = previous_weights[revert_mask]
        self._rprop.shrink_steps(revert_mask)

    def _fit_linear_experts(self, moments: Array) -> None:
        """Update the coefficients and the log variances of linear experts in closed form.

        `moments` is Σ h v vᵀ for each job and expert, where h is a row's responsibility and v is
        the vector (inputs, 1, target).
        """
        coefficients, _, log_variances = split_weights_by_group(self._groups, self._stack.weights)
        gram = moments[..., :-1, :-1]
        cross_moments = moments[..., :-1, -1:]
        soft_counts = moments[..., -2, -2]
        decay = np.append(np.full(coefficients.shape[-1] - 1, self._groups[0].weight_decay), 0)
        # A small proximal term keeps undetermined coefficients at their current values.
        damping = 1e-9 * (1 + soft_counts[..., None, None])
        variances = compute_variances(log_variances.astype(float))
        ridge = variances[..., None] * np.diag(decay) + damping * np.eye(len(decay))
        right_side = cross_moments + damping * coefficients[..., None]
        coefficients[...] = np.linalg.solve(gram + ridge, right_side)[..., 0]
        # A row's residual is the dot product of v with (coefficients, −1).
        minus_one = -np.ones_like(log_variances)
        residual_weights = np.concatenate([coefficients, minus_one], axis=-1, dtype=float)[
            ..., None
        ]
        squared_errors = (residual_weights.mT @ moments @ residual_weights)[..., 0, 0]
        mean_squared_errors = squared_errors / soft_counts.clip(1e-12)
        estimates = np.log((mean_squared_errors - VARIANCE_FLOOR).clip(1e-9))
        log_variances[..., 0] = np.where(soft_counts > 1e-6, estimates, log_variances[..., 0])
