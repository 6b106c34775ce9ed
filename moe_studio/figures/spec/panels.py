"""Arrangement of several figures as the panels of one figure."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from moe_studio.figures.spec.description import Block, Figure, Layer, LegendKey, Points

#: With more panels than this, marker sizes are multiplied by `REDUCED_MARKER_SCALE`.
MAX_FULL_SIZE_PANELS = 3
REDUCED_MARKER_SCALE = 0.6


def arrange_side_by_side(
    figures: Sequence[Figure], caption: str = "", caveat: str = ""
) -> list[Block]:
    """Return `figures` as adjacent panels.

    Each panel gets `caption`, followed by the sentences that all of the captions share. The same
    applies to `caveat`.
    """
    if len(figures) > MAX_FULL_SIZE_PANELS:
        figures = [
            replace(figure, layers=[*map(_shrink_markers, figure.layers)]) for figure in figures
        ]
    caption = f"{caption} {find_common_sentences([figure.caption for figure in figures])}".strip()
    caveat = f"{caveat} {find_common_sentences([figure.caveat for figure in figures])}".strip()
    return [
        replace(figure, caption=caption, caveat=caveat, is_beside_previous=index > 0)
        for index, figure in enumerate(figures)
    ]


def _shrink_markers(layer: Layer) -> Layer:
    return (
        replace(layer, size=REDUCED_MARKER_SCALE * layer.size)
        if isinstance(layer, Points)
        else layer
    )


def find_common_sentences(texts: Sequence[str]) -> str:
    """Return the sentences that occur in all `texts`, in the order of the first text."""
    first_sentences, *other_sentence_lists = (re.split(r"(?<=\.) ", text) for text in texts)
    return " ".join(
        sentence
        for sentence in first_sentences
        if all(sentence in sentences for sentences in other_sentence_lists)
    )


def merge_legends(legends: Iterable[Sequence[LegendKey]]) -> list[LegendKey]:
    return list({key.label: key for legend in legends for key in legend}.values())
