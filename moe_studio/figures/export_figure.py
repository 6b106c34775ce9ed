"""Figures and tables prepared for export, with the legends and notes that make them standalone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_list
from moe_studio.common.notes import omit_accepted
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import TabSpec
from moe_studio.figures.shared.notes import build_warning_summary, summarise_note_blocks
from moe_studio.figures.spec.arithmetic import build_derivation_table
from moe_studio.figures.spec.description import (
    Block,
    Derivation,
    Diagram,
    Figure,
    LegendKey,
    Stroke,
    Table,
    Text,
)
from moe_studio.figures.spec.panels import find_common_sentences, merge_legends
from moe_studio.figures.spec.readouts import build_curve_table, select_curves
from moe_studio.figures.tabs import list_available_tabs

MAX_PANELS = 12
MAX_MEMBER_KEYS = 32
#: A legend with a placeholder key lists the members instead only up to this total length.
MAX_KEYS_WITH_MEMBER_NAMES = 16
#: The resolution of an exported map's grid, relative to that on the screen.
PRINT_DETAIL_SCALE = 2.5


@dataclass(frozen=True, eq=False)
class ExportFigure:
    """One exported image: adjacent panels, each with a title and vertically stacked figures."""

    title: str
    panels: Sequence[tuple[str, Sequence[Figure]]]
    legend: Sequence[LegendKey]
    note: str
    #: A diagram to draw instead of the panels.
    diagram: Diagram | None = None
    #: The essential part of `note`: the fold, the step and any warnings.
    short_note: str = ""

    @property
    def curve_tables(self) -> list[Table]:
        """The values of each figure's curves. Stacked figures use the x label of the bottom one."""
        return [
            build_curve_table(figure, stack[-1].x_axis.label)
            for _, stack in self.panels
            for figure in stack
            if select_curves(figure)
        ]

    @property
    def axis_labels(self) -> tuple[str, str]:
        if self.diagram:
            return "", ""
        figures = self.panels[0][1]
        return figures[-1].x_axis.label, figures[0].y_axis.label


@dataclass(frozen=True)
class TabContent:
    """The blocks of a tab, and the other arguments of `build_export_items`."""

    blocks: Sequence[Block]
    member_keys: Sequence[LegendKey] = ()
    note: str = ""
    title: str = ""

    def build_items(self) -> list[ExportFigure | Table]:
        return build_export_items(self.blocks, self.member_keys, self.note, self.title)


@dataclass(frozen=True)
class StripTimeline:
    """The steps at which a strip can draw a tab's figure."""

    unit: str
    #: The displayed number of each consecutive step, starting at `first_step`.
    numbers: Sequence[int]
    first_step: int


def build_export_figure(
    blocks: Sequence[Block], member_keys: Sequence[LegendKey] = (), note: str = "", title: str = ""
) -> ExportFigure | None:
    """Combine the figures in `blocks` into one, or return `None` if there are none.

    `title` is used only if the figures are arranged side by side.
    """
    blocks = summarise_note_blocks(blocks)
    figures = [block for block in blocks if isinstance(block, Figure)]
    if not figures:
        return None
    figure_keys = [key for figure in figures for key in figure.legend]
    has_placeholder = any(key.is_placeholder for key in figure_keys)
    if has_placeholder and len(member_keys) + len(figure_keys) > MAX_KEYS_WITH_MEMBER_NAMES:
        member_keys = ()
    if member_keys:
        figure_keys = [key for key in figure_keys if not key.is_placeholder]
    figure_labels = {key.label for key in figure_keys}
    # A member that is named on an axis needs no key.
    figure_labels.update(name for figure in figures for _, name in figure.y_axis.ticks or ())
    legend = [key for key in member_keys if key.label not in figure_labels] + figure_keys
    printed_texts = [block.text for block in blocks if isinstance(block, Text) and block.is_printed]
    captions = dict.fromkeys(figure.caption for figure in figures)
    caveats = dict.fromkeys(figure.caveat for figure in figures)
    short_note = " ".join(filter(None, [note, *caveats, *_extract_warnings(blocks)]))
    note = " ".join(filter(None, [note, *captions, *printed_texts]))
    if figures[-1].is_beside_previous:
        panels = [(figure.title, [figure]) for figure in figures]
        legend = merge_legends(figure.legend for figure in figures)
        return ExportFigure(title or "Side by side", panels, legend, note, short_note=short_note)
    return ExportFigure(figures[0].title, [("", figures)], legend, note, short_note=short_note)


