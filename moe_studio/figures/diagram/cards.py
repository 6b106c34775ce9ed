"""The cards of the block diagram: the input, a member, the gate and the committee."""

from collections.abc import Callable

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.diagram.card_contents import (
    build_gate_sketch,
    build_importance_bars,
    describe_member_kind,
)
from moe_studio.figures.diagram.primitives import (
    LINE_HEIGHT,
    Position,
    build_labelled_bars,
    build_probe_inset,
    build_wrapped_bars,
    compute_wrapped_bars_height,
)
from moe_studio.figures.diagram.single_layer import find_linear_gate_layer
from moe_studio.figures.diagram.style import DiagramStyle
from moe_studio.figures.diagram.text_metrics import estimate_text_width, select_short_names
from moe_studio.figures.maps.rows import locate_probe
from moe_studio.figures.maps.thumbnails import (
    build_thumbnail_layers,
    build_thumbnail_rows,
    get_cached_layers,
    select_thumbnail_rows,
)
from moe_studio.figures.scene.probe import format_input_value
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.forward_pass import ForwardPass
from moe_studio.figures.spec.arithmetic import format_fixed
from moe_studio.figures.spec.description import (
    Box,
    Colour,
    DiagramElement,
    DiagramNode,
    Layer,
    Link,
    Stroke,
    TextElement,
)
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.figures.spec.palette import GATE_COLOUR, get_class_colour
from moe_studio.figures.spec.wrapping import BOLD_WIDTH_FACTOR
from moe_studio.machines.framework.model import COMMITTEE_INDEX, GATE_INDEX

#: Card sizes are (width, height) in diagram units.
INPUT_CARD_SIZE = (156, 168)
MEMBER_CARD_SIZE = (262, 96)
MEMBER_INSET_SIZE = (98, 68)
GATE_CARD_SIZE = (156, 166)
#: The size with `MAX_BARS` single-line bars.
COMMITTEE_CARD_SIZE = (166, 224)
TITLE_HEIGHT = 23
CARD_PADDING = 7
MAX_BARS = 4
#: Allows for a font size that is rounded up in a small diagram.
SUBTITLE_WIDTH_FACTOR = 1.1
#: The maximum width of a class name in a member card.
MAX_CLASS_NAME_WIDTH = 90


