"""Decompose squared error into bias, variance and noise, over many generated training sets.

For classification, the error is that of the second class's probability against the true posterior.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Annotated, Literal, Self, cast, get_args

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.common.records import JsonObject, NullableFloat, Record, SavedArray, map_to_key
from moe_studio.data.dataset import Dataset
from moe_studio.data.generators import GENERATORS, SamplingSettings, generate_dataset
from moe_studio.data.load import LoadedData
from moe_studio.data.preprocessing import Preprocessor
from moe_studio.experiment.records import restore_settings
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.machines.average import Averaging, AveragingModel
from moe_studio.machines.framework.base import FitContext
from moe_studio.machines.framework.driver import fit_models
from moe_studio.settings import SettingMetadata, get_setting_values, settings
from moe_studio.studies.base import SourceRegistrar, Study, StudyInputs
from moe_studio.studies.process_pool import Chunk, ProcessPool

TEST_ROW_COUNT = 500
SNAPSHOT_COUNT = 41
#: The number of training sets whose predictions on the grid are retained for plotting.
MAX_PLOTTED_FITS = 30
#: The number of grid points along each axis, for one input and for two.
GRID_SIZE_1D = 150
GRID_SIZE_2D = 56

_GeneratorKey = Literal[
    "sine", "piecewise", "gaussians", "moons", "circles", "spirals", "xor", "hastie"
]


@settings
class BiasSettings:
    """The settings of the Bias page."""

    problem: Annotated[
        _GeneratorKey,
        SettingMetadata(
            "Problem",
            "A generator, since bias can be measured only against a known true function.",
            choice_labels=tuple(GENERATORS[key].title for key in get_args(_GeneratorKey)),
        ),
    ] = "sine"
    sets: Annotated[
        int,
        SettingMetadata(
            "Training sets",
            "How many separate training sets are drawn.",
            minimum=3,
            maximum=1000,
            step=10,
        ),
    ] = 40
    size: Annotated[
        int,
        SettingMetadata(
            "Rows per set", "The rows of one training set.", minimum=10, maximum=20_000, step=10
        ),
    ] = 40
    members: Annotated[
        int,
        SettingMetadata(
            "Members", "The networks that each committee averages.", minimum=2, maximum=30
        ),
    ] = 10
    hidden: Annotated[
        int,
        SettingMetadata("Hidden units", "The hidden units of each member.", minimum=0, maximum=256),
    ] = 12
    epochs: Annotated[
        int,
        SettingMetadata(
            "Epochs", "Train for long, to see over-training.", minimum=1, maximum=20_000, step=100
        ),
    ] = 1000
    weight_decay: Annotated[
        float,
        SettingMetadata(
            "Weight decay",
            "At 0, there is no regularisation.",
            minimum=0,
            maximum=100,
            step=0.1,
        ),
    ] = 0.0
    bootstrap: Annotated[
        bool, SettingMetadata("Bootstrap", "Each member learns its own sample of the set.")
    ] = False
    seed: Annotated[
        int,
        SettingMetadata(
            "Seed", "Fixes the sets and the initial weights.", minimum=0, maximum=2**31 - 1
        ),
    ] = 0

    @property
    def machine(self) -> Averaging:
        return Averaging(
            members=self.members, hidden=self.hidden, bootstrap=self.bootstrap, validation=0
        )

    @property
    def training(self) -> TrainingSettings:
        return TrainingSettings(epochs=self.epochs, weight_decay=self.weight_decay)

    @property
    def estimated_seconds(self) -> float:
        """The estimated run time on one core."""
        input_count = 10 if self.problem == "hastie" else 2
        row_count = max(self.size, 64)
        fit_seconds = self.machine.estimate_seconds(row_count, input_count, 2, self.training)
        return self.sets * (0.01 + fit_seconds / 2)


class BiasStudyRecord(Record):
    """The saved form of a `BiasStudy`."""

    settings: Annotated[JsonObject, map_to_key("plan")]
    finished_set_count: Annotated[int, map_to_key("sets")]
    noise_variance: Annotated[float, map_to_key("noise")]
    sampling_error: Annotated[NullableFloat, map_to_key("sampling_error")]
    epochs: Annotated[SavedArray | None, map_to_key("epochs")]
    curves_by_size: Annotated[SavedArray | None, map_to_key("by_members")]
    member_curves_by_epoch: Annotated[SavedArray | None, map_to_key("one_by_epoch")]
    committee_curves_by_epoch: Annotated[SavedArray | None, map_to_key("committee_by_epoch")]
    grid: Annotated[SavedArray | None, map_to_key("grid")]
    grid_targets: Annotated[SavedArray | None, map_to_key("truth")]
    grid_predictions: Annotated[SavedArray | None, map_to_key("fan")]


@dataclass(frozen=True, eq=False)
class BiasStudy(Study):
    """The bias-variance decomposition of an averaging committee.

    Each array of curves has shape (3, point): the squared bias, the variance, and the error that
    was measured on new noisy targets.
    """

    key = "bias"
    settings_class = BiasSettings
    record_class = BiasStudyRecord
    description = (
        "How much of the error is the same on every training set, and how much varies with it?"
    )
    uses_experiment = False

    settings: BiasSettings
    finished_set_count: int = 0
    noise_variance: float = 0.0
    epochs: Array | None = None
    curves_by_size: Array | None = None
    member_curves_by_epoch: Array | None = None
    committee_curves_by_epoch: Array | None = None
    #: The standard error of the measured error of the full committee.
    sampling_error: float = 0.0
    #: Shape (grid point, input).
    grid: Array | None = None
    #: The true conditional mean at each grid point.
    grid_targets: Array | None = None
    #: Shape (training set, 2, grid point): the first member's and the committee's predictions.
    grid_predictions: Array | None = None

    @property
    def progress(self) -> float:
        return self.finished_set_count / self.settings.sets

    @property
    def is_complete(self) -> bool:
        return self.finished_set_count == self.settings.sets

    @property
    def estimated_seconds(self) -> float:
        return self.settings.estimated_seconds

    @property
    def finished_count(self) -> int:
        return self.finished_set_count

    @property
    def cache_key(self) -> object:
        return self.settings

    @classmethod
    def from_settings(cls, settings: BiasSettings, inputs: StudyInputs) -> Self:
        return cls(settings)

    def to_record(self, register_source: SourceRegistrar) -> BiasStudyRecord:
        return BiasStudyRecord(
            settings=get_setting_values(self.settings),
            finished_set_count=self.finished_set_count,
            noise_variance=self.noise_variance,
            sampling_error=self.sampling_error,
            epochs=self.epochs,
            curves_by_size=self.curves_by_size,
            member_curves_by_epoch=self.member_curves_by_epoch,
            committee_curves_by_epoch=self.committee_curves_by_epoch,
            grid=self.grid,
            grid_targets=self.grid_targets,
            grid_predictions=self.grid_predictions,
        )

    @classmethod
    def from_record(cls, record: BiasStudyRecord, sources: Sequence[LoadedData]) -> Self:
        return cls(
            settings=restore_settings(BiasSettings, record.settings),
            finished_set_count=record.finished_set_count,
            noise_variance=record.noise_variance,
            sampling_error=record.sampling_error,
            epochs=record.epochs,
            curves_by_size=record.curves_by_size,
            member_curves_by_epoch=record.member_curves_by_epoch,
            committee_curves_by_epoch=record.committee_curves_by_epoch,
            grid=record.grid,
            grid_targets=record.grid_targets,
            grid_predictions=record.grid_predictions,
        )

    def run(self, core_count: int | None = 1) -> Generator[Self, None, Self]:
        test_set, _, noise_variance = _generate_test_set(self.settings)
        assert test_set.distribution is not None
        grid = _build_grid(test_set)
        grid_targets = test_set.distribution.compute_conditional_mean(grid)
        epochs = select_spaced_indices(self.settings.epochs + 1, SNAPSHOT_COUNT)
        study = self
        total: _PartialResult | None = None
        with ProcessPool(core_count, self.estimated_seconds) as pool:
            for _, new_results in pool.run_chunks(_split_into_chunks(self.settings)):
                for result in new_results:
                    total = result if total is None else total + result
                if new_results and total and total.set_count > 1:
                    error_sd = np.std(total.committee_errors, ddof=1)
                    study = type(self)(
                        settings=self.settings,
                        finished_set_count=total.set_count,
                        noise_variance=noise_variance,
                        epochs=epochs,
                        curves_by_size=total.size_moments.compute_curves(),
                        member_curves_by_epoch=total.member_moments.compute_curves(),
                        committee_curves_by_epoch=total.committee_moments.compute_curves(),
                        sampling_error=float(error_sd / total.set_count**0.5),
                        grid=grid,
                        grid_targets=grid_targets,
                        grid_predictions=np.array(total.grid_predictions, np.float32),
                    )
                yield study
        return study


@dataclass(frozen=True, eq=False)
class _ErrorMoments:
    """Sums over training sets of the errors of predictions shaped (point, variant, test row).

    A point is a committee size or an epoch. The variants are the equivalent models at that point.
    """

    set_count: int
    residual_sums: Array
    squared_residual_sums: Array
    test_error_sums: Array

    @classmethod
    def from_predictions(cls, predictions: Array, conditional_means: Array, targets: Array) -> Self:
        residuals = predictions - conditional_means
        return cls(
            set_count=1,
            residual_sums=residuals,
            squared_residual_sums=np.square(residuals).mean(axis=(1, 2)),
            test_error_sums=np.square(predictions - targets).mean(axis=(1, 2)),
        )

    def __add__(self, other: _ErrorMoments) -> _ErrorMoments:
        return _ErrorMoments(
            set_count=self.set_count + other.set_count,
            residual_sums=self.residual_sums + other.residual_sums,
            squared_residual_sums=self.squared_residual_sums + other.squared_residual_sums,
            test_error_sums=self.test_error_sums + other.test_error_sums,
        )

    def compute_curves(self) -> Array:
        """Return the squared bias, the variance and the test error, shaped (3, point).

        The mean prediction over few sets has variance of its own, which would inflate the squared
        bias. Bessel's correction removes that.
        """
        set_count = self.set_count
        mean_squared_residual = self.squared_residual_sums / set_count
        squared_mean_residual = np.square(self.residual_sums / set_count).mean(axis=(1, 2))
        variance = (mean_squared_residual - squared_mean_residual) * set_count / (set_count - 1)
        squared_bias = mean_squared_residual - variance
        return np.array([squared_bias, variance, self.test_error_sums / set_count])


@dataclass(frozen=True, eq=False)
class _PartialResult:
    """The results of some training sets, reduced to sums to be cheap to send between processes."""

    size_moments: _ErrorMoments
    member_moments: _ErrorMoments
    committee_moments: _ErrorMoments
    #: The final test error of the full committee on each training set.
    committee_errors: list[float]
    grid_predictions: list[Array]

    @property
    def set_count(self) -> int:
        return len(self.committee_errors)

    def __add__(self, other: _PartialResult) -> _PartialResult:
        return _PartialResult(
            size_moments=self.size_moments + other.size_moments,
            member_moments=self.member_moments + other.member_moments,
            committee_moments=self.committee_moments + other.committee_moments,
            committee_errors=self.committee_errors + other.committee_errors,
            grid_predictions=self.grid_predictions + other.grid_predictions,
        )


def _split_into_chunks(settings: BiasSettings) -> list[Chunk[_PartialResult]]:
    """Split the training sets into chunks whose committees train together."""
    sets_per_chunk = int(np.clip(4000 // (settings.size * settings.members), 1, 10))
    set_indices = range(settings.sets)
    return [
        Chunk(
            partial(_train_on_sets, settings, set_indices[start : start + sets_per_chunk]),
            estimated_seconds=1,
        )
        for start in set_indices[::sets_per_chunk]
    ]


def _generate_test_set(settings: BiasSettings) -> tuple[Dataset, Array, float]:
    """Return the test set, the true conditional mean of each row, and the noise variance."""
    sampling = SamplingSettings(size=TEST_ROW_COUNT, data_seed=settings.seed)
    test_set = generate_dataset(settings.problem, sampling)
    assert test_set.distribution is not None
    conditional_means = test_set.distribution.compute_conditional_mean(test_set.x)
    if test_set.classes:
        noise_variance = float(np.mean(conditional_means * (1 - conditional_means)))
    else:
        noise_variance = (test_set.bayes_error or 0) ** 2
    return test_set, conditional_means, noise_variance


def _train_on_sets(
    settings: BiasSettings, set_indices: range
) -> Generator[float, None, _PartialResult]:
    """Train a committee on each training set in `set_indices`, and return the summed results."""
    test_set, conditional_means, noise_variance = _generate_test_set(settings)
    assert test_set.distribution is not None
    row_indices = np.arange(settings.size)
    contexts = []
    preprocessors = []
    for set_index in set_indices:
        rng = np.random.default_rng([settings.seed, 3, set_index])
        x, y = test_set.distribution.sample(settings.size, rng)
        training_set = replace(test_set, x=x, y=y, row_numbers=row_indices + 1)
        preprocessor = Preprocessor.fit(training_set, row_indices)
        preprocessors.append(preprocessor)
        train_rows = preprocessor.transform_rows(training_set, row_indices)
        seed = np.random.SeedSequence(settings.seed, spawn_key=(set_index,))
        contexts.append(FitContext(train_rows, settings.training, seed, SNAPSHOT_COUNT))
    for models in fit_models(settings.machine, contexts):  # noqa: B007 - the last has all models
        yield 0.0

    results = []
    for set_index, model, preprocessor in zip(
        set_indices, models.values(), preprocessors, strict=True
    ):
        predict_members = partial(_predict_members, cast(AveragingModel, model), preprocessor)
        rng = np.random.default_rng([settings.seed, 2, set_index])
        if test_set.classes:
            targets: Array = rng.binomial(1, conditional_means)
        else:
            targets = rng.normal(conditional_means, noise_variance**0.5)
        compute_moments = partial(
            _ErrorMoments.from_predictions, conditional_means=conditional_means, targets=targets
        )
        predictions = predict_members(test_set.x, slice(None))
        committee_moments = compute_moments(predictions.mean(axis=1, keepdims=True))
        grid_predictions = []
        if set_index < MAX_PLOTTED_FITS:
            (final_predictions,) = predict_members(_build_grid(test_set), slice(-1, None))
            grid_predictions = [np.array([final_predictions[0], final_predictions.mean(axis=0)])]
        results.append(
            _PartialResult(
                size_moments=compute_moments(_average_subcommittees(predictions[-1])),
                member_moments=compute_moments(predictions),
                committee_moments=committee_moments,
                committee_errors=[float(committee_moments.test_error_sums[-1])],
                grid_predictions=grid_predictions,
            )
        )
        yield 0.0
    return reduce(add, results)


def _predict_members(
    model: AveragingModel, preprocessor: Preprocessor, x: Array, steps: slice
) -> Array:
    """Return the members' predictions in the target's units, shaped (step, member, row)."""
    inputs = preprocessor.transform_inputs(x)
    outputs = np.stack(
        [member.get_snapshot(steps)(inputs)[:, -1] for member in model.members], axis=1
    )
    return preprocessor.to_target_units(outputs)


def _average_subcommittees(predictions: Array) -> Array:
    """Return the mean predictions of subcommittees, shaped (size, first member, row).

    A subcommittee is a cyclic run of members, so every member starts one of each size.
    """
    member_count = len(predictions)
    rotations = [np.roll(predictions, -shift, axis=0) for shift in range(member_count)]
    sizes = np.arange(1, member_count + 1)
    return np.asarray(np.cumsum(rotations, axis=0) / sizes[:, None, None])


def _build_grid(test_set: Dataset) -> Array:
    """Return a grid over the first two inputs, shaped (point, input). Other inputs are 0."""
    input_ranges = np.quantile(test_set.x[:, :2], [0.002, 0.998], axis=0).T
    grid_size = GRID_SIZE_1D if len(input_ranges) == 1 else GRID_SIZE_2D
    axes = [np.linspace(low, high, grid_size) for low, high in input_ranges]
    points = np.column_stack([coordinates.ravel() for coordinates in np.meshgrid(*axes)])
    return np.pad(points, ((0, 0), (0, test_set.x.shape[1] - len(input_ranges))))
