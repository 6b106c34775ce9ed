"""Tests of lesson parsing and of the glossary."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.generators import SamplingSettings
from moe_studio.experiment.splitting.protocols import EvaluationSettings
from moe_studio.export.equation import typeset_equation
from moe_studio.figures.tabs import collect_tab_titles
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.lessons.glossary import find_glossary_entry, load_glossary
from moe_studio.lessons.lesson import (
    check_formulas,
    load_builtin_lessons,
    open_lesson,
    parse_lesson,
)
from moe_studio.machines import MACHINES
from moe_studio.settings import list_settings
from moe_studio.studies.bias import BiasSettings

BUILTIN_LESSONS = load_builtin_lessons()


def with_settings(*lines, text=""):
    """Return a one-step lesson whose settings block contains `lines`, starting at line 6."""
    return "\n".join(["# Title", "", "## Step", "", "```settings", *lines, "```", "", text, ""])


@pytest.fixture
def open_lesson_text(tmp_path):
    """A function that saves a text as mine.md in `tmp_path`, and opens it as a lesson."""

    def save_and_open_lesson(text, encoding="utf-8"):
        path = tmp_path / "mine.md"
        path.write_bytes(text.encode(encoding))
        return run_to_completion(open_lesson(path))

    return save_and_open_lesson


def test_builtin_lessons_have_valid_formulas_and_complete_steps():
    assert len(BUILTIN_LESSONS) == 9
    for lesson in BUILTIN_LESSONS:
        run_to_completion(check_formulas(lesson))
        assert any(rich_text.formulas for rich_text in lesson.iter_rich_texts())
        for step in lesson.steps:
            assert step.setup
            assert "present" in step.setup.line_numbers or step.setup.page_key != "explore"
            assert step.description.plain_text
            assert step.observation_text.plain_text
            assert step.question_text.plain_text
            assert step.answer_text.plain_text


def test_example_lesson_in_manual_opens(open_lesson_text):
    manual = (Path(__file__).parents[2] / "docs/lessons.md").read_text(encoding="utf-8")
    (step,) = open_lesson_text(re.search(r"````markdown\n(.*?)````", manual, re.DOTALL)[1]).steps
    assert step.setup.suggested_settings
    assert step.answer_text.plain_text


@pytest.mark.parametrize(
    "lines",
    [
        ["Data = Moons", "Machine = Averaging", "Hidden units = 5", "Weight decay = 0,5"],
        ["data: 'moons'  # two arcs", "", "--machine: average", "hidden:5", "weight_decay: .5"],
        ["weight-decay: 0.5", "\thidden : 5", "MACHINE: “average”", "data: moons"],
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\n")])
def test_settings_accept_syntax_and_encoding_variants(open_lesson_text, lines, encoding, newline):
    canonical_text = with_settings(
        "data: moons", "machine: average", "hidden: 5", "weight decay: 0.5"
    )
    variant_text = with_settings(*lines).replace("\n", newline)
    expected_setup = open_lesson_text(canonical_text).steps[0].setup
    actual_setup = open_lesson_text(variant_text, encoding).steps[0].setup
    assert actual_setup.source == expected_setup.source
    assert actual_setup.experiment == expected_setup.experiment
    assert actual_setup.experiment.machine.hidden == 5
    assert actual_setup.experiment.training.weight_decay == 0.5


@pytest.mark.parametrize(
    ("text", "line_number", "message"),
    [
        ("", 1, "one title"),
        ("# A\n\nWords.\n", 1, "needs a step"),
        ("# A\n## B\n# C\n", 3, "one title"),
        ("# A\n```settings\ndata: moons\n```\n## B\n", 2, "belong to a step"),
        ("# A\n## B\n```settings\ndata: moons\n", 3, "closing line"),
        ("# A\n## B\n### Answer\nYes.\n", 2, "no ### Question"),
        ("# A\n## B\n### Questoin\n", 3, "### Look"),
        (with_settings("epochs: 5"), 5, "data:"),
        (with_settings("data: mooons"), 6, "no mooons"),
        (with_settings("data: moons", "epochs"), 7, "written like"),
        (with_settings("data: moons", "epochs: many"), 7, "whole number"),
        (with_settings("data: moons", "epochs: 1,000"), 7, "without a comma"),
        (with_settings("data: moons", "experts: 99"), 7, "1 to 16"),
        (with_settings("data: moons", "seed: 1", "Seed: 2"), 8, "line 7"),
        (with_settings("data: moons", "members: 3"), 7, "no setting “members”"),
        (with_settings("data: speech", "noise: 3"), 7, "no setting “noise”"),
        (with_settings("data: moons", "machine: jungle"), 7, "one of fuzzy"),
        (with_settings("data: moons", "show: Bund"), 7, "no tab Bund"),
        (with_settings("data: moons", "present: Bund"), 7, "no tab Bund"),
        (with_settings("data: moons", "show: Bund"), 7, "Gate outputs"),
        (with_settings("data: moons", "try: speed"), 7, "Gate units"),
        (with_settings("data: moons", "present: Votes"), 7, "one tab of this machine"),
        (with_settings("data: moons", "present: Gate, Diagram"), 7, "different panels"),
        (with_settings("data: moons", "present: Gate, Loss, Bound"), 7, "or two"),
        (with_settings("page: bias", "present: By epochs"), 7, "page: explore"),
        (with_settings("data: moons", "inspect: 0"), 7, "gate or a member's number"),
        (with_settings("data: moons", "try: speed"), 7, "no setting “speed”"),
        (with_settings("data: moons", "page: sweep"), 5, "vary:"),
        (with_settings("data: moons", "vary: experts = 1, 2"), 7, "page: sweep"),
        ("# A\n## B\n```\ndata: mooons\n```\n", 4, "no mooons"),
        (with_settings("data: xor", "machine: hierarchical", "depth: 5", "branching: 3"), 5, "243"),
        (with_settings("data: moons", text="One\ntwo $\\frak{a$"), 10, "cannot be typeset"),
        (with_settings("data: moons", text="$$ \\nosuch $$"), 9, "nosuch"),
        (with_settings("data: moons", text="$x\\hspace{9999999}y$"), 9, "too large"),
        (with_settings("data: moons", text="$" + "{" * 250 + "x" + "}" * 250 + "$"), 9, "typeset"),
        (with_settings("data: moons", text="a\nb\n[kernel](#)"), 11, "no entry “kernel”"),
        (
            with_settings("data: moons", text="![](https://example.org/a.png)"),
            9,
            "inside the lesson",
        ),
        (with_settings("data: https://example.org/a.csv"), 6, "inside the lesson"),
        (with_settings("data: //server/share/a.csv"), 6, "inside the lesson"),
        (with_settings("data: ../a.csv"), 6, "inside the lesson"),
        (with_settings("data: /etc/passwd"), 6, "inside the lesson"),
    ],
)
def test_invalid_lesson_error_reports_line_number(open_lesson_text, text, line_number, message):
    with pytest.raises(InputError, match=rf"^mine\.md, line {line_number}: .*{re.escape(message)}"):
        open_lesson_text(text)


@pytest.mark.parametrize(
    ("lines", "valid_name"),
    [
        (["Combine by: Gate picks"], "gate"),
        (["protocol: Swap halves"], "swap"),
        (["Holdout share: 0.3"], "holdout"),
        (["machine: forest", "try: Inputs per cut"], "Features per split"),
        (["machine: mixture", "show: Shares"], "Gate outputs"),
        (["machine: stacking", "show: says"], "Member weights"),
        (["machine: forest", "page: sweep", "vary: Inputs per cut = 1, 2"], "Features per split"),
    ],
)
def test_unknown_label_error_lists_valid_names(open_lesson_text, lines, valid_name):
    with pytest.raises(InputError, match=rf"line {6 + len(lines)}: .*\b{valid_name}\b"):
        open_lesson_text(with_settings("data: xor", *lines))


def test_unknown_glossary_term_error_lists_valid_terms(open_lesson_text):
    with pytest.raises(InputError, match=r"no entry “doubts”.*Data warning"):
        open_lesson_text(with_settings("data: xor", text="[doubts](#)"))


def test_oversized_lesson_file_is_rejected(open_lesson_text):
    with pytest.raises(InputError, match="100 kB"):
        open_lesson_text("# A\n## B\n" + "word " * 30_000)


def test_html_is_escaped_and_only_glossary_links_are_kept(open_lesson_text):
    text = '<img src="/a.png"> <b>$5 and $10</b> [site](https://example.org) [the Gates](#gate)'
    html = open_lesson_text(with_settings("data: moons", text=text)).steps[0].description.html
    assert re.findall(r"<[^>]+>", html) == ["<p>", '<a href="gate">', "</a>", "</p>"]
    assert "$5 and $10" in html
    assert "site (https://example.org)" in html


def test_data_file_loads_from_lesson_directory_but_not_via_symlink(open_lesson_text, tmp_path):
    (tmp_path / "My rows.csv").write_text("kind,x\n" + "a,1\nb,2\na,3\nb,5\n" * 5)
    (valid_step,) = open_lesson_text(with_settings("data: My rows.csv", "target: kind")).steps
    assert run_to_completion(valid_step.setup.load_data()).dataset.classes == ("a", "b")
    (invalid_step,) = open_lesson_text(with_settings("data: My rows.csv", "target: sort")).steps
    with pytest.raises(InputError, match=r"line 7: .*sort"):
        run_to_completion(invalid_step.setup.load_data())
    (tmp_path / "out.csv").symlink_to(__file__)
    with pytest.raises(InputError, match="line 6"):
        open_lesson_text(with_settings("data: out.csv"))


@given(st.integers(0, 5), st.data())
def test_corrupted_lesson_parses_or_reports_valid_line_number(lesson_index, data):
    text = BUILTIN_LESSONS[lesson_index].source_text
    for _ in range(3):
        position = data.draw(st.integers(0, len(text)))
        replacement = data.draw(st.text("#`$:=[]()\n\\<!,a0 \0", max_size=4))
        text = text[:position] + replacement + text[position + 2 :]
    try:
        rich_texts = list(parse_lesson("damaged.md", text).iter_rich_texts())
    except InputError as error:
        rich_texts = []
        line_number = int(re.match(r"line (\d+): ", str(error))[1])
        assert 1 <= line_number <= text.count("\n") + 1
    for rich_text in rich_texts:
        formula_count = len(rich_text.formulas)
        assert rich_text.fill_placeholders(["§"] * formula_count).count("§") == formula_count


def test_glossary_covers_every_setting_machine_and_tab():
    settings_classes = (
        *MACHINES.values(),
        TrainingSettings,
        EvaluationSettings,
        SamplingSettings,
        BiasSettings,
    )
    names = [setting.metadata.label for cls in settings_classes for setting in list_settings(cls)]
    names += [machine.title for machine in MACHINES.values()]
    names += collect_tab_titles()
    names += ["Error", "Error and bound", "Expert 2", "Experts 1–4", "Member 3", "Network"]
    assert [name for name in names if not find_glossary_entry(name)] == []


def test_glossary_names_links_and_equations_are_valid():
    for entry in load_glossary():
        for name in entry.lookup_names:
            assert find_glossary_entry(name) is entry
        for term, _ in entry.definition.glossary_links:
            assert find_glossary_entry(term) not in (None, entry)
        for formula in entry.definition.formulas:
            assert typeset_equation(formula.lines, 12).coverage.any()


def test_image_must_be_png_in_lesson_directory_and_within_limits(open_lesson_text, tmp_path):
    Image.new("RGB", (30, 20)).save(tmp_path / "a.png")
    Image.new("1", (4001, 1)).save(tmp_path / "wide.png")
    Image.new("RGB", (3, 2)).save(tmp_path / "b.png", "JPEG")
    (tmp_path / "large.png").write_bytes((tmp_path / "a.png").read_bytes() + bytes(2_000_000))
    (step,) = open_lesson_text(with_settings("data: moons", text="![](a.png)")).steps
    (image,) = step.description.images
    assert (image.width, image.height) == (30, 20)
    messages_by_stem = {
        "wide": "4,001",
        "b": "not a PNG",
        "large": "2 MB",
        "c": "no image",
        "../a": "inside the lesson's directory",
    }
    for stem, message in messages_by_stem.items():
        with pytest.raises(InputError, match=message):
            open_lesson_text(with_settings("data: moons", text=f"![]({stem}.png)"))
