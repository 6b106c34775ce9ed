"""The saved forms of data sets, of their sources and of the painting."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self, cast

from pydantic import InstanceOf, NonNegativeInt

from moe_studio.common.note_record import NoteRecord, RoleName
from moe_studio.common.records import (
    Items,
    JsonObject,
    NewerVersionError,
    Record,
    SavedArray,
    map_to_key,
)
from moe_studio.data.dataset import Column, Dataset, Distribution
from moe_studio.data.generators import (
    GENERATORS,
    SamplingSettings,
    build_distribution,
    get_distribution_parameters,
)
from moe_studio.data.load import LoadedData
from moe_studio.data.painting import Painting
from moe_studio.data.roles.assignment import ColumnRole, RoleAssignment
from moe_studio.data.source import DataSource, Format, HoldoutFile
from moe_studio.data.steps.documents import AnyStep
from moe_studio.experiment.records import restore_settings
from moe_studio.project.records.identifiers import IdentifiersRecord
from moe_studio.settings import get_setting_values

type _DecimalSeparator = Literal[".", ","]
type _Range = tuple[float, float]
#: The content of a data file, which a project holds as {"file": the name of a zip entry}.
type _FileContent = InstanceOf[bytes]


class ColumnRecord(Record):
    """The saved form of a `Column`."""

    name: Annotated[str, map_to_key("name")]
    levels: Annotated[Items[str] | None, map_to_key("levels")]
    unit: Annotated[str, map_to_key("unit")] = ""
    decimal_separator: Annotated[_DecimalSeparator, map_to_key("decimal")] = "."

    @classmethod
    def from_column(cls, column: Column) -> Self:
        return cls(
            name=column.name,
            levels=column.levels,
            unit=column.unit,
            decimal_separator=cast(_DecimalSeparator, column.decimal_separator),
        )

    def to_column(self) -> Column:
        return Column(
            name=self.name,
            levels=self.levels,
            unit=self.unit,
            decimal_separator=self.decimal_separator,
        )


class DistributionRecord(Record):
    """The saved form of the `Distribution` of generated rows."""

    generator_key: Annotated[str, map_to_key("key")]
    noise: Annotated[float, map_to_key("noise")]
    label_noise: Annotated[float, map_to_key("label_noise")]

    @classmethod
    def from_distribution(cls, distribution: Distribution) -> Self:
        generator_key, noise, label_noise = get_distribution_parameters(distribution)
        return cls(generator_key=generator_key, noise=noise, label_noise=label_noise)

    def to_distribution(self) -> Distribution:
        if self.generator_key not in GENERATORS:
            raise NewerVersionError(self.generator_key)
        return build_distribution(self.generator_key, self.noise, self.label_noise)


class DatasetRecord(Record):
    """The saved form of a `Dataset`: the parsed rows that were used for training."""

    name: Annotated[str, map_to_key("name")]
    x: Annotated[SavedArray, map_to_key("x")]
    y: Annotated[SavedArray, map_to_key("y")]
    columns: Annotated[Items[ColumnRecord], map_to_key("columns")]
    target: Annotated[ColumnRecord, map_to_key("target")]
    row_numbers: Annotated[SavedArray, map_to_key("row_numbers")]
    notes: Annotated[Items[NoteRecord], map_to_key("notes")]
    credit: Annotated[str, map_to_key("credit")]
    axis_labels: Annotated[dict[str, str], map_to_key("labels")]
    distribution: Annotated[DistributionRecord | None, map_to_key("generator")]
    bayes_error: Annotated[float | None, map_to_key("least_error")]
    holdout_mask: Annotated[SavedArray | None, map_to_key("held_out")]
    groups: Annotated[SavedArray | None, map_to_key("groups")]
    flipped_mask: Annotated[SavedArray | None, map_to_key("flipped")] = None
    time_ranks: Annotated[SavedArray | None, map_to_key("time_ranks")] = None
    identifiers: Annotated[IdentifiersRecord | None, map_to_key("identifiers")] = None
    steps: Annotated[Items[AnyStep], map_to_key("steps")] = ()

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        distribution = None
        if dataset.distribution:
            distribution = DistributionRecord.from_distribution(dataset.distribution)
        cells = dataset.identifier_cells
        return cls(
            name=dataset.name,
            x=dataset.x,
            y=dataset.y,
            columns=tuple(map(ColumnRecord.from_column, dataset.columns)),
            target=ColumnRecord.from_column(dataset.target),
            row_numbers=dataset.row_numbers,
            notes=tuple(map(NoteRecord.from_note, dataset.notes)),
            credit=dataset.credit,
            axis_labels=dict(dataset.axis_labels),
            distribution=distribution,
            bayes_error=dataset.bayes_error,
            holdout_mask=dataset.holdout_mask,
            groups=dataset.groups,
            flipped_mask=dataset.flipped_mask,
            time_ranks=dataset.time_ranks,
            identifiers=IdentifiersRecord.from_cells(cells) if cells else None,
            steps=cast("tuple[AnyStep, ...]", dataset.steps),
        )

    def to_dataset(self) -> Dataset:
        if self.y.ndim != 1 or self.x.shape != (len(self.y), len(self.columns)):
            raise ValueError(
                f"x has shape {self.x.shape} and y has shape {self.y.shape}, "
                f"which do not match {len(self.columns)} columns"
            )
        return Dataset(
            name=self.name,
            x=self.x,
            y=self.y,
            columns=tuple(column.to_column() for column in self.columns),
            target=self.target.to_column(),
            row_numbers=self.row_numbers,
            notes=tuple(note.to_note() for note in self.notes),
            credit=self.credit,
            axis_labels=self.axis_labels,
            distribution=self.distribution.to_distribution() if self.distribution else None,
            bayes_error=self.bayes_error,
            holdout_mask=self.holdout_mask,
            groups=self.groups,
            flipped_mask=self.flipped_mask,
            time_ranks=self.time_ranks,
            identifier_cells=self.identifiers.to_cells() if self.identifiers else None,
            steps=self.steps,
        )


class FormatRecord(Record):
    """The saved form of a `Format`: the options for parsing a data file."""

    encoding: Annotated[str | None, map_to_key("encoding")]
    separator: Annotated[str | None, map_to_key("separator")]
    decimal_separator: Annotated[_DecimalSeparator | None, map_to_key("decimal")]
    header: Annotated[NonNegativeInt | None, map_to_key("header")]
    sheet_name: Annotated[str | None, map_to_key("sheet")]
    label_matching: Annotated[Literal["merge", "exact"] | None, map_to_key("labels")] = None
    missing_values: Annotated[tuple[str, ...] | None, map_to_key("missing_values")] = None

    @classmethod
    def from_format(cls, file_format: Format) -> Self:
        return cls(
            encoding=file_format.encoding,
            separator=file_format.separator,
            decimal_separator=cast("_DecimalSeparator | None", file_format.decimal),
            header=file_format.header,
            sheet_name=file_format.sheet,
            label_matching=file_format.labels,
            missing_values=file_format.missing_values,
        )

    def to_format(self) -> Format:
        return Format(
            encoding=self.encoding,
            separator=self.separator,
            decimal=self.decimal_separator,
            header=self.header,
            sheet=self.sheet_name,
            labels=self.label_matching,
            missing_values=self.missing_values,
        )


class ColumnRoleRecord(Record):
    """The saved form of a `ColumnRole`."""

    name: Annotated[str, map_to_key("name")]
    role: Annotated[RoleName, map_to_key("role")]
    reason: Annotated[str, map_to_key("reason")]

    @classmethod
    def from_column_role(cls, column_role: ColumnRole) -> Self:
        return cls(name=column_role.name, role=column_role.role, reason=column_role.reason)

    def to_column_role(self) -> ColumnRole:
        return ColumnRole(name=self.name, role=self.role, reason=self.reason)


class SourceRecord(Record):
    """The saved form of `LoadedData`: the options that the user set, and the resolved options."""

    name: Annotated[str, map_to_key("name")]
    #: `None` for built-in and generated data, and empty for a painting.
    content: Annotated[_FileContent | None, map_to_key("file")]
    #: The name and the content of a second file that supplied the holdout rows.
    holdout_file: Annotated[tuple[str, _FileContent] | None, map_to_key("test")] = None
    user_format: Annotated[FormatRecord, map_to_key("chosen_format")]
    user_roles: Annotated[dict[str, RoleName], map_to_key("chosen_roles")]
    user_task: Annotated[Literal["classification", "regression"] | None, map_to_key("chosen_task")]
    sampling: Annotated[JsonObject, map_to_key("sampling")]
    resolved_format: Annotated[FormatRecord, map_to_key("format")]
    resolved_roles: Annotated[Items[ColumnRoleRecord], map_to_key("columns")]
    dataset_index: Annotated[NonNegativeInt, map_to_key("dataset")]

    @classmethod
    def from_loaded_data(cls, loaded_data: LoadedData, dataset_index: int) -> Self:
        """Return the record of `loaded_data`. Projects get shared, so paths become file names."""
        source = loaded_data.source
        holdout_file = None
        if source.holdout_file:
            assert source.holdout_file.content is not None  # Loading has read the file.
            holdout_file = Path(source.holdout_file.name).name, source.holdout_file.content
        column_roles = loaded_data.roles.columns if loaded_data.roles else ()
        return cls(
            name=Path(source.name).name,
            content=source.content,
            holdout_file=holdout_file,
            user_format=FormatRecord.from_format(source.format),
            user_roles=dict(source.roles),
            user_task=source.task,
            sampling=get_setting_values(source.sampling),
            resolved_format=FormatRecord.from_format(loaded_data.format),
            resolved_roles=tuple(map(ColumnRoleRecord.from_column_role, column_roles)),
            dataset_index=dataset_index,
        )

    def to_loaded_data(self, datasets: Sequence[Dataset]) -> LoadedData:
        dataset = datasets[self.dataset_index]
        source = DataSource(
            name=self.name,
            content=self.content,
            format=self.user_format.to_format(),
            roles=self.user_roles,
            task=self.user_task,
            sampling=restore_settings(SamplingSettings, self.sampling),
            holdout_file=HoldoutFile(*self.holdout_file) if self.holdout_file else None,
            steps=dataset.steps,
        )
        # Otherwise `name` would be read as a path, and a project must not refer to other files.
        if self.content is None and not source.builtin_key:
            raise NewerVersionError(self.name)
        roles = RoleAssignment(
            columns=tuple(role.to_column_role() for role in self.resolved_roles),
            task="classification" if dataset.classes else "regression",
        )
        return LoadedData(source, dataset, roles, self.resolved_format.to_format())


class PaintingRecord(Record):
    """The saved form of a `Painting`."""

    points: Annotated[SavedArray, map_to_key("points")]
    class_codes: Annotated[SavedArray, map_to_key("codes")]
    axis_names: Annotated[tuple[str, str], map_to_key("axes")]
    target_name: Annotated[str, map_to_key("target")]
    classes: Annotated[Items[str], map_to_key("classes")]
    view_limits: Annotated[tuple[_Range, _Range], map_to_key("window")]
    canvas_kind: Annotated[Literal["plane", "line", "curve"], map_to_key("canvas")] = "plane"

    @classmethod
    def from_painting(cls, painting: Painting) -> Self:
        return cls(
            points=painting.points,
            class_codes=painting.class_codes,
            axis_names=painting.axis_names,
            target_name=painting.target_name,
            classes=painting.classes,
            view_limits=painting.view_limits,
            canvas_kind=painting.canvas_kind,
        )

    def to_painting(self) -> Painting:
        return Painting(
            points=self.points,
            class_codes=self.class_codes,
            axis_names=self.axis_names,
            target_name=self.target_name,
            classes=self.classes,
            view_limits=self.view_limits,
            canvas_kind=self.canvas_kind,
        )
