"""Time and memory of every machine, study, figure, reader and command at two row counts."""

import contextlib
import io
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl

from benchmarks.support.measurement import measure_script, time_call
from benchmarks.support.synthetic_data import make_blob_dataset, make_blobs, write_blob_csv
from benchmarks.support.tables import print_header, print_row
from moe_studio import cli, estimators
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_dataset, wrap_dataset
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.run import Run
from moe_studio.figures.export_figure import iter_exported_tabs
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.scene.tab import TabSpec
from moe_studio.learning.clustering.cmeans import PARTITION_CACHE
from moe_studio.machines import MACHINES
from moe_studio.studies.base import StudyInputs
from moe_studio.studies.bias import BiasSettings, BiasStudy
from moe_studio.studies.comparison import Comparison, ComparisonSettings
from moe_studio.studies.sweep import build_sweep
from tests.helpers import build_experiment, train_experiment

SMALL_ROW_COUNT = 2000
LARGE_ROW_COUNT = 10 * SMALL_ROW_COUNT
PEAK_MEMORY_ROW_COUNT = 1_000_000
RUN_SCRIPT = "import sys, moe_studio\nmoe_studio.run(sys.argv[1])"

#: The name of a case, and the function to measure.
type Case[T = object] = tuple[str, Callable[[], T]]


def iter_machine_cases(row_count: int) -> Iterator[Case[Run]]:
    for task_name, class_count in (("4 classes", 4), ("a number", 0)):
        dataset = make_blob_dataset(row_count, class_count)
        for kind, machine_type in MACHINES.items():
            if class_count or not machine_type.regression_error_message:
                yield f"{kind}, {task_name}", partial(train_experiment, dataset, machine=kind)
    binary_dataset = make_blob_dataset(row_count, class_count=2)
    yield "adaboost, 2 classes", partial(train_experiment, binary_dataset, machine="adaboost")


def build_uncached_scene(run: Run) -> Scene:
    """Return a scene of a copy of `run` that has no cached measurements or projections."""
    folds = tuple(replace(fold, measurements={}) for fold in run.folds)
    return Scene(replace(run, folds=folds, general_notes=()), View(row_index=0))


def build_tab_blocks(run: Run, tab_spec: TabSpec) -> object:
    return tab_spec.build_complete_blocks(build_uncached_scene(run))


def iter_figure_cases(row_count: int) -> Iterator[Case]:
    for machine_name, train_machine in iter_machine_cases(row_count):
        run = train_machine()
        for tab_spec in iter_exported_tabs(build_uncached_scene(run)):
            yield f"{tab_spec.key} of {machine_name}", partial(build_tab_blocks, run, tab_spec)


