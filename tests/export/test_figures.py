"""Tests of exported figures, partly verified with independent renderers."""

import io
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from PIL import Image

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.dataset import Column
from moe_studio.export.directory import ExportDirectory
from moe_studio.export.printing.animation import render_animation
from moe_studio.export.printing.page_setup import LabelOverrides, PageSetup
from moe_studio.export.printing.renderer import encode_canvas, open_canvas, render_figure
from moe_studio.export.reports.run_report import export_all
from moe_studio.figures.export_figure import (
    ExportFigure,
    build_export_figure,
    build_step_strip,
    build_tab_export_items,
    iter_exported_tabs,
)
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.studies import build_study_tabs
from moe_studio.figures.tabs import find_tab, load_machine_figures
from moe_studio.machines import MACHINES
from moe_studio.project.file import open_project
from tests.helpers import FIXTURES_DIRECTORY, make_dataset, train_experiment

SPECIAL_CHARACTER_NAMES = ["<b>x</b>", "$a_b^", "=1+1", "50% & up", "_under", "$x$"]
#: The tabs that one function draws for every machine kind.
SHARED_TAB_KEYS = {
    "decisions",
    "member",
    "parts",
    "gate",
    "loss",
    "error",
    "errors",
    "scores",
    "diagram",
}
requires_renderers = pytest.mark.skipif(
    not (shutil.which("rsvg-convert") and shutil.which("pdftoppm")),
    reason="needs rsvg-convert (librsvg2-bin) and pdftoppm (poppler-utils)",
)


def iter_tab_figures(scene):
    """Yield each exported figure of `scene`, preceded by its `TabSpec`."""
    for tab_spec in iter_exported_tabs(scene):
        for item in build_tab_export_items(scene, tab_spec):
            if isinstance(item, ExportFigure):
                yield tab_spec, item


def build_figures(run, view=None):
    return [figure for _, figure in iter_tab_figures(Scene(run, view or View()))]


def run_converter(content, *command):
    """Return the stdout of `command` for the stdin `content`."""
    return subprocess.run(command, input=content, capture_output=True, check=True).stdout


def decode_pixels(image_bytes, size=None):
    image = Image.open(io.BytesIO(image_bytes)).convert("RGB")
    return np.asarray(image.resize(size, Image.Resampling.BOX) if size else image, float)


def extract_svg_texts(svg):
    elements = ElementTree.fromstring(svg).findall(".//{*}text")
    return ["".join(element.itertext()) for element in elements]


def collect_visible_texts(canvas):
    """Return the string and the bounding box of each visible text on `canvas`."""
    artists = [*canvas.texts, *(text for legend in canvas.legends for text in legend.get_texts())]
    for axes in canvas.axes:
        artists += [child for child in axes.get_children() if isinstance(child, Text)]
        if not axes.axison:
            continue
        for axis in (axes.xaxis, axes.yaxis):
            lower_limit, upper_limit = sorted(axis.get_view_interval())
            ticks = zip(axis.get_majorticklocs(), axis.get_major_ticks(), strict=False)
            artists.append(axis.label)
            artists += [
                tick.label1 for position, tick in ticks if lower_limit <= position <= upper_limit
            ]
    return [
        (artist.get_text(), artist.get_window_extent().padded(-0.7))
        for artist in artists
        if artist.get_visible() and artist.get_text().strip()
    ]


def assert_figure_fits_page(figure, page_setup):
    with open_canvas(figure, page_setup) as canvas:
        assert_content_fits_canvas(figure, canvas)


