"""The table of folds."""

from moe_studio.common.tasks import Task
from moe_studio.experiment.run import Run
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.shared.bound import create_effective_bound_task
from moe_studio.figures.spec.description import Block, Table, TableRow, Text
from moe_studio.figures.spec.formatting import format_error, format_optional_percentage

UNTRAINED_TEXT = Text("Nothing is trained yet: the regions are still forming.", "warning")


def build_folds_table(run: Run, divisor: float) -> Table:
    """Return a table of each finished fold's row counts, final errors and bounds."""
    unit = "error %" if run.dataset.classes else "RMSE"
    header = ["Fold", "Training rows", "Holdout rows", f"Training {unit}"]
    if run.has_holdout:
        header.append(f"Holdout {unit}")
    rows = []
    for index, fold in enumerate(run.folds[: run.finished_count]):
        measurement = fold.measure()
        cells = [
            f"{index + 1:,}",
            f"{len(fold.split.train_indices):,}",
            f"{len(fold.split.holdout_indices):,}",
            format_error(run.dataset, float(measurement.train_trace.error)),
        ]
        if run.has_holdout:
            cells.append(format_error(run.dataset, measurement.error))
        if bound := fold.get_bound():
            cells += map(format_optional_percentage, bound.compute_totals(divisor).values())
        rows.append(TableRow(cells))
    if rows and len(rows[0].cells) > len(header):
        header += ["Original bound %", "Corrected bound %", "Effective bound %"]
    return Table("Folds", header, rows, text_columns=())


def create_all_folds_bound_task(scene: Scene) -> Task[None] | None:
    if not scene.run.finished_count:
        return None
    return create_effective_bound_task(Scene(scene.run, View(shows_mean=True)))


def build_folds_tab(scene: Scene) -> list[Block]:
    if not scene.run.finished_count:
        return [Text("No fold has finished training yet.", "muted")]
    return [build_folds_table(scene.run, scene.view.divisor)]