def iter_study_cases(row_count: int) -> Iterator[Case]:
    loaded_data = wrap_dataset(make_blob_dataset(row_count))
    default_experiment = Experiment()
    forest_experiment = build_experiment(machine="forest", members=20)

    def run_sweep(experiment: Experiment, grid: Mapping[str, list[int]]) -> object:
        return run_to_completion(build_sweep(loaded_data, experiment, grid).run())

    def run_comparison() -> object:
        settings = ComparisonSettings(repeats=default_experiment.evaluation.repeats)
        inputs = StudyInputs(loaded_data, default_experiment)
        return run_to_completion(Comparison.from_settings(settings, inputs).run())

    def run_bias_study() -> object:
        return run_to_completion(BiasStudy(BiasSettings(size=row_count // 20, sets=10)).run())

    yield "sweep", partial(run_sweep, default_experiment, {"experts": [1, 2, 4]})
    yield "compare all", run_comparison
    yield "sweep of a forest", partial(run_sweep, forest_experiment, {"tree_depth": [2, 6]})
    yield "bias", run_bias_study


def fit_and_predict(estimator_class: type, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return estimator_class(random_state=0).fit(x, y).predict(x)


def iter_estimator_cases(row_count: int) -> Iterator[Case]:
    for name in estimators.__all__:
        if name.endswith(("Classifier", "Regressor")):
            x, y = make_blobs(row_count, class_count=4 if name.endswith("Classifier") else 0)
            yield name, partial(fit_and_predict, getattr(estimators, name), x, y)


def iter_reader_cases(directory: Path, row_count: int) -> Iterator[Case]:
    csv_path = Path(write_blob_csv(directory / "rows.csv", row_count))
    header, *data_lines = csv_path.read_text().splitlines()
    column_names = header.split(",")

    attribute_lines = [f"@attribute {name} numeric" for name in column_names]
    arff_lines = ["@relation blobs", *attribute_lines, "@data", *data_lines]
    csv_path.with_suffix(".arff").write_text("\n".join(arff_lines))

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for cells in [column_names, *np.loadtxt(data_lines, delimiter=",").tolist()]:
        sheet.append(cells)
    workbook.save(csv_path.with_suffix(".xlsx"))

    for file_format in ("csv", "arff", "xlsx"):
        yield file_format, partial(load_dataset, str(csv_path.with_suffix(f".{file_format}")))


def run_cli_command(*args: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        exit_code = cli.main(list(map(str, args)))
    assert exit_code == 0, f"The command {args} exited with {exit_code}"


def iter_command_cases(directory: Path, row_count: int) -> Iterator[Case]:
    csv_path = write_blob_csv(directory / "rows.csv", row_count)
    project_path = directory / "run.moe"

    def make_case(command: str, *args: object) -> Case:
        return command, partial(run_cli_command, command, *args)

    def export_to_new_directory() -> None:
        run_cli_command("export", project_path, "--out", tempfile.mkdtemp(dir=directory))

    yield make_case("inspect", csv_path)
    yield make_case("run", csv_path, "--save", project_path)
    yield make_case("sweep", csv_path, "--vary", "experts=2,3", "--cores", 1)
    yield make_case("predict", project_path, csv_path, "--out", directory / "predictions.csv")
    yield "export", export_to_new_directory
    yield make_case("screenshot", csv_path, "--out", directory / "window.png")


def measure_cases(cases: Iterator[Case]) -> tuple[dict[str, float], dict[str, int]]:
    """Return the seconds, and the peak bytes allocated by Python and NumPy, by case name."""

    def call_without_cache(function: Callable[[], object]) -> None:
        PARTITION_CACHE.clear()
        function()

    seconds_by_name = {}
    peak_bytes_by_name = {}
    for name, function in cases:
        seconds = time_call(partial(call_without_cache, function)).seconds
        if seconds < 2:
            seconds = min(seconds, time_call(partial(call_without_cache, function)).seconds)
        seconds_by_name[name] = seconds
        tracemalloc.start()
        function()
        _, peak_bytes_by_name[name] = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return seconds_by_name, peak_bytes_by_name


def format_max_growth(small_costs: Mapping[str, float], large_costs: Mapping[str, float]) -> str:
    """Return the largest ratio of `large_costs` to `small_costs`, with the name of its case."""
    ratio, name = max((large_costs[name] / small_costs[name], name) for name in large_costs)
    return f"{ratio:.1f}× ({name})"


def measure_group(title: str, iter_cases: Callable[[int], Iterator[Case]]) -> None:
    small_seconds, small_bytes = measure_cases(iter_cases(SMALL_ROW_COUNT))
    large_seconds, large_bytes = measure_cases(iter_cases(LARGE_ROW_COUNT))
    slowest_name = max(large_seconds, key=lambda name: large_seconds[name])
    print_row(
        title,
        len(large_seconds),
        slowest_name,
        f"{small_seconds[slowest_name]:.2f} s",
        f"{large_seconds[slowest_name]:.2f} s",
        format_max_growth(small_seconds, large_seconds),
        format_max_growth(small_bytes, large_bytes),
    )


def main() -> None:
    print_header(
        "What",
        "Cases",
        "The slowest",
        f"{SMALL_ROW_COUNT:,} rows",
        f"{LARGE_ROW_COUNT:,} rows",
        "Most growth in time",
        "in memory",
    )
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        measure_group("Machines", iter_machine_cases)
        measure_group("Estimators", iter_estimator_cases)
        measure_group("Studies", iter_study_cases)
        measure_group("Figures", iter_figure_cases)
        measure_group("Readers", partial(iter_reader_cases, directory))
        measure_group("Commands", partial(iter_command_cases, directory))
        csv_path = write_blob_csv(directory / "rows.csv", PEAK_MEMORY_ROW_COUNT)
        seconds, peak_bytes = measure_script(RUN_SCRIPT, csv_path)
    print(
        f"\n{PEAK_MEMORY_ROW_COUNT:,} rows × 20, read and trained: {seconds:.0f} s, "
        f"{peak_bytes / 1e9:.2f} GB at most."
    )