def assert_content_fits_canvas(figure, canvas):
    """Assert that all text is on the page and at least 8 pt, and no legend overlaps a plot."""
    canvas.draw_without_rendering()
    page_box = canvas.bbox.padded(0.5)
    assert min(text.get_size() for text in canvas.findobj(Text) if text.get_text()) >= 8
    plot_boxes = [axes.get_tightbbox() for axes in canvas.axes]
    text_boxes = [artist.get_window_extent() for artist in (*canvas.legends, *canvas.texts)]
    for box in (*plot_boxes, *text_boxes):
        assert page_box.contains(*box.p0), figure.title
        assert page_box.contains(*box.p1), figure.title
    assert not any(
        text_box.padded(-1).overlaps(plot_box)
        for text_box in text_boxes
        if text_box.height > 2
        for plot_box in plot_boxes
    )


def assert_figure_is_legible(figure, canvas):
    """Assert that no text is elided or overlapped, and that a map fills 60 % of the page."""
    texts = collect_visible_texts(canvas)
    assert not [text for text, _ in texts if "…" in text]
    assert not [
        (first_text, second_text)
        for (first_text, first_box), (second_text, second_box) in combinations(texts, 2)
        if first_box.overlaps(second_box)
    ]
    if figure.panels and figure.panels[0][1][0].is_zoomable:
        # The first two texts are the title and the note.
        shared_label_boxes = [text.get_window_extent() for text in canvas.texts[2:]]
        map_box = Bbox.union([*(axes.get_tightbbox() for axes in canvas.axes), *shared_label_boxes])
        assert map_box.size.prod() >= 0.6 * canvas.bbox.size.prod(), figure.title


@requires_renderers
@pytest.mark.parametrize(
    ("kind", "dataset_name"),
    [
        *(pytest.param(kind, "moons", marks=pytest.mark.slow) for kind in MACHINES),
        pytest.param("mixture", "sine", marks=pytest.mark.slow),
        ("average", "ethanol"),
    ],
)
@pytest.mark.slow
def test_figures_render_equivalently_as_png_svg_and_pdf(kind, dataset_name):
    # At a lower resolution, the renderers snap thin lines to different pixels.
    page_setup = PageSetup(size="column", dpi=254)
    view = View(member_index=0, node_experts=range(2) if kind == "hierarchical" else None)
    scene = Scene(train_experiment(dataset_name, machine=kind, epochs=10, members=3), view)
    previous_machines = []
    if dataset_name == "moons":
        previous_machines = list(MACHINES.values())[: list(MACHINES).index(kind)]
    tested_tab_keys = SHARED_TAB_KEYS & {
        tab.key for machine in previous_machines for tab in load_machine_figures(machine).tabs
    }
    for tab_spec, figure in iter_tab_figures(scene):
        with open_canvas(figure, page_setup) as canvas:
            assert_content_fits_canvas(figure, canvas)
            if tab_spec.key in tested_tab_keys:
                continue  # The test of a previous kind compares the formats of this tab.
            png = encode_canvas(canvas, "png", page_setup.dpi)
            svg = encode_canvas(canvas, "svg", page_setup.dpi)
            pdf = encode_canvas(canvas, "pdf", page_setup.dpi)
        images = [
            png,
            run_converter(svg, "rsvg-convert", "--dpi-x=254", "--dpi-y=254"),
            run_converter(pdf, "pdftoppm", "-r", "254"),
        ]
        shapes = np.array([Image.open(io.BytesIO(image)).size[::-1] for image in images])
        expected_shape = shapes[0, 0], 1700 if figure.diagram else 850
        assert np.abs(shapes - expected_shape).max() <= 2
        png_thumbnail, *vector_thumbnails = (decode_pixels(image, (24, 24)) for image in images)
        assert png_thumbnail.std() > 5
        for thumbnail in vector_thumbnails:
            assert np.corrcoef(png_thumbnail.ravel(), thumbnail.ravel())[0, 1] > 0.9, figure.title
        title_word = figure.title.split()[-1]
        assert title_word in " ".join(extract_svg_texts(svg))
        assert title_word in run_converter(pdf, "pdftotext", "-", "-").decode()