def summarise_warnings(scene: Scene) -> list[Text]:
    return build_warning_summary(omit_accepted(scene.run.notes, scene.view.accepted_warnings))


def _extract_warnings(blocks: Sequence[Block]) -> list[str]:
    text_blocks = (block for block in blocks if isinstance(block, Text))
    return [
        block.text
        for block in text_blocks
        if block.is_printed and block.variant in ("bad", "warning")
    ]


def build_export_items(
    blocks: Sequence[Block], member_keys: Sequence[LegendKey] = (), note: str = "", title: str = ""
) -> list[ExportFigure | Table]:
    """Return the contents of `blocks` in export order: diagrams, figure, derivations, tables."""
    blocks = summarise_note_blocks(blocks)
    export_figure = build_export_figure(blocks, member_keys, note, title)
    printed_texts = [block.text for block in blocks if isinstance(block, Text) and block.is_printed]
    items: list[ExportFigure | Table] = []
    for block in blocks:
        if isinstance(block, Diagram):
            diagram_note = " ".join([note, block.caption, *printed_texts]).strip()
            items.append(
                ExportFigure(block.title, panels=[], legend=[], note=diagram_note, diagram=block)
            )
    if export_figure:
        items.append(export_figure)
    derivations = [block for block in blocks if isinstance(block, Derivation)]
    tables = [build_derivation_table(derivations)] if derivations else []
    tables += [block for block in blocks if isinstance(block, Table)]
    warnings = _extract_warnings(blocks)
    for table in tables:
        items.append(replace(table, caption=" ".join([note, table.caption, *warnings]).strip()))
    return items


def build_tab_export_items(scene: Scene, tab_spec: TabSpec) -> list[ExportFigure | Table]:
    return build_tab_content(scene, tab_spec).build_items()


def build_tab_content(scene: Scene, tab_spec: TabSpec) -> TabContent:
    view = replace(scene.view, highlighted_member=None)
    scene = tab_spec.configure_scene(Scene(scene.run, view, PRINT_DETAIL_SCALE))
    note = f"{describe_fold_scope(scene, tab_spec)}, {scene.step_description}."
    blocks = [*tab_spec.build_complete_blocks(scene), *summarise_warnings(scene)]
    return TabContent(
        blocks,
        _build_member_keys(scene, tab_spec),
        "" if tab_spec.key == "folds" else note,
        tab_spec.get_title(scene),
    )


def count_setup_steps(scene: Scene, tab_spec: TabSpec) -> int:
    """Return the number of setup steps that the tab shows. Only the first map tab shows any."""
    first_map_tab = next(tab for tab in list_available_tabs(scene) if tab.panel == "map")
    return scene.setup_step_count if tab_spec.key == first_map_tab.key else 0


def get_strip_timeline(scene: Scene, tab_spec: TabSpec) -> StripTimeline:
    """Return the setup iterations for the map that shows them, and otherwise the training steps."""
    if iteration_count := count_setup_steps(scene, tab_spec):
        return StripTimeline("Iteration", range(iteration_count), first_step=-iteration_count)
    step_numbers = scene.model.step_numbers[: scene.step_count].tolist()
    return StripTimeline(scene.model.step_unit, step_numbers, first_step=0)


