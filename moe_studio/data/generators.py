"""Synthetic problems with a known distribution, from which any number of rows can be sampled."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, ClassVar

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.data.dataset import Column, Dataset, Distribution
from moe_studio.settings import SettingMetadata, settings

#: The number of rows whose distances to all mixture centres are computed at once.
BLOCK_ROWS = 2000


@settings
class SamplingSettings:
    """The settings of generated data."""

    size: Annotated[
        int, SettingMetadata("Rows", "How many rows to draw.", 10, 2_000_000, step=100)
    ] = 600
    noise: Annotated[
        float | None,
        SettingMetadata(
            "Noise",
            "The standard deviation of the Gaussian noise. Auto is the problem's default.",
            0,
            10,
            step=0.05,
        ),
    ] = None
    label_noise: Annotated[
        float,
        SettingMetadata(
            "Label noise",
            "The probability that a row, training or holdout, is given the other class.",
            0,
            0.45,
            step=0.05,
            is_classification_only=True,
        ),
    ] = 0.0
    data_seed: Annotated[
        int,
        SettingMetadata(
            "Data seed", "Another seed draws other rows.", 0, 2**31 - 1, is_advanced=True
        ),
    ] = 0


@dataclass(frozen=True)
class SyntheticDistribution(ABC):
    """The base class of the generators. It implements the `Distribution` protocol."""

    title: str
    noise: float

    classes: ClassVar[tuple[str, ...]] = ("A", "B")

    @abstractmethod
    def sample(self, row_count: int, rng: np.random.Generator) -> tuple[Array, Array]: ...

    @abstractmethod
    def compute_conditional_mean(self, x: Array) -> Array: ...

    @abstractmethod
    def compute_bayes_error(self) -> float: ...


@dataclass(frozen=True)
class NoisyCurveClasses(SyntheticDistribution):
    """Two classes in the plane, each a curve or a few points plus Gaussian noise."""

    #: Maps class codes and curve parameters from 0 to 1 to the two coordinates of each point.
    curve: Callable[[Array, Array], tuple[Array, Array]]
    #: The factor by which `noise` is multiplied for each class.
    noise_scales: tuple[float, float] = (1, 1)

    def sample(self, row_count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        y = rng.integers(2, size=row_count)
        offsets = (
            rng.standard_normal((row_count, 2))
            * self.noise
            * np.take(self.noise_scales, y)[:, None]
        )
        return np.column_stack(self.curve(y, rng.random(row_count))) + offsets, y

    def compute_conditional_mean(self, x: Array) -> Array:
        from scipy.special import expit

        components = self._build_components(120)
        log_odds = np.empty(len(x))
        for start in range(0, len(x), BLOCK_ROWS):
            rows = x[start : start + BLOCK_ROWS]
            first_log_density, second_log_density = (
                _compute_log_density(rows, centres, sigma) for centres, sigma in components
            )
            log_odds[start : start + BLOCK_ROWS] = second_log_density - first_log_density
        return np.asarray(expit(log_odds))

    def compute_bayes_error(self) -> float:
        """Return ½ ∫ min(p_A, p_B), integrated numerically on a grid."""
        if not self.noise:
            return 0.0
        components = self._build_components(600)
        half_width = max(np.abs(centres).max() + 6 * sigma for centres, sigma in components)
        grid, step = np.linspace(-half_width, half_width, 700, retstep=True)
        densities = []
        for centres, sigma in components:
            x_kernels, y_kernels = _compute_gaussian_kernel(
                np.square((centres.T[:, :, None] - grid) / sigma)
            )
            densities.append(x_kernels.T @ y_kernels / (2 * np.pi * sigma**2 * len(centres)))
        return float(0.5 * np.minimum(*densities).sum() * step**2)

    def _build_components(self, point_count: int) -> list[tuple[Array, float]]:
        """Return each class's Gaussian mixture: centres shaped (point, 2), and their sigma."""
        curve_parameters = (np.arange(point_count) + 0.5) / point_count
        return [
            (
                np.unique(
                    np.column_stack(self.curve(np.full(point_count, code), curve_parameters)),
                    axis=0,
                ),
                max(self.noise, 0.01) * noise_scale,
            )
            for code, noise_scale in enumerate(self.noise_scales)
        ]