@pytest.fixture(scope="module")
def many_class_run():
    """A run with 26 classes, 12 experts, and long or unusual names."""
    class_names = [
        *SPECIAL_CHARACTER_NAMES,
        "Длинное название класса",
        "μεγάλο όνομα",
        "a very long name " * 4,
    ]
    class_names += [f"class {index}" for index in range(26 - len(class_names))]
    dataset = make_dataset(np.random.default_rng(0).standard_normal((520, 2)), np.arange(520) % 26)
    columns = (
        Column("a long name for an input, with (units) and $ signs " * 2),
        Column("<i>ширина</i>"),
    )
    dataset = replace(dataset, target=Column("y", tuple(class_names)), columns=columns)
    return train_experiment(dataset, experts=12, epochs=5)


@pytest.mark.parametrize("size", ["column", "full", "slide"])
@pytest.mark.slow
def test_figures_with_26_classes_12_experts_and_long_names_fit_page(many_class_run, size):
    for figure in build_figures(many_class_run):
        assert_figure_fits_page(figure, PageSetup(size=size))


def test_names_and_label_overrides_are_rendered_literally(many_class_run):
    label_overrides = LabelOverrides(title=r"$\alpha$ & <co>", x_label="50% $")
    svg = render_figure(build_figures(many_class_run)[2], PageSetup(), "svg", label_overrides)
    expected_texts = {*SPECIAL_CHARACTER_NAMES, r"$\alpha$ & <co>", "50% $", "<i>ширина</i>"}
    assert expected_texts <= set(extract_svg_texts(svg))


def test_too_small_page_raises_input_error(many_class_run):
    page_setup = PageSetup(size="custom", width=50, height=40)
    with pytest.raises(InputError, match="page is too small"):
        render_figure(build_figures(many_class_run)[0], page_setup, "png")


def test_png_has_requested_size_resolution_and_greyscale():
    figure = build_figures(train_experiment("speech", epochs=3))[0]
    png = render_figure(figure, PageSetup(size="custom", width=127, height=102), "png")
    image = Image.open(io.BytesIO(png))
    assert image.width == 1500
    assert round(image.info["dpi"][0]) == 300
    assert image.height == pytest.approx(102 / 25.4 * 300, abs=1)
    grey_pixels = decode_pixels(render_figure(figure, PageSetup(grey=True, dpi=72), "png"))
    assert np.ptp(grey_pixels, axis=2).max() <= 1
    assert (grey_pixels[0, 0] == 255).all()


def test_figure_uses_fold_epoch_and_zoom_of_view():
    view = View(fold_index=1, step=4, view_limits=((300, 500), (2000, 2400)))
    figure = build_figures(train_experiment("speech", epochs=10), view)[0]
    assert figure.note.startswith("Fold 2 of 2, epoch 4.")
    with open_canvas(figure, PageSetup()) as canvas:
        assert (canvas.axes[0].get_xlim(), canvas.axes[0].get_ylim()) == view.view_limits


def test_step_strip_has_one_panel_per_epoch():
    scene = Scene(train_experiment("speech", epochs=30), View())
    tab_spec = find_tab(scene, "map", "decisions")
    figure = build_step_strip(scene, tab_spec, [0, 3, 10, 30])
    texts = extract_svg_texts(render_figure(figure, PageSetup(), "svg"))
    assert {"(a) Epoch 0", "(b) Epoch 3", "(c) Epoch 10", "(d) Epoch 30"} <= set(texts)
    assert len({stack[0].layers[0].pixels.tobytes() for _, stack in figure.panels}) == 4
    assert_figure_fits_page(figure, PageSetup())
    with pytest.raises(InputError, match="0 to 30, and not 31"):
        build_step_strip(scene, tab_spec, [31])


