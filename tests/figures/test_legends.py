"""Legend keys, labels and text wrapping: a figure identifies everything that it draws."""

import numpy as np
import pytest

from moe_studio.figures.diagram.primitives import build_wrapped_bars, compute_wrapped_bars_height
from moe_studio.figures.diagram.text_metrics import estimate_text_width, select_short_names
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.description import Figure, Line, Points, TextElement
from moe_studio.figures.spec.formatting import format_number
from moe_studio.figures.spec.palette import get_class_colour, get_member_colour
from moe_studio.figures.spec.wrapping import BOLD_WIDTH_FACTOR, wrap_legend, wrap_text
from moe_studio.figures.tabs import find_tab
from tests.figures.helpers import list_diagram_texts
from tests.helpers import train_experiment


def build_map_blocks(run, tab_key, **view_fields):
    scene = Scene(run, View(**view_fields))
    tab_spec = find_tab(scene, "map", tab_key)
    return tab_spec.build_complete_blocks(tab_spec.configure_scene(scene))


@pytest.mark.parametrize(
    ("kind", "tab_key", "label"),
    [
        ("adaboost", "weights", "area: weight"),
        ("bagging", "sample", "area: times drawn"),
        ("gradient", "residuals", "area: residual"),
        ("mixture", "member", "faint: another expert's row"),
        ("single", "decisions", "row 6"),
    ],
)
def test_marker_size_fading_and_selected_row_have_legend_keys(kind, tab_key, label):
    run = train_experiment("speech", machine=kind, epochs=2, members=3)
    (figure,) = build_map_blocks(run, tab_key, member_index=0, row_index=5)
    assert label in [key.label for key in figure.legend]


@pytest.mark.parametrize("kind", ["stacking", "gradient", "average"])
def test_selected_member_has_widest_curve_and_legend_key(kind):
    run = train_experiment("mcycle", machine=kind, epochs=2, members=10)
    (figure,) = build_map_blocks(run, "member", member_index=1)
    lines = [layer for layer in figure.layers if isinstance(layer, Line)]
    widest_line = max(lines, key=lambda line: line.stroke.width)
    assert widest_line.name == figure.title
    colours_by_label = {key.label: key.symbol.colour for key in figure.legend}
    assert colours_by_label[figure.title] == get_member_colour(1)


def test_member_panels_without_background_colour_rows_by_prediction():
    run = train_experiment("sonar", machine="bagging", members=3)
    fold = run.folds[0]
    panels = build_map_blocks(run, "parts")
    committee = fold.model.build_committee(2)
    assert "Colour shows the prediction." in panels[0].caption
    for panel, predict in zip(panels, [*committee.members, committee], strict=True):
        points = next(layer for layer in panel.layers if isinstance(layer, Points))
        x = fold.preprocessor.transform_inputs(run.dataset.x[points.row_indices])
        expected_colours = [get_class_colour(code) for code in predict(x).argmax(axis=0)]
        assert sorted(points.row_indices) == sorted(fold.split.holdout_indices)
        assert [points.markers[index].colour for index in points.marker_indices] == expected_colours


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (("yes", "no"), ("yes", "no")),
        (("A_calm_sleep", "AD_accelerative"), ("A", "AD")),
        (("Iris-setosa", "Iris-versicolor"), ("setosa", "versicolor")),
        (("very low risk", "very high risk"), ("(1)", "(2)")),
        (("", "_", "一二三四五六七"), ("(1)", "(2)", "(3)")),
    ],
)
def test_short_class_names_fit_and_are_distinct(names, expected):
    assert select_short_names(names, 90) == expected


