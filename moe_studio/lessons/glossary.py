"""The glossary, whose entries are looked up by term or by a label from the GUI."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from moe_studio.lessons.rich_text import RichText, parse_markdown, render_rich_text, split_sections

#: The prefix of an entry's last paragraph, which lists the settings and tabs that link to it.
ALIASES_PREFIX = "In the window: "


@dataclass(frozen=True)
class GlossaryEntry:
    """A term, its definition, and the names under which it can be looked up."""

    term: str
    definition: RichText
    lookup_names: tuple[str, ...]


@cache
def load_glossary() -> tuple[GlossaryEntry, ...]:
    """Return the entries of the bundled glossary, sorted by term."""
    markdown = (files("moe_studio_resources") / "glossary.md").read_text(encoding="utf-8")
    _, sections = split_sections(parse_markdown(markdown), heading_level=2)
    entries = []
    for section in sections:
        definition = render_rich_text(section.tokens)
        _, _, alias_text = definition.plain_text.partition(ALIASES_PREFIX)
        aliases = filter(None, alias_text.split(" · "))
        entries.append(GlossaryEntry(section.title, definition, (section.title, *aliases)))
    return tuple(sorted(entries, key=lambda entry: entry.term.casefold()))


def find_glossary_entry(name: str) -> GlossaryEntry | None:
    """Return the entry for `name` or `None`, ignoring case, punctuation, digits and a plural s."""
    entries_by_name = _build_name_index()
    key = _normalise_name(name)
    return entries_by_name.get(key) or entries_by_name.get(key.removesuffix("s"))


@cache
def _build_name_index() -> dict[str, GlossaryEntry]:
    return {
        _normalise_name(name): entry for entry in load_glossary() for name in entry.lookup_names
    }


def _normalise_name(name: str) -> str:
    return re.sub(r"[\W\d_]", "", name.casefold())