@pytest.mark.slow
def test_study_figures_fit_page_and_appear_in_report(tmp_path):
    project = run_to_completion(open_project(FIXTURES_DIRECTORY / "projects" / "version-1.moe"))
    for study in project.studies.values():
        for blocks in build_study_tabs(study).values():
            if figure := build_export_figure(blocks):
                assert_figure_fits_page(figure, PageSetup(size="column"))
                assert_figure_fits_page(figure, PageSetup())
    export_task = export_all(
        scene=Scene(project.run, View()),
        output_directory=ExportDirectory(tmp_path),
        page_setup=PageSetup(dpi=72),
        figure_format="png",
        script="",
        studies=project.studies.values(),
    )
    report_html = run_to_completion(export_task).read_text(encoding="utf-8")
    for title in (
        "table 2",
        "Paired differences",
        "The sweep",
        "Bias and variance against members",
    ):
        assert title in report_html


@pytest.mark.parametrize(
    ("dataset_name", "kind"),
    [
        ("speech", "fuzzy"),
        ("ctg", "fuzzy"),
        ("ctg", "bagging"),
        ("sonar", "filtering"),
        ("mcycle", "mixture"),
    ],
)
@pytest.mark.slow
def test_narrow_figures_are_legible(dataset_name, kind):
    run = train_experiment(dataset_name, machine=kind, epochs=3, members=8)
    figures = build_figures(run, View(member_index=0))
    assert len(figures) > 5
    for figure in figures:
        with open_canvas(figure, PageSetup(size="column")) as canvas:
            assert_content_fits_canvas(figure, canvas)
            assert_figure_is_legible(figure, canvas)


def test_short_note_reports_omitted_members_and_slice():
    run = train_experiment("sonar", machine="bagging", members=40)
    notes_by_title = {
        figure.title: PageSetup(size="column").select_note(figure)
        for figure in build_figures(run, View(layer_overrides={"background": True}))
    }
    assert notes_by_title["Decisions"] == "Fold 1 of 2, 40 members. The background is a slice."
    assert "The first 10 of 40 are drawn." in notes_by_title["The members and the committee"]
    assert "The first 30 of 40 are drawn." in notes_by_title["The members' boundaries, in a slice"]


def test_panels_with_shared_axes_have_one_label_per_axis():
    scene = Scene(train_experiment("speech", epochs=3), View())
    (figure,) = build_tab_export_items(scene, find_tab(scene, "map", "parts"))
    texts = extract_svg_texts(render_figure(figure, PageSetup(size="column"), "svg"))
    assert len(figure.panels) == 5
    assert texts.count("F1 (Hz)") == 1
    assert texts.count("F2 (Hz)") == 1


def test_step_strip_note_and_limits_apply_to_all_panels():
    scene = Scene(train_experiment("moons", machine="adaboost", members=6), View())
    figure = build_step_strip(scene, find_tab(scene, "map", "weights"), [1, 3, 6])
    assert not re.search(r"(member|round) \d", figure.note, re.IGNORECASE)
    assert len({stack[0].x_axis.limits for _, stack in figure.panels}) == 1


def test_page_setup_can_omit_title_legend_and_note_and_use_serif_font():
    figure = build_figures(train_experiment("speech", epochs=3))[0]
    minimal_setup = PageSetup(title=False, legend=False, note=False, serif=True)
    minimal_svg = render_figure(figure, minimal_setup, "svg")
    default_texts = extract_svg_texts(render_figure(figure, PageSetup(), "svg"))
    for prefix in (figure.title, figure.legend[0].label, "Fold 1 of 2"):
        assert any(text.startswith(prefix) for text in default_texts)
        assert not any(text.startswith(prefix) for text in extract_svg_texts(minimal_svg))
    assert b"Serif" in minimal_svg


def test_animation_is_gif_with_one_frame_per_round():
    scene = Scene(train_experiment("moons", machine="adaboost", members=4), View())
    animation_task = render_animation(
        scene, find_tab(scene, "map", "weights"), PageSetup(size="column"), LabelOverrides()
    )
    gif = Image.open(io.BytesIO(run_to_completion(animation_task)))
    assert gif.format == "GIF"
    assert gif.n_frames == 4
