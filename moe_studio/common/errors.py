"""Exceptions whose messages are shown to the user."""


class InputError(ValueError):
    """Invalid data or settings. The message is shown to the user without a traceback."""


class MalformedLineError(InputError):
    """A line of a data file that cannot be parsed, and that the user can choose to skip."""

    def __init__(self, line_number: int, error_message: str) -> None:
        super().__init__(error_message)
        self.line_number = line_number


class SettingError(InputError):
    """An invalid value of one setting. `setting_name` lets a lesson report the line number."""

    def __init__(self, setting_name: str, error_message: str) -> None:
        super().__init__(error_message)
        self.setting_name = setting_name
