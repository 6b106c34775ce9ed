"""The base classes of preparation steps."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

from pydantic import ConfigDict

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count
from moe_studio.common.records import Record, map_to_key
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.records import ColumnDeclaration
from moe_studio.data.reading.table import RawTable
from moe_studio.data.steps.cell_edits import remove_unused_tokens

#: The file that a table came from: the main file, a test file, or a file to predict.
type FileKind = Literal["training", "test", "prediction"]


@dataclass(frozen=True, eq=False)
class StepResult:
    """The table after a step, and the effect of that step."""

    table: RawTable
    #: The effect as a phrase, such as "59 rows dropped".
    summary: str = ""
    #: The rows that the step changed or dropped, as a mask over its input table.
    affected_mask: Array | None = None


class Step(Record):
    """One preparation step, which is also its own saved record.

    A step holds only constants that the user gave, so it cannot learn from holdout rows.
    """

    # Scripts may give a cell value or a column as a number.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    #: The name of this kind of step in menus.
    title: ClassVar[str]
    #: The files to which the step applies.
    file_kinds: ClassVar[tuple[FileKind, ...]] = ("training",)

    def describe(self) -> str:
        """Return a one-line imperative description without a final full stop."""
        raise NotImplementedError

    def apply(self, table: RawTable) -> StepResult:
        """Return the result of the step on `table`. Raise `InputError` if it cannot apply."""
        raise NotImplementedError


class ColumnStep(Step):
    """A step that reads or edits one column."""

    #: The name of the column in the file, or its number from 1.
    column: Annotated[str, map_to_key("column")]

    def replace_cells(
        self,
        table: RawTable,
        cells: ColumnCells,
        changed_mask: Array,
        declared_role: Literal["number", "category"] | None = None,
    ) -> StepResult:
        """Return the result of replacing `column` by `cells`, optionally declaring its type."""
        index = table.resolve_column_index(self.column)
        columns = (*table.columns[:index], remove_unused_tokens(cells), *table.columns[index + 1 :])
        declarations = dict(table.declarations)
        if declared_role:
            declaration = declarations.get(index, ColumnDeclaration())
            declarations[index] = replace(declaration, role=declared_role)
        return StepResult(
            replace(table, columns=columns, declarations=declarations),
            f"{format_count(int(changed_mask.sum()), 'cell')} changed",
            changed_mask,
        )

    def get_cells(self, table: RawTable) -> ColumnCells:
        return table.columns[table.resolve_column_index(self.column)]
