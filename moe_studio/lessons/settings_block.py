"""Parsing of the `name: value` lines in the settings block of a lesson step."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from moe_studio.common.errors import InputError, SettingError
from moe_studio.common.formatting import format_list
from moe_studio.lessons.rich_text import LessonError
from moe_studio.settings import (
    Setting,
    build_settings,
    find_setting,
    list_settings,
    normalise_setting_name,
)


class SettingsBlock:
    """The settings of one step. Reading a setting removes it, so any that remain are unknown."""

    def __init__(self, text: str, first_line_number: int) -> None:
        self._unread_values: dict[str, str] = {}
        self._valid_names: list[str] = []
        self.line_numbers: dict[str, int] = {}
        self.fence_line_number = first_line_number - 1
        for line_number, raw_line in enumerate(text.split("\n"), first_line_number):
            line = re.sub(r"(^|\s)#.*", "", raw_line).strip()
            if not line:
                continue
            raw_name, _, raw_value = re.sub("[:=]", ":", line, count=1).partition(":")
            name = normalise_setting_name(raw_name)
            value = raw_value.strip().strip("\"'“”")
            if not name or not value:
                raise LessonError(
                    line_number, f"a setting must be written like “epochs: 100”, not “{line}”."
                )
            if name in self.line_numbers:
                raise LessonError(
                    line_number, f"{name} is already set in line {self.line_numbers[name]}."
                )
            self._unread_values[name] = value
            self.line_numbers[name] = line_number

    @contextmanager
    def attach_line_number(self, name: str) -> Iterator[None]:
        """Convert an `InputError` to a `LessonError` at the line of the setting `name`.

        A `SettingError` overrides `name`. If the setting is absent, the line is that of the fence.
        """
        try:
            yield
        except LessonError:
            raise
        except InputError as error:
            setting_name = error.setting_name if isinstance(error, SettingError) else name
            line_number = self.line_numbers.get(setting_name, self.fence_line_number)
            raise LessonError(line_number, str(error)) from None

    def pop_value(self, name: str) -> str:
        """Remove and return the text of the setting `name`, or "" if it is absent."""
        self._valid_names.append(name)
        return self._unread_values.pop(name, "")

    def pop_list(self, name: str) -> list[str]:
        """Remove the setting `name`, and return its comma- or semicolon-separated items."""
        items = (item.strip() for item in re.split("[,;]", self.pop_value(name)))
        return [item for item in items if item]

    def pop_choice(self, name: str, titles_by_key: Mapping[str, str], default: str) -> str:
        """Remove the setting `name`, whose value is a key or a title, and return the key."""
        text = self.pop_value(name) or default
        key = _resolve_choice(text, titles_by_key)
        if key not in titles_by_key:
            error_message = f"{name} must be one of {', '.join(titles_by_key)}, not {text}."
            raise LessonError(self.line_numbers[name], error_message)
        return key

    def pop_settings_group[S](
        self, cls: type[S], provided_values: Mapping[str, Any] | None = None
    ) -> S:
        """Remove the settings that the group `cls` declares, and return an instance of it.

        `provided_values` holds the values that another group has already removed.
        """
        values: dict[str, Any] = {}
        self._valid_names += (setting.name for setting in list_settings(cls))
        for name in list(self._unread_values):
            setting = find_setting(name, cls)
            if setting is None:
                continue
            if setting.name in values:
                raise LessonError(self.line_numbers[name], f"{setting.name} is already set.")
            # A `SettingError` has the setting's name, even if the lesson uses its label.
            self.line_numbers.setdefault(setting.name, self.line_numbers[name])
            text = self._unread_values.pop(name)
            values[setting.name] = _normalise_value(setting, text)
            with self.attach_line_number(name):
                _validate_value(cls, setting, values[setting.name], text)
        with self.attach_line_number(""):
            return build_settings(cls, dict(provided_values or {}) | values)

    @property
    def unread_names(self) -> list[str]:
        return list(self._unread_values)

    def reject_unread_names(self) -> None:
        """Raise `LessonError` for the first setting that has not been read, if there is one."""
        if self._unread_values:
            name = self.unread_names[0]
            valid_names = format_list(sorted(set(self._valid_names)), 60)
            raise LessonError(
                self.line_numbers[name],
                f"this step has no setting “{name}”. The valid settings are {valid_names}.",
            )


def _resolve_choice(text: str, titles_by_key: Mapping[str, str]) -> str:
    """Return the key whose title is `text`, or else `text` in lower case."""
    keys_by_title = {normalise_setting_name(title): key for key, title in titles_by_key.items()}
    return keys_by_title.get(normalise_setting_name(text), text.casefold())


def _normalise_value(setting: Setting, text: str) -> str:
    """Return `text` with a decimal comma replaced by a point, or a choice's title by its key."""
    if setting.type in (int, float):
        return text.casefold().replace(",", ".")
    if setting.choices or setting.type is bool:
        return _resolve_choice(text, setting.choices)
    return text


def _validate_value(cls: type, setting: Setting, value: str, text: str) -> None:
    """Raise `InputError` if `value`, the normalised `text`, is invalid for `setting`.

    A comma that could be a thousands separator, as in 1,000, is rejected.
    """
    if setting.type is int and "," in text:
        raise InputError(f"Write {setting.metadata.label} without a comma, not as {text}.")
    if setting.type is float and re.fullmatch(r"[1-9]\d*,\d{3}", text):
        raise InputError(
            f"The comma in {text} is ambiguous. Write {setting.metadata.label} with a decimal "
            "point, or without a thousands separator."
        )
    build_settings(cls, {setting.name: value})
