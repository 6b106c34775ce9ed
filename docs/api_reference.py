"""Generate docs/api.md from the numpydoc docstrings of the public API.

Usage: python docs/api_reference.py
"""

import inspect
from pathlib import Path
from typing import Any

# scikit-learn bundles numpydoc's parser. The numpydoc package itself would install Sphinx.
from sklearn.externals._numpydoc.docscrape import NumpyDocString, Parameter

import moe_studio

OUTPUT_PATH = Path(__file__).with_name("api.md")
METHOD_NAMES = ("fit", "predict", "predict_proba", "predict_gates")
TABLE_SECTIONS = ("Parameters", "Attributes", "Returns", "Raises")
INTRODUCTION = """\
<!-- Generated from docstrings by docs/api_reference.py. Do not edit. -->

# API reference

Import every name from `moe_studio`. The estimators also inherit scikit-learn's `score`,
`get_params` and `set_params`. [Scripting](scripting.md) has an overview and the JSON keys."""


def format_text(lines: list[str]) -> str:
    """Join docstring `lines`, converting reStructuredText literals to Markdown."""
    return "\n".join(lines).strip().replace("``", "`")


def format_table(section_name: str, entries: list[Parameter]) -> str:
    """Return a Markdown table with one row for each entry of a docstring section."""
    lines = [f"| {section_name} | Type | Description |", "|---|---|---|"]
    for entry in entries:
        name = f"`{entry.name}`" if entry.name else ""
        cells = (name, entry.type, format_text(entry.desc).replace("\n", " "))
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines)


def format_docstring(heading: str, documented_object: Any) -> str:
    """Return the docstring of `documented_object` as a Markdown section under `heading`."""
    sections = NumpyDocString(inspect.getdoc(documented_object))
    blocks = [heading, format_text(sections["Summary"]), format_text(sections["Extended Summary"])]
    blocks += [format_table(name, sections[name]) for name in TABLE_SECTIONS if sections[name]]
    blocks.append(format_text(sections["Notes"]))
    if sections["Examples"]:
        blocks.append(f"```pycon\n{format_text(sections['Examples'])}\n```")
    return "\n\n".join(filter(None, blocks))


def build_reference() -> str:
    """Return the content of api.md. A method that estimators share is documented once."""
    blocks = [INTRODUCTION, format_docstring("## run", moe_studio.run)]
    estimator_names_by_method: dict[Any, list[str]] = {}
    for name in moe_studio.__all__:
        estimator_class = getattr(moe_studio, name)
        if not inspect.isclass(estimator_class):
            continue
        blocks.append(format_docstring(f"## {name}", estimator_class))
        for method_name in METHOD_NAMES:
            if method := getattr(estimator_class, method_name, None):
                estimator_names_by_method.setdefault(method, []).append(name)
    blocks.append("## Estimator methods")
    for method, estimator_names in estimator_names_by_method.items():
        links = ", ".join(f"[{name}](#{name.lower()})" for name in estimator_names)
        blocks.append(format_docstring(f"### {method.__name__}\n\nMethod of {links}.", method))
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(build_reference(), encoding="utf-8", newline="\n")
