"""The `screenshot` command: save an image of the window after training."""

import re
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from moe_studio.cli import data_flags, flags
from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.files import check_destination, write_atomic
from moe_studio.gui.shell.platform import require_qt
from moe_studio.lessons.lesson import Lesson, open_lesson
from moe_studio.project.contents import Project

#: The key and value of the PNG text chunk that identifies this command's output.
PNG_METADATA = "Software", "MoE Studio screenshot"


def is_screenshot(path: Path) -> bool:
    """Return whether `PNG_METADATA` occurs near the start of the file at `path`."""
    with path.open("rb") as stream:
        return "\0".join(PNG_METADATA).encode() in stream.read(4096)


def add_arguments(parser: ArgumentParser) -> None:
    data_flags.add_data_arguments(parser, default="speech")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.png", help="the picture")
    parser.add_argument("--window", default="1366x768", metavar="WxH", help="(default: 1366x768)")
    parser.add_argument("--theme", choices=("light", "dark"), default="light")
    parser.add_argument("--visible", action="store_true", help="show the window on the display")
    parser.add_argument(
        "--step",
        type=int,
        default=1,
        metavar="N",
        help="if DATA is a lesson, the step to set up (default: 1)",
    )
    flags.add_force_argument(parser)
    flags.add_settings_arguments(parser)


def run_command(arguments: Namespace) -> None:
    size_match = re.fullmatch(r"(\d{3,4})x(\d{3,4})", arguments.window)
    if not size_match:
        raise InputError(f"--window must be written like 1366x768, not {arguments.window}.")
    window_size = int(size_match[1]), int(size_match[2])
    if arguments.out.suffix.lower() != ".png":
        raise InputError(f"The screenshot is a PNG, so --out must end in .png: {arguments.out}")
    check_destination(arguments.out, is_screenshot, arguments.force)
    content = _load_window_content(arguments)
    require_qt(needs_display=arguments.visible)
    from moe_studio.gui.shell.app import capture_screenshot

    png = capture_screenshot(content, window_size, arguments.theme, arguments.visible, PNG_METADATA)
    write_atomic(arguments.out, png)


def _load_window_content(arguments: Namespace) -> Project | tuple[Lesson, int]:
    """Return the project to display or, if DATA is a lesson, the lesson and its step index."""
    if arguments.data.lower().endswith((".md", ".markdown")):
        lesson = run_to_completion(open_lesson(Path(arguments.data)))
        if not 1 <= arguments.step <= len(lesson.steps):
            raise InputError(
                f"{lesson.file_name} has steps 1 to {len(lesson.steps)}, not {arguments.step}."
            )
        return lesson, arguments.step - 1
    project = data_flags.load_project_from_arguments(arguments)
    experiment, _ = flags.build_experiment_from_arguments(arguments, project)
    return replace(project, experiment=experiment)
