"""The intermediate form of every file format: numbered lines of text cells."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from moe_studio.common.notes import Note
from moe_studio.data.source import Format

#: A line number, counted from 1, and the cells of that line.
type RawRecord = tuple[int, list[str]]


@dataclass(frozen=True)
class ColumnDeclaration:
    """The properties of a column that the file declares, as ARFF and Orange headers do."""

    role: Literal["number", "category", "ignore"] | None = None
    is_target: bool = False
    #: The file lists the column's labels, so spelling variants are not merged.
    has_exact_labels: bool = False
    #: The declared type is numeric, which leaves `role` open: it may be an identifier.
    is_numeric: bool = False


@dataclass
class RecordStream:
    """The records of a file, and the metadata that its format reader determined."""

    lines: Iterator[RawRecord]
    #: The approximate length of `lines`, for progress and early size checks.
    estimated_line_count: int
    #: Fields that are `None` are later inferred from the cells.
    format: Format
    notes: list[Note] = field(default_factory=list)
    sheet_names: tuple[str, ...] = ()
    declarations: dict[int, ColumnDeclaration] = field(default_factory=dict)
    #: The last line has no line terminator.
    is_unterminated: bool = False
    #: A few non-ASCII tokens, undecoded, for previewing an encoding.
    encoding_sample: bytes = b""
    #: The column names, if the format declares them instead of having a header line.
    column_names: list[str] | None = None


@dataclass(frozen=True)
class TrainingFileFormat:
    """The number format of the training file, used to parse a file of new rows consistently."""

    #: The decimal separator of each input, by column name.
    decimal_separator_by_name: Mapping[str, str]
    #: The default decimal separator of the file.
    decimal_separator: str