class CardBuilder:
    """Builds the elements of each card for one forward pass, given the card's top left corner."""

    def __init__(self, scene: Scene, forward_pass: ForwardPass, style: DiagramStyle) -> None:
        self._scene = scene
        self._forward_pass = forward_pass
        self._style = style
        self._probe_position = locate_probe(scene, forward_pass.probe)
        #: Without a background, a map plots only the rows, coloured by prediction.
        self._has_background = (
            scene.is_layer_visible("background") or not scene.projection.slice_note
        )

        outputs = forward_pass.committee_outputs
        ranked_classes = sorted(forward_pass.present_classes, key=lambda index: -outputs[index])
        candidate_classes = list(dict.fromkeys([forward_pass.output_index, *ranked_classes]))
        #: The classes with bars: that of `output_index`, and those with the largest outputs.
        self.bar_class_indices = sorted(candidate_classes[:MAX_BARS])

        class_names = tuple(scene.dataset.classes)
        max_name_width = MAX_CLASS_NAME_WIDTH
        if forward_pass.offset is not None:
            max_name_width -= 12
        #: The class names for member cards. The committee card displays the full names.
        self.short_class_names = select_short_names(class_names, max_name_width)
        self._has_abbreviated_names = self.short_class_names != class_names

    @property
    def committee_card_size(self) -> Position:
        width, default_height = COMMITTEE_CARD_SIZE
        bars_height: float
        if self._has_abbreviated_names:
            named_values, predicted_name = self._list_class_values(
                self._compute_committee_predictions(), uses_full_names=True
            )
            content_width = width - 2 * CARD_PADDING
            bars_height = compute_wrapped_bars_height(content_width, named_values, predicted_name)
        else:
            line_count = len(self.bar_class_indices) if self._scene.dataset.classes else 2
            bars_height = LINE_HEIGHT * line_count
        return width, default_height - LINE_HEIGHT * MAX_BARS + bars_height

    def build_input_card(self, top_left: Position) -> list[DiagramElement]:
        left, top = top_left
        content_left = left + CARD_PADDING
        content_width = INPUT_CARD_SIZE[0] - 2 * CARD_PADDING
        row_index = self._forward_pass.probe.row_index
        subtitle = ""
        if row_index is not None:
            subtitle = f"row {self._scene.dataset.row_numbers[row_index]:,}"

        elements = self._build_frame(top_left, INPUT_CARD_SIZE, "Input", "muted", subtitle)
        elements += self._build_inset(
            top_left, (content_width, 104), "input", self._build_row_layers
        )
        for index, (name, value_text) in enumerate(self._format_probe_coordinates()):
            y = top + TITLE_HEIGHT + 107 + (index + 0.5) * LINE_HEIGHT
            name_width = max(20, content_width - estimate_text_width(value_text) - 6)
            content_right = content_left + content_width
            elements += [
                TextElement(content_left, y, elide_text(name), max_width=name_width),
                TextElement(content_right, y, value_text, "right", max_width=content_width - 20),
            ]
        return elements

    def build_member_card(self, top_left: Position, member_index: int) -> list[DiagramElement]:
        scene = self._scene
        left, top = top_left
        width, height = MEMBER_CARD_SIZE
        is_muted = member_index in scene.muted_members
        predictions = self._forward_pass.predictions[member_index]

        def build_layers() -> list[Layer]:
            row_layers = self._style.build_row_layers(scene, member_index)
            return [*build_thumbnail_layers(scene.unmuted_scene, member_index), *row_layers]

        elements = self._build_frame(
            top_left,
            MEMBER_CARD_SIZE,
            title=scene.get_member_name(member_index),
            colour=self._forward_pass.member_colours[member_index],
            subtitle="muted" if is_muted else self._style.get_subtitle(scene, member_index),
            member_index=member_index,
            kind=describe_member_kind(scene.committee.members[member_index]),
        )
        if self._has_background:
            elements += self._build_inset(
                top_left, MEMBER_INSET_SIZE, member_index, build_layers, predictions
            )
        else:
            bars_top_left = (left + CARD_PADDING, top + TITLE_HEIGHT)
            elements += build_importance_bars(
                scene, member_index, bars_top_left, MEMBER_INSET_SIZE[0]
            )
        elements += self._build_prediction_elements(
            (left + 112, top + TITLE_HEIGHT), width - 112 - CARD_PADDING, predictions
        )
        if is_muted:
            x_range = (left + 3, left + width - 3)
            y_range = (top + TITLE_HEIGHT, top + height - 3)
            elements.append(Box(x_range, y_range, "background", alpha=0.65))
        return elements

    def build_gate_card(self, top_left: Position, title: str) -> list[DiagramElement]:
        scene = self._scene
        left, top = top_left
        content_width = GATE_CARD_SIZE[0] - 2 * CARD_PADDING
        elements = self._build_frame(
            top_left,
            GATE_CARD_SIZE,
            title=title,
            colour=GATE_COLOUR,
            subtitle=self._style.get_subtitle(scene, GATE_INDEX),
            member_index=GATE_INDEX,
        )
        if gate_layer := find_linear_gate_layer(scene):
            sketch_top_left = (left + CARD_PADDING, top + TITLE_HEIGHT)
            elements += build_gate_sketch(
                gate_layer, self._forward_pass.member_colours, sketch_top_left, (content_width, 68)
            )
        else:
            elements += self._build_inset(
                top_left,
                (content_width, 68),
                cache_key=GATE_INDEX,
                build_layers=lambda: build_thumbnail_layers(scene, GATE_INDEX),
            )
        gate_weights = self._forward_pass.gate_weights
        named_values = [
            (f"g{index + 1}", float(gate_weights[index]), colour)
            for index, colour in self._forward_pass.member_colours.items()
        ]
        bars_top_left = (left + CARD_PADDING, top + TITLE_HEIGHT + 71)
        return elements + build_labelled_bars(bars_top_left, content_width, named_values)

    def build_committee_card(self, top_left: Position) -> list[DiagramElement]:
        scene = self._scene
        left, top = top_left
        content_width = COMMITTEE_CARD_SIZE[0] - 2 * CARD_PADDING
        title = "Committee" if scene.run.experiment.machine.is_committee else "Prediction"
        predictions = self._compute_committee_predictions()

        def build_layers() -> list[Layer]:
            row_layers = self._build_row_layers() if self._has_background else []
            return [*build_thumbnail_layers(scene, COMMITTEE_INDEX), *row_layers]

        elements = self._build_frame(top_left, self.committee_card_size, title, "foreground")
        elements += self._build_inset(
            top_left, (content_width, 124), COMMITTEE_INDEX, build_layers, predictions
        )
        bars_top_left = (left + CARD_PADDING, top + TITLE_HEIGHT + 127)
        return elements + self._build_prediction_elements(
            bars_top_left, content_width, predictions, is_committee=True
        )

    def _compute_committee_predictions(self) -> Array:
        """Return the committee's outputs at the probe, as probabilities if they are log-odds."""
        committee = self._scene.committee
        if committee.is_binary_logit:
            return committee.predict_probabilities(self._forward_pass.probe.x)[:, 0]
        return self._forward_pass.committee_outputs

    def _format_probe_coordinates(self) -> list[tuple[str, str]]:
        """Return the name and the formatted probe coordinate for each axis of the map."""
        scene = self._scene
        plane = scene.projection.plane
        if plane.kind == "inputs":
            input_names = scene.fold.preprocessor.input_names
            raw_values = self._forward_pass.probe.raw_values
            input_indices = [input_names.index(name) for name in (plane.x, plane.y) if name]
            return [
                (input_names[index], format_input_value(scene, index, raw_values[index]))
                for index in input_indices
            ]
        return [
            (label.partition(" (")[0], format_fixed(value, 2))
            for label, value in zip(scene.projection.axis_labels, self._probe_position, strict=True)
            if label
        ]

    def _build_row_layers(self) -> list[Layer]:
        return [build_thumbnail_rows(self._scene, select_thumbnail_rows(self._scene))]

    def _build_frame(
        self,
        top_left: Position,
        size: Position,
        title: str,
        colour: str,
        subtitle: str = "",
        member_index: int | None = None,
        kind: str = "",
    ) -> list[DiagramElement]:
        """Return a card's outline and header. With `member_index`, it links to the Inside tab."""
        left, top = top_left
        width, height = size
        link = None
        if member_index is not None:
            link = Link("map", "inside", {"member_index": member_index})
        kind_left = left + CARD_PADDING + BOLD_WIDTH_FACTOR * estimate_text_width(title) + 5
        kind_elements = []
        header_end = kind_left
        if kind.lower() not in title.lower():
            kind_elements.append(TextElement(kind_left, top + 12.5, kind))
            header_end += estimate_text_width(kind) + 3
        subtitle_width = left + width - CARD_PADDING - header_end
        if SUBTITLE_WIDTH_FACTOR * estimate_text_width(subtitle) > subtitle_width:
            subtitle = subtitle.partition(", ")[0]  # An elided number would be misread.
        return [
            DiagramNode(
                x_range=(left, left + width),
                y_range=(top, top + height),
                outline=Stroke(colour, 2),
                tooltip=f"Open {title}" if link else "",
                link=link,
            ),
            TextElement(left + CARD_PADDING, top + 12.5, title, is_bold=True),
            *kind_elements,
            TextElement(
                x=left + width - CARD_PADDING,
                y=top + 12.5,
                text=subtitle,
                align="right",
                colour="muted",
                max_width=subtitle_width,
            ),
        ]

    def _build_inset(
        self,
        top_left: Position,
        size: Position,
        cache_key: int | str,
        build_layers: Callable[[], list[Layer]],
        predictions: Array | None = None,
    ) -> list[DiagramElement]:
        """Return the thumbnail map of the card at `top_left`.

        For regression on one input, the probe is drawn on the curve, at `predictions[0]`.
        """
        scene = self._scene
        probe_position = self._probe_position
        is_univariate_regression = not scene.dataset.classes and scene.train_rows.input_count == 1
        if predictions is not None and is_univariate_regression:
            probe_y = predictions[0]
            if (
                scene.committee.initial_prediction is not None
                and self._forward_pass.offset is not None
                and cache_key != COMMITTEE_INDEX
            ):
                probe_y += self._forward_pass.offset[0]
            probe_position = np.array([probe_position[0], probe_y])
        inset_top_left = (top_left[0] + CARD_PADDING, top_left[1] + TITLE_HEIGHT)
        layers = get_cached_layers(scene, cache_key, build_layers)
        return build_probe_inset(scene, inset_top_left, size, layers, probe_position)

    def _build_prediction_elements(
        self, top_left: Position, width: float, predictions: Array, is_committee: bool = False
    ) -> list[DiagramElement]:
        """Return a labelled number for regression or log-odds, and class bars otherwise."""
        dataset = self._scene.dataset
        is_log_odds = self._scene.committee.is_binary_logit and not is_committee
        if dataset.classes and not is_log_odds:
            return self._build_class_bars(top_left, width, predictions, is_committee)
        left, top = top_left
        label = "log-odds" if is_log_odds else elide_text(dataset.target.name)
        text = self._forward_pass.format_prediction(predictions[self._forward_pass.output_index])
        return [
            TextElement(left, top + 0.5 * LINE_HEIGHT, label, colour="muted", max_width=width),
            TextElement(left, top + 1.5 * LINE_HEIGHT, text, is_bold=is_committee, max_width=width),
        ]

    def _list_class_values(
        self, predictions: Array, uses_full_names: bool
    ) -> tuple[list[tuple[str, float, Colour]], str]:
        """Return each class bar's name, value and colour, and the predicted class's name."""

        def format_name(class_index: int) -> str:
            if uses_full_names:
                return self._format_full_class_name(class_index)
            return self.short_class_names[class_index]

        named_values = [
            (format_name(index), float(predictions[index]), get_class_colour(index))
            for index in self._select_bar_classes(predictions)
        ]
        return named_values, format_name(self._forward_pass.predicted_class)

    def _select_bar_classes(self, predictions: Array) -> list[int]:
        """Return `bar_class_indices`, with the largest of `predictions` replacing the smallest."""
        class_indices = set(self.bar_class_indices)
        top_class = int(predictions.argmax())
        if top_class not in class_indices:
            replaceable_classes = class_indices - {self._forward_pass.output_index}
            class_indices.remove(min(replaceable_classes, key=lambda index: predictions[index]))
            class_indices.add(top_class)
        return sorted(class_indices)

    def _build_class_bars(
        self, top_left: Position, width: float, predictions: Array, is_committee: bool
    ) -> list[DiagramElement]:
        uses_full_names = is_committee and self._has_abbreviated_names
        named_values, predicted_name = self._list_class_values(predictions, uses_full_names)
        if not is_committee:
            return build_labelled_bars(top_left, width, named_values)
        if uses_full_names:
            return build_wrapped_bars(top_left, width, named_values, predicted_name)

        # Swatches identify each class colour on the maps even if its bar has zero length.
        left, top = top_left
        line_centres = top + (np.arange(len(named_values)) + 0.5) * LINE_HEIGHT
        swatches = [
            Box((left, left + 5), (y - 5, y + 5), colour)
            for y, (_, _, colour) in zip(line_centres, named_values, strict=True)
        ]
        bars = build_labelled_bars((left + 8, top), width - 8, named_values, predicted_name)
        return [*swatches, *bars]

    def _format_full_class_name(self, class_index: int) -> str:
        """Return the class name, prefixed by its number if member cards display only numbers."""
        full_name = elide_text(self._scene.dataset.classes[class_index], 60)
        short_name = self.short_class_names[class_index]
        return f"{short_name} {full_name}" if short_name == f"({class_index + 1})" else full_name
