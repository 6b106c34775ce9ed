"""Declaration of settings, from which forms, tooltips, flags and messages are derived."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import (
    Any,
    Literal,
    TypeAliasType,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import annotated_types
import pydantic

from moe_studio.common.errors import SettingError


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings[S](cls: type[S]) -> type[S]:
    """Make `cls` a settings group: a frozen, validated dataclass.

    Every field must be annotated with `SettingMetadata`.
    """
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)
    pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=config)
    return cls


@dataclasses.dataclass(frozen=True)
class TextCodec:
    """The text representation of a compound value, for flags, lessons and text fields."""

    #: Raises `ValueError` for invalid text.
    parse: Callable[[str], Any]
    format: Callable[[Any], str]
    example: str


@dataclasses.dataclass(frozen=True)
class SettingMetadata(annotated_types.GroupedMetadata):
    """The label, help text, valid range and applicability of a setting."""

    label: str
    help: str
    minimum: float | None = None
    maximum: float | None = None
    step: float = 1
    #: Labels of a `Literal`'s values, in the same order.
    choice_labels: tuple[str, ...] = ()
    is_advanced: bool = False
    #: The name of a controlling setting, followed by its values for which this setting is active.
    active_when: tuple[Any, ...] = ()
    #: Whether the setting precedes the group's other settings, including inherited ones.
    is_listed_first: bool = False
    #: Whether the setting is inactive for regression.
    is_classification_only: bool = False
    #: Whether the setting is active only for generated data.
    is_generator_only: bool = False
    #: Whether the value is in the units of one data set, and is reset when other data are opened.
    is_data_specific: bool = False
    #: The text representation of a value that is not a number, a string or a boolean.
    text_codec: TextCodec | None = None

    def __iter__(self) -> Iterator[object]:
        if self.minimum is not None and self.maximum is not None:
            yield annotated_types.Ge(self.minimum)
            yield annotated_types.Le(self.maximum)


@dataclasses.dataclass(frozen=True)
class Setting:
    """The description of one field of a settings group, as the GUI and the CLI use it."""

    name: str
    metadata: SettingMetadata
    type: type
    default: Any
    #: Whether `None` is valid. It means that the value is selected automatically.
    supports_auto: bool
    choices: Mapping[str, str]

    @property
    def allowed_values_text(self) -> str:
        if self.choices:
            return "one of " + ", ".join(self.choices)
        if self.metadata.text_codec:
            description = f"written like {self.metadata.text_codec.example}"
        elif self.type in (bool, str):
            description = "yes or no" if self.type is bool else "text"
        else:
            type_name = "a whole number" if self.type is int else "a number"
            description = f"{type_name} from {self.metadata.minimum:,} to {self.metadata.maximum:,}"
        return description + (", or auto" if self.supports_auto else "")

    def format_value(self, value: Any) -> str:
        """Return `value` as text that `build_settings` accepts."""
        if value is None:
            return "auto"
        return self.metadata.text_codec.format(value) if self.metadata.text_codec else str(value)

    def build_error(self, value: object) -> SettingError:
        return SettingError(
            self.name, f"{self.metadata.label} must be {self.allowed_values_text}, not {value}."
        )

    def parse_value(self, value: Any) -> Any:
        """Convert "auto" to `None` and decode text with the `TextCodec`, if there is one.

        Other values are returned unchanged, for Pydantic to validate.
        """
        if not isinstance(value, str):
            return value
        if self.supports_auto and value == "auto":
            return None
        try:
            return self.metadata.text_codec.parse(value) if self.metadata.text_codec else value
        except ValueError:
            raise self.build_error(value) from None


def list_settings(cls: type) -> tuple[Setting, ...]:
    """Return the settings that the group `cls` declares, in display order."""
    return _collect_settings(cls)


@cache
def _collect_settings(cls: type) -> tuple[Setting, ...]:
    hints = get_type_hints(cls, include_extras=True)
    declared = [_build_setting(field, hints[field.name]) for field in dataclasses.fields(cls)]
    return tuple(sorted(declared, key=lambda setting: not setting.metadata.is_listed_first))


def _build_setting(field: dataclasses.Field[Any], type_hint: Any) -> Setting:
    """Return the `Setting` for `field`, whose `type_hint` is `Annotated[type, metadata]`."""
    annotation, metadata = get_args(_resolve_alias(type_hint))
    annotation = _resolve_alias(annotation)
    type_args = get_args(annotation)
    supports_auto = False
    choices = {}
    value_type: Any = str
    if get_origin(annotation) is Literal:
        choices = dict(zip(type_args, metadata.choice_labels, strict=True))
    else:
        supports_auto = type(None) in type_args
        value_type = _resolve_alias(type_args[0]) if supports_auto else annotation
    return Setting(
        name=field.name,
        metadata=metadata,
        type=get_origin(value_type) or value_type,
        default=field.default,
        supports_auto=supports_auto,
        choices=choices,
    )


def _resolve_alias(annotation: Any) -> Any:
    """Return the value of a `type` alias, which `get_args` and `get_origin` do not inspect."""
    return annotation.__value__ if isinstance(annotation, TypeAliasType) else annotation


def get_setting_values(group: object) -> dict[str, Any]:
    return {setting.name: getattr(group, setting.name) for setting in list_settings(type(group))}


def get_active_values(
    group: object, is_classification: bool, is_generated: bool = False
) -> dict[str, Any]:
    """Return the values of the settings of `group` that affect the result, by name."""
    values = get_setting_values(group)
    return {
        setting.name: values[setting.name]
        for setting in list_settings(type(group))
        if (
            not setting.metadata.active_when
            or values[setting.metadata.active_when[0]] in setting.metadata.active_when[1:]
        )
        and (is_classification or not setting.metadata.is_classification_only)
        and (is_generated or not setting.metadata.is_generator_only)
    }


def build_settings[S](cls: type[S], values: Mapping[str, Any]) -> S:
    """Return an instance of the group `cls`, ignoring names in `values` that it does not declare.

    Raise `SettingError` for the first invalid value.
    """
    settings_by_name = {setting.name: setting for setting in list_settings(cls)}
    parsed_values = {
        name: settings_by_name[name].parse_value(value)
        for name, value in values.items()
        if name in settings_by_name
    }
    try:
        return cls(**parsed_values)
    except pydantic.ValidationError as error:
        first_error = error.errors()[0]
        if not first_error["loc"]:  # A validator of the whole group raised its own error.
            raise first_error["ctx"]["error"] from None
        invalid_setting = settings_by_name[str(first_error["loc"][0])]
        raise invalid_setting.build_error(values[invalid_setting.name]) from None


def reset_data_specific_values[S](group: S) -> S:
    """Return `group` with every data-specific setting reset to its default."""
    defaults = {
        setting.name: setting.default
        for setting in list_settings(type(group))
        if setting.metadata.is_data_specific
    }
    return replace_settings(group, defaults) if defaults else group


def replace_settings[S](group: S, changes: Mapping[str, Any]) -> S:
    """Return a copy of `group` with `changes` applied. Names that it lacks are ignored."""
    return build_settings(type(group), get_setting_values(group) | dict(changes))


def normalise_setting_name(name: str) -> str:
    """Return `name` in snake case: `Gate hidden` and `--gate-hidden` become `gate_hidden`."""
    return re.sub(r"[\s_-]+", "_", name.strip(" -\t").casefold())


def find_setting(name: str, *groups: type) -> Setting | None:
    """Return the setting of `groups` whose flag name or label is `name`, or `None`."""
    all_settings = [setting for group in groups for setting in list_settings(group)]
    by_label = {normalise_setting_name(setting.metadata.label): setting for setting in all_settings}
    by_name = {setting.name: setting for setting in all_settings}
    return (by_label | by_name).get(normalise_setting_name(name))


def find_name_collisions(*groups: type) -> list[str]:
    """Return the setting names that more than one of `groups` declares.

    Flags, lessons and JSON use a flat namespace, so groups that are used together must not share a
    name.
    """
    counts = Counter(setting.name for group in groups for setting in list_settings(group))
    return [name for name, count in counts.items() if count > 1]
