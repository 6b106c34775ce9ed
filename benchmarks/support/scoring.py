"""Scoring of scikit-learn classifiers on the folds of a run."""

from sklearn.base import ClassifierMixin

from moe_studio.data.preprocessing import PreparedRows


def compute_holdout_error(
    classifier: ClassifierMixin, train_rows: PreparedRows, holdout_rows: PreparedRows
) -> float:
    """Fit `classifier` to `train_rows`, and return its error rate on `holdout_rows`."""
    classifier.fit(train_rows.x.T, train_rows.y)
    return 1 - classifier.score(holdout_rows.x.T, holdout_rows.y)