def build_step_strip(scene: Scene, tab_spec: TabSpec, step_numbers: Sequence[int]) -> ExportFigure:
    """Return the tab's figure at each of `step_numbers` of its `StripTimeline`, side by side."""
    timeline = get_strip_timeline(scene, tab_spec)
    available_numbers = timeline.numbers
    if not 0 < len(step_numbers) <= MAX_PANELS:
        raise InputError(f"A strip has from 1 to {MAX_PANELS} panels, got {len(step_numbers)}.")
    first_number, last_number = available_numbers[0], available_numbers[-1]
    invalid_numbers = [
        str(number) for number in step_numbers if not first_number <= number <= last_number
    ]
    if invalid_numbers:
        raise InputError(
            f"This run has {timeline.unit.lower()}s {first_number} to {last_number}, "
            f"and not {format_list(invalid_numbers)}."
        )
    # A long run stores only some epochs, so the nearest is used. The panel titles name them.
    steps = [
        min(range(len(available_numbers)), key=lambda step: abs(available_numbers[step] - number))
        for number in step_numbers
    ]
    labelled_figures = [
        build_figure_at_step(scene, tab_spec, timeline.first_step + step) for step in steps
    ]
    panels = [(step_label, figure.panels[0][1]) for step_label, figure in labelled_figures]
    merged_figures = merge_legends_and_notes([figure for _, figure in labelled_figures])
    return replace(merged_figures[-1], panels=panels)


def merge_legends_and_notes(export_figures: Sequence[ExportFigure]) -> list[ExportFigure]:
    """Return `export_figures` with the union of their legends and the intersection of notes."""
    legend = merge_legends(figure.legend for figure in export_figures)
    note = find_common_sentences([figure.note for figure in export_figures])
    short_note = find_common_sentences([figure.short_note for figure in export_figures])
    return [
        replace(figure, legend=legend, note=note, short_note=short_note)
        for figure in export_figures
    ]


def build_figure_at_step(scene: Scene, tab_spec: TabSpec, step: int) -> tuple[str, ExportFigure]:
    """Return the label of `step`, and the tab's figure at that step."""
    step_scene = tab_spec.configure_scene(
        Scene(scene.run, replace(scene.view, step=step, highlighted_member=None))
    )
    blocks = [*tab_spec.build_complete_blocks(step_scene), *summarise_warnings(scene)]
    export_figure = build_export_figure(
        blocks,
        _build_member_keys(step_scene, tab_spec),
        f"{describe_fold_scope(step_scene, tab_spec)}.",
        tab_spec.get_title(step_scene),
    )
    if export_figure is None:
        raise InputError(f"This tab has no figure at {step_scene.step_description}.")
    return step_scene.step_label.partition(" /")[0], export_figure


def describe_fold_scope(scene: Scene, tab_spec: TabSpec) -> str:
    if tab_spec.supports_fold_mean and len(scene.selected_folds) > 1:
        return f"Mean of {len(scene.selected_folds):,} folds"
    scope = f"Fold {scene.fold_index + 1} of {scene.run.fold_count:,}"
    if scene.muted_members:
        scope += f", without {scene.muted_names}"
    return scope


def iter_exported_tabs(scene: Scene) -> Iterator[TabSpec]:
    """Yield the tabs that a report of the run includes."""
    tabs = list_available_tabs(scene)
    excluded_tabs = (
        [tab for tab in tabs if tab.panel == "map"][1:] if scene.is_before_training else []
    )
    for tab in tabs:
        if tab not in excluded_tabs and (tab.key != "row" or scene.view.row_index is not None):
            yield tab


def _build_member_keys(scene: Scene, tab_spec: TabSpec) -> list[LegendKey]:
    """Return a key for each member, because an export has no thumbnails to identify the colours."""
    has_member_keys = (
        scene.is_layer_visible("legend") and 1 < len(scene.committee.members) <= MAX_MEMBER_KEYS
    )
    return [
        LegendKey(scene.get_member_name(index), Stroke(scene.get_member_colour(index), 5))
        for index in tab_spec.list_coloured_members(scene)
        if has_member_keys
    ]