@pytest.mark.parametrize("name", ["A", "AD_accelerative_decelerative", "W" * 60, "long name " * 6])
@pytest.mark.parametrize("is_bold", [False, True])
def test_wrapped_bars_fit_whole_class_name(name, is_bold):
    named_values = [(name, 0.75, "foreground")]
    bold_name = name if is_bold else ""
    elements = build_wrapped_bars((0, 0), 152, named_values, bold_name)
    *lines, value = [element for element in elements if isinstance(element, TextElement)]
    assert "".join(line.text for line in lines).replace(" ", "") == name.replace(" ", "")
    width_factor = BOLD_WIDTH_FACTOR if is_bold else 1
    assert all(estimate_text_width(line.text) * width_factor <= line.max_width for line in lines)
    assert lines[-1].y == value.y < compute_wrapped_bars_height(152, named_values, bold_name)


def test_diagram_names_every_class_and_predicted_class_in_full():
    run = train_experiment("ctg", epochs=2)
    (diagram,) = build_map_blocks(run, "diagram", row_index=5)
    texts = list_diagram_texts(diagram)
    assert {name.split("_")[0] for name in run.dataset.classes} <= set(texts)
    fold = run.folds[0]
    predicted_class = fold.model.build_committee(2)(
        fold.preprocessor.transform_inputs(run.dataset.x[5:6])
    ).argmax()
    assert run.dataset.classes[predicted_class] in "".join(texts)


def test_permutation_importance_lists_only_inputs_that_member_uses():
    blocks = build_map_blocks(
        train_experiment("sonar", machine="adaboost", member="stump", members=2),
        "inside",
        member_index=0,
    )
    (figure,) = (block for block in blocks if isinstance(block, Figure))
    ((_, input_name),) = figure.y_axis.ticks
    assert blocks[-1].rows[0].cells[0].startswith(input_name)


def test_wrap_text_fits_max_width_and_keeps_all_characters():
    rng = np.random.default_rng(0)
    for _ in range(200):
        text = "".join(
            rng.choice(list("abc_- "), rng.integers(1, 60), p=[0.25] * 3 + [0.05, 0.05, 0.15])
        )
        max_width = int(rng.integers(1, 30))
        lines = wrap_text(text, max_width, len)
        assert max(map(len, lines)) <= max_width
        assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert wrap_text("AD_accelerative_decelerative 98%", 16, len) == [
        "AD_accelerative_",
        "decelerative 98%",
    ]


def test_wrap_legend_fits_every_key_once_within_max_width():
    rng = np.random.default_rng(0)
    for _ in range(100):
        widths = rng.integers(5, 100, rng.integers(0, 20)).tolist()
        ordered = wrap_legend(widths, 100, 4, allow_reordering=False)
        reordered = wrap_legend(widths, 100, 4, allow_reordering=True)
        assert [index for line in ordered for index in line] == list(range(len(widths)))
        assert sorted(index for line in reordered for index in line) == list(range(len(widths)))
        assert len(reordered) <= len(ordered)
        for line in ordered + reordered:
            assert sum(widths[index] for index in line) + 4 * (len(line) - 1) <= 100


def test_wrap_legend_balances_lines_and_reorders_only_to_save_a_line():
    assert wrap_legend([30] * 4, 100, 5, allow_reordering=True) == [[0, 1], [2, 3]]
    assert wrap_legend([70, 70, 70, 25, 25], 100, 5, allow_reordering=True) == [[0, 3], [1, 4], [2]]


def test_rounding_residue_is_formatted_as_zero():
    assert format_number(-5.18e-7, 48) == "0.00"
    assert format_number(-5.18e-7, 1e-6) == "-5.18e-07"
    assert format_number(5e-7) == "5.00e-07"


def test_fit_without_background_colours_rows_by_prediction():
    run = train_experiment("ethanol", machine="bagging", members=2)

    def get_row_colours(tab_key, **view_fields):
        (figure,) = build_map_blocks(
            run, tab_key, layer_overrides={"background": False}, **view_fields
        )
        assert figure.caveat == "Colour shows the prediction."
        points = figure.layers[0]
        return [points.markers[index].colour for index in points.marker_indices]

    member_colours = get_row_colours("member", member_index=0)
    assert get_row_colours("fit") != member_colours
    assert get_row_colours("fit", muted_members=(1,)) == member_colours
