"""What a report takes from a tab, and what its Methods section states."""

from dataclasses import replace

import pytest

from moe_studio.common.notes import Note
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_builtin_data
from moe_studio.experiment.history import HistoryEntry
from moe_studio.export.printing.page_setup import PageSetup
from moe_studio.export.reports.elements import DefinitionList, FigureElement, join_span_texts
from moe_studio.export.reports.method_entries import describe_trials
from moe_studio.export.reports.methods import Methods
from moe_studio.export.reports.pdf_writer import render_pdf
from moe_studio.export.reports.user_report import build_report_document, rebuild_report_item
from moe_studio.figures.scene.scene import View
from moe_studio.figures.spec.description import Text
from moe_studio.project.report import Report, ReportItem
from moe_studio.studies.base import StudyInputs
from moe_studio.studies.comparison import Comparison, ComparisonSettings
from tests.export.pdf_text import extract_pdf_pages
from tests.helpers import load_file_content, train_experiment


def make_entry(loaded_data, **settings):
    return HistoryEntry(1, loaded_data, train_experiment(loaded_data.dataset, **settings), 0.0)


def build_document(entry, *items):
    return run_to_completion(build_report_document(Report(items=items), PageSetup(), [entry]))


@pytest.fixture(scope="module")
def entry():
    return make_entry(load_builtin_data("moons"), epochs=3)


@pytest.fixture(scope="module")
def comparison(entry):
    settings = ComparisonSettings(repeats=1, machines=("single", "adaboost"))
    inputs = StudyInputs(entry.loaded_data, entry.run.experiment)
    return run_to_completion(Comparison.from_settings(settings, inputs).run())


@pytest.mark.slow
def test_comparison_and_explained_row_fit_on_four_pages(entry, comparison):
    document = build_document(
        entry,
        ReportItem("study", tab="All machines", study=comparison, is_whole_tab=True),
        ReportItem(
            "diagnostics",
            tab="row",
            history_entries=(entry,),
            view=View(row_index=4),
            is_whole_tab=True,
        ),
        ReportItem(text="# Discussion"),
    )
    pdf = render_pdf(document)
    pages = extract_pdf_pages(pdf)
    assert len(pages) <= 4
    assert b"/Subtype/Image" not in pdf.replace(b" ", b"")
    for text in (
        "Figure 2.",
        "All machines on the same splits",
        "Row 5 (",
        "Discussion",
        "Inputs: x1",
    ):
        assert " ".join(pages).count(text) == 1
    assert "#" not in " ".join(pages)


def test_methods_resolve_automatic_values_of_every_machine_after_saving(entry, comparison):
    study = Comparison.from_record(comparison.to_record(lambda _: 0), [entry.loaded_data])
    texts_by_label = dict(describe_trials(study))
    mixture_text, network_text, boosting_text = (
        texts_by_label[trial.label] for trial in study.trials
    )
    # For classification with 2 inputs, the automatic weight decay is 2 / 20.
    assert "weight decay: 0.1 (auto)" in mixture_text
    assert "weight decay: 0.1 (auto)" in network_text
    assert "tree depth: 1 (auto)" in boosting_text
    assert ": auto" not in texts_by_label["Protocol"] + texts_by_label["Generator"]


def test_methods_state_shared_data_once(entry, comparison):
    methods = Methods()
    methods.register_run(entry.run, "Run 1")
    saved_copy = Comparison.from_record(comparison.to_record(lambda _: 0), [entry.loaded_data])
    assert methods.register_study(comparison) == methods.register_study(saved_copy) == "Study A"
    run_list, study_list, _ = (
        dict(element.entries)
        for element in methods.build_elements()
        if isinstance(element, DefinitionList)
    )
    assert "Inputs: x1 and x2." in run_list["Data"]
    assert study_list["Data"] == "As for Run 1."


def test_whole_tab_includes_path_of_tree():
    tree_entry = make_entry(load_builtin_data("sonar"), machine="forest", members=2)
    item = ReportItem(
        "map",
        tab="inside",
        history_entries=(tree_entry,),
        view=View(member_index=0),
        is_whole_tab=True,
    )
    parts = run_to_completion(rebuild_report_item(item))
    assert any(isinstance(part, Text) and "The probe's path" in part.text for part in parts)


@pytest.mark.parametrize("step_numbers", [(), (1, 3)])
def test_caption_has_mark_instead_of_warning(entry, step_numbers):
    warned_entry = replace(entry, run=entry.run.with_notes([Note("It diverged.", "warning")]))
    item = ReportItem(
        "map",
        text="My *words*.",
        tab="decisions",
        title="Decisions",
        history_entries=(warned_entry,),
        step_numbers=step_numbers,
    )
    figure, *other_elements = build_document(warned_entry, item).elements
    caption = join_span_texts(figure.caption)
    assert caption.startswith("My words. Fold 1 of 2")
    assert caption.endswith("W1)") or "warnings W1 and" in caption
    assert "diverged" not in caption
    assert str(other_elements).count("It diverged.") == 1


def test_names_from_data_stay_text_in_figures():
    rows = (f"{row % 7}.5,{row % 5}.25,{['<a>--', '$b^$'][row % 2]}\n" for row in range(40))
    loaded_data = load_file_content("#include $x$,漢字\x01-->\\,class\n" + "".join(rows))
    entry = make_entry(loaded_data, machine="single", epochs=2)
    item = ReportItem("map", tab="decisions", history_entries=(entry,), is_whole_tab=True)
    document = build_document(entry, item)
    assert isinstance(document.elements[0], FigureElement)
    assert "Inputs: #include $x$ and" in " ".join(extract_pdf_pages(render_pdf(document)))
