"""Parsing of a lesson: a title, an introduction, and one step per second-level heading."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from pathlib import Path

from markdown_it.token import Token

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import Task
from moe_studio.data.reading.formats.delimited import decode_lines
from moe_studio.data.reading.table import read_file_bytes
from moe_studio.export.equation import typeset_equation
from moe_studio.lessons.assets import create_image_reader, downscale_image, parse_png
from moe_studio.lessons.glossary import find_glossary_entry, load_glossary
from moe_studio.lessons.rich_text import (
    Formula,
    LessonError,
    LessonImage,
    MarkdownSection,
    RichText,
    get_line_number,
    parse_markdown,
    render_rich_text,
    split_sections,
)
from moe_studio.lessons.settings_block import SettingsBlock
from moe_studio.lessons.setup import StepSetup
from moe_studio.lessons.setup_parser import parse_step_setup
from moe_studio.settings import normalise_setting_name

MAX_LESSON_BYTES = 100_000
MAX_FORMULAS = 300
#: The maximum total area of the images, each of which is decoded once.
#: It allows 40 screenshots of 2880 × 1800.
MAX_TOTAL_IMAGE_PIXELS = 210_000_000
#: The maximum total area of the equations at 16 pixels per em. It allows 300 of 40 × 3 em.
MAX_FORMULA_PIXELS = 10_000_000
_GENERIC_FENCE_LANGUAGES = "", "yaml", "yml", "ini", "toml"
_SUBSECTION_KEYS_BY_HEADING = {
    "look": "look",
    "look_at": "look",
    "question": "question",
    "answer": "answer",
}


@dataclass(frozen=True)
class LessonStep:
    """One step of a lesson: its texts, and the setup that its settings block declares."""

    title: str
    description: RichText
    setup: StepSetup | None
    observation_text: RichText
    question_text: RichText
    answer_text: RichText


@dataclass(frozen=True)
class Lesson:
    """A parsed lesson file."""

    file_name: str
    #: The Markdown source of the file.
    source_text: str
    title: str
    introduction: RichText
    steps: tuple[LessonStep, ...]
    #: `None` for a built-in lesson.
    path: Path | None = None
    #: The image on the lesson's card: its first image or, if built in, a figure from its steps.
    cover_image: LessonImage | None = None

    def iter_rich_texts(self) -> Iterator[RichText]:
        """Yield the introduction, and then the texts of each step."""
        yield self.introduction
        for step in self.steps:
            yield step.description
            yield step.observation_text
            yield step.question_text
            yield step.answer_text


def load_builtin_lessons() -> list[Lesson]:
    """Return the bundled lessons with their cover images, sorted by file name."""
    resources = files("moe_studio_resources")
    lessons = []
    for lesson_file in sorted((resources / "lessons").iterdir(), key=lambda file: file.name):
        lesson = parse_lesson(lesson_file.name, lesson_file.read_text(encoding="utf-8"))
        cover_file = resources / "covers" / lesson_file.name.replace(".md", ".png")
        cover_image = parse_png(cover_file.read_bytes(), lesson_file.name)
        lessons.append(replace(lesson, cover_image=cover_image))
    return lessons


def open_lesson(path: Path) -> Task[Lesson]:
    """Return the user's lesson at `path`, after every validation that needs no training."""
    content = read_file_bytes(path)
    if len(content) > MAX_LESSON_BYTES:
        raise InputError(
            f"{path.name} is too large for a lesson: the limit is {MAX_LESSON_BYTES // 1000} kB."
        )
    text = "".join(decode_lines(path.name, content, None)[0]) if content else ""
    try:
        lesson = parse_lesson(path.name, text, path)
        yield from check_formulas(lesson)
    except LessonError as error:
        raise InputError(f"{path.name}, {error}") from None
    return (yield from _downscale_images(lesson))


def parse_lesson(file_name: str, text: str, path: Path | None = None) -> Lesson:
    """Return the lesson in the Markdown `text`. Its assets are resolved relative to `path`."""
    _, title_sections = split_sections(parse_markdown(text), heading_level=1)
    if len(title_sections) != 1:
        raise LessonError(
            title_sections[1].line_number if title_sections else 1,
            "a lesson must have exactly one title, like “# Why a committee”. Steps begin with ##.",
        )
    (title_section,) = title_sections
    introduction_tokens, step_sections = split_sections(title_section.tokens, heading_level=2)
    if not step_sections:
        raise LessonError(
            title_section.line_number,
            "a lesson needs a step, which begins with a heading like “## One network”.",
        )
    for token in introduction_tokens:
        if _is_settings_block(token):
            raise LessonError(
                get_line_number(token),
                "settings belong to a step, so they must follow a ## heading.",
            )
    directory = path.parent if path else None
    render_tokens = partial(render_rich_text, read_image=create_image_reader(directory))
    lesson = Lesson(
        file_name=file_name,
        source_text=text,
        title=title_section.title,
        introduction=render_tokens(introduction_tokens),
        steps=tuple(_parse_step(section, directory, render_tokens) for section in step_sections),
        path=path,
    )
    for rich_text in lesson.iter_rich_texts():
        for term, line_number in rich_text.glossary_links:
            if not find_glossary_entry(term):
                valid_terms = ", ".join(entry.term for entry in load_glossary())
                raise LessonError(
                    line_number,
                    f"the glossary has no entry “{term}”. Its entries are {valid_terms}.",
                )
    return replace(lesson, cover_image=next(_iter_images(lesson), None))


