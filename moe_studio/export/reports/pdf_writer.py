"""Typesetting of a report as PDF, with Typst."""

import json
from dataclasses import asdict
from importlib.resources import files

from moe_studio.export.reports.elements import ReportDocument


def render_pdf(document: ReportDocument) -> bytes:
    """Return `document` on A4 pages. The template receives it as JSON, never as markup.

    Typst embeds its own fonts, and uses installed ones only for characters that those lack.
    """
    import typst  # It loads a large library, which only this function needs.

    template = (files("moe_studio_resources") / "report.typ").read_bytes()
    document_json = json.dumps(asdict(document), ensure_ascii=False)
    # A file name that is not valid UTF-8 contains lone surrogates.
    document_json = document_json.encode(errors="replace").decode()
    return typst.compile(template, format="pdf", sys_inputs={"report": document_json})
