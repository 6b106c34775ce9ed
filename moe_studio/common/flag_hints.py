"""Removal of the command-line flags from messages that the window displays.

A message is written once, for both interfaces. It names the control of the window and then the
flag, in one of three forms: "… on the Data page, or with --target.", "… (--decimal)." or, as
the last sentence, "To ignore that line, add --skip-lines 50."
"""

import re

_FLAG = r"--[a-z]+(?:-[a-z]+)*"
_FLAG_HINT_PATTERN = re.compile(
    rf"(?<=on the Data page), or (?:with |use )?{_FLAG}(?: or {_FLAG}| [a-z]+)?(?=\.)"
    rf"| \({_FLAG}\)(?=\.(?: |$))"
    rf"|(?<=\S) To [a-z ]+, add {_FLAG}(?: \w+)?\.$"
)


def remove_flag_hints(message: str) -> str:
    """Return `message` without its flag hints. Quoted names and cell values are preserved."""
    return _FLAG_HINT_PATTERN.sub("", message)
