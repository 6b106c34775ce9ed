"""Text extraction from a PDF, with Poppler."""

import shutil
import subprocess

import pytest


def extract_pdf_pages(pdf):
    """Return the text of each page, with single spaces. Skip the test if Poppler is absent."""
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    output = subprocess.check_output(["pdftotext", "-raw", "-enc", "UTF-8", "-", "-"], input=pdf)
    return [" ".join(page.split()) for page in output.decode().split("\f")[:-1]]


def extract_pdf_text(pdf):
    return " ".join(extract_pdf_pages(pdf))