def _iter_images(lesson: Lesson) -> Iterator[LessonImage]:
    return (image for rich_text in lesson.iter_rich_texts() for image in rich_text.images)


def _downscale_images(lesson: Lesson) -> Task[Lesson]:
    """Return `lesson` with images that the GUI can decode quickly and keep in memory."""
    unique_images = dict.fromkeys(_iter_images(lesson))
    pixel_count = sum(image.width * image.height for image in unique_images)
    if pixel_count > MAX_TOTAL_IMAGE_PIXELS:
        raise InputError(
            f"The images of {lesson.file_name} have {pixel_count / 1e6:,.1f} megapixels in total, "
            f"and the limit is {MAX_TOTAL_IMAGE_PIXELS / 1e6:.0f}. Reduce their resolution."
        )
    downscaled_images: dict[Formula | LessonImage, LessonImage] = {}
    for image in unique_images:
        downscaled_images[image] = downscale_image(image)
        yield

    def replace_images(rich_text: RichText) -> RichText:
        items = tuple(downscaled_images.get(item, item) for item in rich_text.embedded_items)
        return replace(rich_text, embedded_items=items)

    steps = tuple(
        replace(
            step,
            description=replace_images(step.description),
            observation_text=replace_images(step.observation_text),
            question_text=replace_images(step.question_text),
            answer_text=replace_images(step.answer_text),
        )
        for step in lesson.steps
    )
    return replace(
        lesson,
        introduction=replace_images(lesson.introduction),
        steps=steps,
        cover_image=downscaled_images[lesson.cover_image] if lesson.cover_image else None,
    )


def check_formulas(lesson: Lesson) -> Task[None]:
    """Typeset each formula, and raise `LessonError` if one is invalid or a limit is exceeded."""
    formulas = [formula for rich_text in lesson.iter_rich_texts() for formula in rich_text.formulas]
    if len(formulas) > MAX_FORMULAS:
        raise LessonError(
            formulas[MAX_FORMULAS].line_number,
            f"a lesson can have at most {MAX_FORMULAS} equations, not {len(formulas):,}.",
        )
    pixel_count = 0
    for formula in formulas:
        try:
            pixel_count += typeset_equation(formula.lines, 16).coverage.size
        except InputError as error:
            raise LessonError(formula.line_number, str(error)) from None
        if pixel_count > MAX_FORMULA_PIXELS:
            raise LessonError(
                formula.line_number,
                f"the equations so far exceed {MAX_FORMULA_PIXELS / 1e6:.0f} megapixels.",
            )
        yield


def _is_settings_block(token: Token) -> bool:
    """Return whether `token` is a `settings` fence, or a generic one that sets `data` or `page`."""
    if token.type != "fence":
        return False
    language = normalise_setting_name(token.info)
    sets_data_or_page = bool(re.search(r"(?im)^\s*(data|page)\s*:\s*\S", token.content))
    return language.startswith("setting") or (
        sets_data_or_page and language in _GENERIC_FENCE_LANGUAGES
    )


def _parse_step(
    section: MarkdownSection,
    directory: Path | None,
    render_tokens: Callable[[Sequence[Token]], RichText],
) -> LessonStep:
    setup = _parse_setup(section, directory)
    text_tokens = [token for token in section.tokens if not _is_settings_block(token)]
    description_tokens, subsections = split_sections(text_tokens, heading_level=3)
    texts_by_key: dict[str, RichText] = {}
    for subsection in subsections:
        heading = normalise_setting_name(subsection.title.rstrip(":."))
        key = _SUBSECTION_KEYS_BY_HEADING.get(heading)
        if key is None or key in texts_by_key:
            raise LessonError(
                subsection.line_number,
                "a step can have the headings ### Look, ### Question and ### Answer, once each. "
                "Use #### for any other heading.",
            )
        texts_by_key[key] = render_tokens(subsection.tokens)
    if "answer" in texts_by_key and "question" not in texts_by_key:
        raise LessonError(section.line_number, "this step has an answer, but no ### Question.")
    return LessonStep(
        title=section.title,
        description=render_tokens(description_tokens),
        setup=setup,
        observation_text=texts_by_key.get("look", RichText()),
        question_text=texts_by_key.get("question", RichText()),
        answer_text=texts_by_key.get("answer", RichText()),
    )


def _parse_setup(section: MarkdownSection, directory: Path | None) -> StepSetup | None:
    """Return the setup in the settings block of `section`, or `None` if there is no block."""
    fences = list(filter(_is_settings_block, section.tokens))
    if not fences:
        return None
    if len(fences) > 1:
        raise LessonError(
            get_line_number(fences[1]),
            "a step can have only one settings block. Begin another step with ##.",
        )
    (fence,) = fences
    line_number = get_line_number(fence)
    assert fence.map is not None
    start_line, end_line = fence.map
    # A closed fence spans its content and two delimiter lines.
    is_closed = end_line - start_line >= fence.content.count("\n") + 2
    if not is_closed or "\n## " in fence.content:
        raise LessonError(line_number, "this settings block needs a closing line of ```.")
    return parse_step_setup(SettingsBlock(fence.content, line_number + 1), directory)