def _compute_gaussian_kernel(squared_distances: Array) -> Array:
    """Return exp(−½ `squared_distances`), clipped to avoid slow subnormal numbers."""
    return np.asarray(np.exp(-0.5 * np.minimum(squared_distances, 600)))


def _compute_log_density(x: Array, centres: Array, sigma: float) -> Array:
    """Return the log density at `x`, up to a constant, of equal Gaussians at `centres`."""
    from scipy.spatial.distance import cdist

    squared_distances = cdist(centres / sigma, x / sigma, "sqeuclidean")
    min_distances = squared_distances.min(axis=0)
    return np.asarray(
        np.log(_compute_gaussian_kernel(squared_distances - min_distances).mean(axis=0) / sigma**2)
        - min_distances / 2
    )


@dataclass(frozen=True)
class NestedSpheres(SyntheticDistribution):
    """Hastie, Tibshirani and Friedman's example 10.2, with noise added to the squared radius."""

    INPUT_COUNT = 10
    MEDIAN_SQUARED_RADIUS = 9.34
    classes = ("inside", "outside")

    def sample(self, row_count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        x = rng.standard_normal((row_count, self.INPUT_COUNT))
        return x, (rng.random(row_count) < self.compute_conditional_mean(x)).astype(np.intp)

    def compute_conditional_mean(self, x: Array) -> Array:
        return self._compute_outside_probability(np.square(x).sum(axis=1))

    def compute_bayes_error(self) -> float:
        if self.noise <= 0:
            return 0.0
        squared_radii = np.linspace(0, 60, 6001)
        density = squared_radii ** (self.INPUT_COUNT / 2 - 1) * np.exp(-squared_radii / 2)
        outside_probability = self._compute_outside_probability(squared_radii)
        return float(
            np.average(np.minimum(outside_probability, 1 - outside_probability), weights=density)
        )

    def _compute_outside_probability(self, squared_radii: Array) -> Array:
        from scipy.special import ndtr

        return np.asarray(
            ndtr((squared_radii - self.MEDIAN_SQUARED_RADIUS) / max(self.noise, 1e-9))
        )


@dataclass(frozen=True)
class RegressionCurve(SyntheticDistribution):
    """A numeric target that is a noisy function of one input, uniform from −1 to 1."""

    function: Callable[[Array], Array]

    classes = ()

    def sample(self, row_count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        x = rng.uniform(-1, 1, (row_count, 1))
        return x, self.compute_conditional_mean(x) + self.noise * rng.standard_normal(row_count)

    def compute_conditional_mean(self, x: Array) -> Array:
        return self.function(x[:, 0])

    def compute_bayes_error(self) -> float:
        return self.noise


@dataclass(frozen=True)
class LabelNoiseDistribution:
    """A two-class distribution whose labels are flipped with `flip_probability`."""

    base_distribution: SyntheticDistribution
    flip_probability: float

    def sample(self, row_count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        x, y = self.base_distribution.sample(row_count, rng)
        return x, y ^ (rng.random(row_count) < self.flip_probability)

    def compute_conditional_mean(self, x: Array) -> Array:
        base_mean = self.base_distribution.compute_conditional_mean(x)
        return self.flip_probability + (1 - 2 * self.flip_probability) * base_mean

    def compute_bayes_error(self) -> float:
        base_error = self.base_distribution.compute_bayes_error()
        return self.flip_probability + (1 - 2 * self.flip_probability) * base_error


def _to_cartesian(radius: Array, revolutions: Array) -> tuple[Array, Array]:
    return radius * np.cos(2 * np.pi * revolutions), radius * np.sin(2 * np.pi * revolutions)


def _compute_gaussian_centres(y: Array, t: Array) -> tuple[Array, Array]:
    return 2.0 * y, 0 * t


def _compute_circle_points(y: Array, t: Array) -> tuple[Array, Array]:
    return _to_cartesian(1 - y / 2, t)


def _compute_spiral_points(y: Array, t: Array) -> tuple[Array, Array]:
    return _to_cartesian(0.1 + t, 1.5 * t + y / 2)


def _compute_moon_points(y: Array, t: Array) -> tuple[Array, Array]:
    x1, x2 = _to_cartesian(1.0 - 2 * y, t / 2)
    return x1 + y, x2 + y / 2


def _compute_xor_centres(y: Array, t: Array) -> tuple[Array, Array]:
    sign = np.where(t < 0.5, -1.0, 1.0)
    return sign, sign * (1 - 2 * y)


def _evaluate_sine(x: Array) -> Array:
    return np.asarray(np.sin(2 * np.pi * x))


def _evaluate_piecewise_line(x: Array) -> Array:
    return np.asarray(np.select([x < -0.3, x < 0.4], [2.5 * x + 2, -2 * x - 0.4], 1.5 * x - 0.2))


#: Generators must be picklable, without lambdas, because studies send them to other processes.
GENERATORS: dict[str, SyntheticDistribution] = {
    "gaussians": NoisyCurveClasses(
        "Two Gaussians", 1.0, _compute_gaussian_centres, noise_scales=(1, 2)
    ),
    "moons": NoisyCurveClasses("Moons", 0.2, _compute_moon_points),
    "circles": NoisyCurveClasses("Circles", 0.15, _compute_circle_points),
    "spirals": NoisyCurveClasses("Spirals", 0.06, _compute_spiral_points),
    "xor": NoisyCurveClasses("XOR", 0.5, _compute_xor_centres),
    "hastie": NestedSpheres("Hastie's spheres", 0.0),
    "sine": RegressionCurve("Sine", 0.2, _evaluate_sine),
    "piecewise": RegressionCurve("Piecewise line", 0.1, _evaluate_piecewise_line),
}


def get_distribution_parameters(distribution: Distribution) -> tuple[str, float, float]:
    """Return the arguments from which `build_distribution` recreates `distribution`."""
    base_distribution = distribution
    label_noise = 0.0
    if isinstance(distribution, LabelNoiseDistribution):
        base_distribution = distribution.base_distribution
        label_noise = distribution.flip_probability
    assert isinstance(base_distribution, SyntheticDistribution)
    key = next(
        key for key, generator in GENERATORS.items() if generator.title == base_distribution.title
    )
    return key, base_distribution.noise, label_noise


def build_distribution(
    generator_key: str, noise: float | None, label_noise: float
) -> SyntheticDistribution | LabelNoiseDistribution:
    """Return the distribution for `generator_key`, with its default noise if `noise` is `None`."""
    generator = GENERATORS[generator_key]
    if noise is not None:
        generator = replace(generator, noise=noise)
    return LabelNoiseDistribution(generator, label_noise) if generator.classes else generator


@lru_cache(maxsize=16)
def _compute_bayes_error_cached(distribution: SyntheticDistribution) -> float:
    """Return the Bayes error, which is slower than sampling and independent of seed and size."""
    return distribution.compute_bayes_error()


def generate_dataset(generator_key: str, sampling: SamplingSettings) -> Dataset:
    generator = GENERATORS[generator_key]
    distribution = build_distribution(generator_key, sampling.noise, sampling.label_noise)
    seed = [sampling.data_seed, 1]
    x, y = distribution.sample(sampling.size, np.random.default_rng(seed))
    flipped_mask = None
    if isinstance(distribution, LabelNoiseDistribution) and distribution.flip_probability:
        _, clean_y = distribution.base_distribution.sample(
            sampling.size, np.random.default_rng(seed)
        )
        flipped_mask = y != clean_y
    return Dataset(
        name=generator.title,
        x=x,
        y=y,
        columns=tuple(
            Column(f"x{index + 1}" if x.shape[1] > 1 else "x") for index in range(x.shape[1])
        ),
        target=Column("class", generator.classes) if generator.classes else Column("y"),
        row_numbers=np.arange(1, len(y) + 1),
        distribution=distribution,
        bayes_error=_compute_bayes_error_cached(distribution),
        flipped_mask=flipped_mask,
    )
