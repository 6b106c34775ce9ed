"""Validity of the three bounds, on data sets that were not used to design the effective bound."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn import datasets

from benchmarks.support.tables import print_header, print_row
from moe_studio.data.dataset import Dataset
from tests.helpers import make_dataset, train_and_summarise

ROW_COUNTS = 100, 400, 1600


def iter_problems(row_count: int) -> Iterator[tuple[str, Dataset]]:
    """Yield named data sets, each with a property that could invalidate a bound."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((row_count, 8))
    yield "Random labels, 8 inputs", make_dataset(x, rng.integers(2, size=row_count))
    yield "Random labels, 10 classes", make_dataset(x, rng.integers(10, size=row_count))
    yield "Parity of 4 signs", make_dataset(x[:, :4], (x[:, :4] > 0).sum(axis=1) % 2)
    yield "Chessboard, 4 × 4", make_dataset(x[:, :2], np.floor(1.5 * x[:, :2]).sum(axis=1) % 2)

    make_classification = partial(datasets.make_classification, row_count, random_state=1)
    x, y = make_classification(n_features=200, n_informative=5)
    yield "5 useful inputs in 200", make_dataset(x, y)
    x, y = make_classification(n_features=10, weights=[0.95])
    yield "One class in twenty", make_dataset(x, y)
    x, y = make_classification(n_features=10, flip_y=0.66)
    yield "A third mislabelled", make_dataset(x, y)
    x, y = make_classification(
        n_features=15, n_informative=10, n_classes=20, n_clusters_per_class=1
    )
    yield "20 classes", make_dataset(x, y)
    x, y = datasets.make_gaussian_quantiles(
        n_samples=row_count, n_features=6, n_classes=4, random_state=1
    )
    yield "Nested shells, 4 classes", make_dataset(x, y)
    x, y = datasets.make_friedman1(row_count, noise=1, random_state=1)
    terciles = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))
    yield "Friedman's first, in thirds", make_dataset(x, terciles)
    yield "Ten rows a subject, tested on new subjects", make_grouped_dataset(row_count)


def make_grouped_dataset(row_count: int) -> Dataset:
    """Return groups of ten nearly equal rows, so that m overstates the independent row count."""
    rng = np.random.default_rng(0)
    groups = np.arange(row_count) // 10
    x = rng.standard_normal((row_count, 8))[groups] + 0.1 * rng.standard_normal((row_count, 8))
    return replace(make_dataset(x, groups % 2), groups=groups)


def print_bound_statistics(summaries: list[dict]) -> None:
    """Print how often each bound is below the error or above 1, and its mean."""
    errors = np.array([summary["error"] for summary in summaries])
    print_header(
        f"Of {len(summaries)} settings",
        "Exceeded",
        "Vacuous",
        f"Mean % (the error's is {100 * errors.mean():.0f})",
    )
    for bound_name in ("original", "corrected", "effective"):
        bounds = np.array([summary["bound"][bound_name] for summary in summaries])
        print_row(
            bound_name.capitalize(),
            (bounds < errors).sum(),
            (bounds > 1).sum(),
            f"{100 * bounds.mean():.0f}",
        )


def main() -> None:
    print_header("Error / effective bound, %", *(f"{count:,} rows" for count in ROW_COUNTS))
    summaries_by_problem = defaultdict(list)
    for row_count in ROW_COUNTS:
        for name, dataset in iter_problems(row_count):
            summaries_by_problem[name].append(train_and_summarise(dataset, repeats=2))
    all_summaries = []
    for name, summaries in summaries_by_problem.items():
        cells = [
            f"{100 * summary['error']:.0f} / {100 * summary['bound']['effective']:.0f}"
            for summary in summaries
        ]
        print_row(name, *cells)
        all_summaries += summaries
    print()
    print_bound_statistics(all_summaries)
