"""Full-batch optimisers for the weights of a stack, which have shape (job, weight)."""

from typing import Protocol

import numpy as np

from moe_studio.common.arrays import Array


class Optimiser(Protocol):
    """An update rule that uses only the gradient."""

    def step(self, weights: Array, gradient: Array) -> None:
        """Update `weights` in place. `gradient` may be overwritten."""


class Rprop:
    """iRPROP− (Igel and Hüsken, 2000), a form of Riedmiller and Braun's RPROP."""

    INITIAL_STEP = 0.07
    MIN_STEP = 1e-6
    MAX_STEP = 50.0
    INCREASE_FACTOR = 1.2
    DECREASE_FACTOR = 0.5

    def __init__(self, weights: Array) -> None:
        self._step_sizes = np.full_like(weights, self.INITIAL_STEP)
        self._previous_signs = np.zeros_like(weights)
        self._step_factors = np.empty_like(weights)
        self._current_signs = np.empty_like(weights)
        # NumPy's `minimum` and `maximum` are several times faster with arrays than with scalars.
        limits = 1, self.DECREASE_FACTOR, self.INCREASE_FACTOR, self.MIN_STEP, self.MAX_STEP
        self._limit_arrays = [np.full_like(weights, limit) for limit in limits]

    def step(self, weights: Array, gradient: Array) -> None:
        step_sizes = self._step_sizes
        signs = self._previous_signs
        factors = self._step_factors
        ones, decrease, increase, min_steps, max_steps = self._limit_arrays
        # `np.sign` is six times slower in place than with a separate output array.
        current_signs = np.sign(gradient, out=self._current_signs)
        np.multiply(current_signs, signs, out=factors)
        factors += ones  # 0 where the sign changed, 2 where it is unchanged, 1 where one is zero.
        np.minimum(factors, ones, out=signs)  # After a sign change, a weight skips one update.
        signs *= current_signs
        step_sizes *= np.minimum(np.maximum(factors, decrease, out=factors), increase, out=factors)
        np.minimum(np.maximum(step_sizes, min_steps, out=step_sizes), max_steps, out=step_sizes)
        weights -= np.multiply(signs, step_sizes, out=factors)

    def set_max_step(self, max_step: float) -> None:
        self._limit_arrays[-1].fill(max_step)

    def shrink_steps(self, job_mask: Array) -> None:
        """Reduce the step sizes of the jobs in `job_mask`, whose last steps were reverted."""
        self._step_sizes[job_mask] *= self.DECREASE_FACTOR**3
        self._previous_signs[job_mask] = 0


class GradientDescent:
    """Δw = −η ∂E/∂w, with one learning rate η per job. A job that diverges is frozen."""

    MAX_UPDATE = 1e4

    def __init__(self, learning_rates: Array) -> None:
        self._learning_rates = learning_rates[:, None]
        self._stable_mask = np.ones((len(learning_rates), 1), bool)

    def step(self, weights: Array, gradient: Array) -> None:
        gradient *= self._learning_rates
        self._stable_mask &= (np.abs(gradient) < self.MAX_UPDATE).all(axis=1, keepdims=True)
        np.subtract(weights, gradient, out=weights, where=self._stable_mask)
