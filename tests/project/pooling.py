"""Convert the results that versions up to 0.3.0 printed, whose RMSE was the mean of the folds."""

from statistics import fmean


def with_pooled_rmse(summary, dataset):
    """Return `summary` with its overall RMSEs recomputed from those of its own folds."""
    if dataset.classes or not summary:
        return summary

    def pool_errors(error_key, count_key):
        folds_by_repeat = {}
        for fold in summary["folds"]:
            folds_by_repeat.setdefault(fold["repeat"], []).append(fold)
        return fmean(
            fmean([fold[error_key] ** 2 for fold in folds], [fold[count_key] for fold in folds])
            ** 0.5
            for folds in folds_by_repeat.values()
        )

    pooled_summary = summary | {
        "error": pool_errors("error", "holdout_rows"),
        "train_error": pool_errors("train_error", "train_rows"),
    }
    if "metrics" in summary:
        baseline_error = pool_errors("baseline_error", "holdout_rows")
        pooled_summary["metrics"] = summary["metrics"] | {"baseline_error": baseline_error}
    return pooled_summary
