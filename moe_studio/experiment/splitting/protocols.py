"""Evaluation protocols: their settings, and the sampling units that they split."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from moe_studio.data.dataset import Dataset
from moe_studio.data.sampling.units import SamplingUnits
from moe_studio.settings import SettingMetadata, settings

#: The minimum fraction of duplicate rows that is reported to the user.
DUPLICATE_NOTE_THRESHOLD = 0.05
#: The protocols that assign rows at random, regardless of their time order.
RANDOM_PROTOCOLS = "swap", "holdout", "kfold"


@settings
class EvaluationSettings:
    """The settings that determine which rows are held out."""

    protocol: Annotated[
        Literal["swap", "holdout", "kfold", "temporal", "all"],
        SettingMetadata(
            "Protocol",
            "How rows are held out to measure the error. 2-fold cross-validation (CV) is the "
            "paper's: train on each half and test on the other. Random splits are stratified by "
            "class. Temporal trains on earlier rows and tests on later ones; it is the default "
            "where there is a Time column, and otherwise takes the rows in the order of the "
            "file. All rows, for textbook examples, holds none out and gives only a training "
            "error.",
            choice_labels=(
                "2-fold CV",
                "One holdout",
                "k-fold",
                "Temporal",
                "All rows",
            ),
        ),
    ] = "swap"
    holdout: Annotated[
        float,
        SettingMetadata(
            "Holdout fraction",
            "The fraction of the rows that is kept out of training. With 0, all rows train.",
            0,
            0.95,
            step=0.05,
            active_when=("protocol", "holdout"),
        ),
    ] = 0.3
    folds: Annotated[
        int,
        SettingMetadata(
            "Folds",
            "Each fold is held out once.",
            2,
            100,
            active_when=("protocol", "kfold", "temporal"),
        ),
    ] = 5
    repeats: Annotated[
        int,
        SettingMetadata(
            "Repeats",
            "How often the protocol runs, each time from new initial weights and, where the "
            "split is random, on a new split.",
            1,
            1000,
        ),
    ] = 1
    seed: Annotated[
        int,
        SettingMetadata(
            "Seed",
            "Fixes the splits and the initial weights: the same seed gives the same numbers.",
            0,
            2**31 - 1,
        ),
    ] = 0
    missing: Annotated[
        Literal["fill", "drop"],
        SettingMetadata(
            "Missing inputs",
            "Impute a missing value with the mean of the training rows, or leave its row out.",
            choice_labels=("Fill", "Drop rows"),
            is_advanced=True,
        ),
    ] = "fill"
    train_rows: Annotated[
        int | None,
        SettingMetadata(
            "Training rows",
            "Learn from only this many of each fold's training rows; the holdout rows "
            "stay the same. Auto uses them all.",
            2,
            2_000_000,
            step=10,
            is_advanced=True,
        ),
    ] = None
    copies_together: Annotated[
        bool | None,
        SettingMetadata(
            "Group duplicates",
            "Keep rows with equal inputs on one side of every split. Auto does, unless the "
            "data are so coarse that rows repeat by chance.",
            is_advanced=True,
        ),
    ] = None

    def resolve_for_dataset(self, dataset: Dataset) -> EvaluationSettings:
        """Return the effective settings on `dataset`. A holdout column overrides `protocol`."""
        if dataset.holdout_mask is None:
            has_empty_holdout = self.protocol == "holdout" and not self.holdout
            return replace(self, protocol="all") if has_empty_holdout else self
        holdout_fraction = float(np.clip(dataset.holdout_mask.mean(), 0.05, 0.95))
        return replace(self, protocol="holdout", holdout=holdout_fraction)

    def with_protocol_for(self, dataset: Dataset) -> EvaluationSettings:
        """Return a copy for newly opened data: temporal only if `dataset` has a time order."""
        if dataset.time_ranks is not None:
            return replace(self, protocol="temporal")
        return replace(self, protocol="swap") if self.protocol == "temporal" else self

    def is_random_on(self, dataset: Dataset) -> bool:
        """Return whether each repeat on `dataset` draws new holdout rows at random."""
        return (
            dataset.holdout_mask is None
            and self.resolve_for_dataset(dataset).protocol in RANDOM_PROTOCOLS
        )

    @property
    def folds_per_repeat(self) -> int:
        return {"swap": 2, "holdout": 1, "all": 1}.get(self.protocol, self.folds)

    @property
    def fold_count(self) -> int:
        return self.repeats * self.folds_per_repeat

    @property
    def train_fraction(self) -> float:
        """The fraction of rows used for training. For the temporal protocol, in the last fold."""
        if self.protocol == "all":
            return 1.0
        if self.protocol == "temporal":
            return self.folds / (self.folds + 1)
        return 1 - (self.holdout if self.protocol == "holdout" else 1 / self.folds_per_repeat)


def should_group_duplicates(dataset: Dataset, evaluation: EvaluationSettings) -> bool:
    """Return whether rows with equal inputs must stay on the same side of every split."""
    requested = evaluation.copies_together
    if requested is False or not dataset.duplicates.duplicate_count:
        return False
    return requested or not dataset.duplicates.is_explained_by_chance


def build_sampling_units(dataset: Dataset, evaluation: EvaluationSettings) -> SamplingUnits:
    """Return the sampling units of all rows of `dataset` under the settings in `evaluation`."""
    units = dataset.get_sampling_units(should_group_duplicates(dataset, evaluation))
    if units.time_ranks is None and evaluation.resolve_for_dataset(dataset).protocol == "temporal":
        return replace(units, time_ranks=np.arange(units.row_count))
    return units
