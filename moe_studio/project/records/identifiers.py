"""The saved form of a data set's row identifiers."""

from typing import Annotated, Self

from moe_studio.common.records import Items, Record, SavedArray, map_to_key
from moe_studio.data.reading.cells import NO_TOKEN, ColumnCells


class IdentifiersRecord(Record):
    """The saved form of `Dataset.identifier_cells`."""

    column_name: Annotated[str, map_to_key("name")]
    numbers: Annotated[SavedArray, map_to_key("numbers")]
    token_codes: Annotated[SavedArray | None, map_to_key("token_codes")]
    tokens: Annotated[Items[str], map_to_key("tokens")]

    @classmethod
    def from_cells(cls, cells: ColumnCells) -> Self:
        return cls(
            column_name=cells.name,
            numbers=cells.numbers,
            token_codes=cells.token_codes,
            tokens=tuple(cells.tokens),
        )

    def to_cells(self) -> ColumnCells:
        codes = self.token_codes
        if self.numbers.ndim != 1 or (codes is not None and codes.shape != self.numbers.shape):
            raise ValueError("numbers and token_codes must be vectors of equal length")
        if codes is not None and not ((codes >= NO_TOKEN) & (codes < len(self.tokens))).all():
            raise ValueError(f"token_codes must be from {NO_TOKEN} to {len(self.tokens) - 1}")
        return ColumnCells(self.column_name, self.numbers, codes, self.tokens)
