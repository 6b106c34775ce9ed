"""The settings that control the initialisation of centres and gates."""

from typing import Annotated, Literal

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import SettingError
from moe_studio.common.formatting import format_count, format_list
from moe_studio.data.preprocessing import MAX_Z_SCORE, Preprocessor
from moe_studio.settings import SettingMetadata, TextCodec

MAX_EXPERTS = 16
#: Each point has one coordinate per input, in the data's units.
type PointList = tuple[tuple[float, ...], ...]

START_METADATA = SettingMetadata(
    "Initialisation",
    "Spread begins with the input space already divided, which trains more reliably. Random "
    "begins with no such help, so that the division can be watched as it forms.",
    choice_labels=("Spread", "Random"),
    is_advanced=True,
)
type InitMethod = Literal["spread", "random"]


def _parse_points(text: str) -> PointList | None:
    """Parse `text`, in which semicolons separate points, and commas or spaces coordinates."""
    token_lists = (point_text.replace(",", " ").split() for point_text in text.split(";"))
    return tuple(tuple(map(float, tokens)) for tokens in token_lists if tokens) or None


def _format_points(points: PointList) -> str:
    return "; ".join(", ".join(f"{value:.15g}" for value in point) for point in points)


type ManualCentres = Annotated[
    PointList | None,
    SettingMetadata(
        "Centres",
        "Centres set by hand, in the data's units, in place of c-means. They can also be dragged "
        "on the map.",
        is_advanced=True,
        text_codec=TextCodec(_parse_points, _format_points, "390, 2450; 800, 1300"),
        is_data_specific=True,
    ),
]


def validate_centres(centres: PointList) -> None:
    """Raise `SettingError` unless there are 1 to `MAX_EXPERTS` centres of equal dimension."""
    if not 0 < len(centres) <= MAX_EXPERTS:
        raise SettingError(
            "centres", f"The number of centres must be from 1 to {MAX_EXPERTS}, got {len(centres)}."
        )
    dimensions = sorted({len(centre) for centre in centres})
    if len(dimensions) > 1:
        raise SettingError(
            "centres",
            "Centres must have the same count of coordinates, got "
            f"{format_list(map(str, dimensions))}. Separate centres with ';'.",
        )


def standardise_centres(centres: PointList, preprocessor: Preprocessor) -> Array:
    """Return `centres` standardised by `preprocessor`, with shape (centre, input)."""
    input_names = preprocessor.input_names
    if len(centres[0]) != len(input_names):
        raise SettingError(
            "centres",
            f"Each centre needs {format_count(len(input_names), 'number')} "
            f"({format_list(input_names, 6)}), got {len(centres[0])}. Separate centres with ';'.",
        )
    return preprocessor.standardise(np.array(centres)).T.clip(-MAX_Z_SCORE, MAX_Z_SCORE)
