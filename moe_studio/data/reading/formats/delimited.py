"""Delimited text: chardet decodes it, CleverCSV finds its dialect, and `csv` parses it."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from moe_studio.common.errors import InputError, MalformedLineError
from moe_studio.common.notes import Note
from moe_studio.data.reading.cell_parsing import find_embedded_separator
from moe_studio.data.reading.limits import MAX_ROWS, check_table_shape
from moe_studio.data.reading.records import RawRecord, RecordStream
from moe_studio.data.source import SEPARATOR_NAMES, Format

#: The candidates for detection. More candidates cause more errors on short tables.
DETECTABLE_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-8-sig": "UTF-8 with BOM",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16 LE",
    "utf-16-be": "UTF-16 BE",
    "utf-32": "UTF-32",
    "ascii": "ASCII",
    "cp1252": "Windows Western",
    "cp1250": "Windows Central European",
    "cp1251": "Windows Cyrillic",
    "cp932": "Windows Japanese",
    "gb18030": "Chinese GB18030",
    "cp949": "Windows Korean",
}
#: The encodings that the user can select.
ENCODING_LABELS = DETECTABLE_ENCODINGS | {
    "big5": "Chinese Big5",
    "cp1253": "Windows Greek",
    "cp1254": "Windows Turkish",
    "cp1255": "Windows Hebrew",
    "cp1256": "Windows Arabic",
    "cp1257": "Windows Baltic",
    "cp1258": "Windows Vietnamese",
    "cp874": "Windows Thai",
    "mac-roman": "Mac Roman",
    "cp850": "DOS Western",
    "cp866": "DOS Cyrillic",
    "koi8-r": "Russian KOI8",
    "iso8859-2": "ISO Central European",
    "iso8859-15": "ISO Western",
    "euc-jp": "Japanese EUC",
}
#: Dialect detection is slow, so it samples this many characters, or `MIN_SNIFF_LINES` if longer.
SNIFF_CHARACTERS = 6_000
MIN_SNIFF_LINES = 12
MAX_SNIFF_CHARACTERS = 65_536
#: The number of lines allowed beyond `MAX_ROWS`, since they may be titles or comments.
MAX_NON_DATA_LINES = 1000
_COMMENT_PREFIXES = "# ", "% ", "// "
_DECIMAL_COMMA_PATTERN = re.compile(r"[-+]?\d+,\d+")
#: Appended after the last line. It becomes part of a cell only if a quote is unterminated.
_END_SENTINEL = "\0end"


def decode_lines(file_name: str, content: bytes, encoding: str | None) -> tuple[Iterator[str], str]:
    """Return a lazy iterator of decoded lines, and `encoding` or else the detected one."""
    if not encoding:
        import chardet

        encoding = chardet.detect(
            content,
            max_bytes=MAX_SNIFF_CHARACTERS if content.isascii() else len(content),
            include_encodings=DETECTABLE_ENCODINGS,
            compat_names=False,
        )["encoding"]
    if encoding is None:
        raise InputError(f"{file_name} is a binary file, not a table. Save it as CSV or xlsx.")

    def iter_lines() -> Iterator[str]:
        try:
            yield from io.TextIOWrapper(io.BytesIO(content), encoding, newline=None)
        except UnicodeError, LookupError:
            raise InputError(
                f"{file_name} is not text in {encoding}. Set Encoding on the Data page, or "
                "--encoding."
            ) from None

    return iter_lines(), encoding


def extract_non_ascii_sample(content: bytes, encoding: str) -> bytes:
    """Return the first few non-ASCII tokens of `content`, or nothing for UTF-16 and UTF-32."""
    if encoding.startswith(("utf-16", "utf-32")) or content.isascii():
        return b""
    start = next(
        offset
        for offset in range(0, len(content), 4096)
        if not content[offset : offset + 4096].isascii()
    )
    excerpt = content[max(0, start - 40) : start + 8192].removeprefix(codecs.BOM_UTF8)
    tokens = (token[:24] for token in re.split(rb"[\s,;\"']+", excerpt) if not token.isascii())
    return b" ".join(list(dict.fromkeys(tokens))[:3])


def build_encoding_notes(
    encoding: str, requested_format: Format, encoding_sample: bytes
) -> list[Note]:
    """Return a note that previews `encoding` if it is a detected code page."""
    if requested_format.encoding or encoding.startswith(("utf", "ascii")):
        return []
    preview = encoding_sample.decode(encoding, "replace")
    text = f"Read as {ENCODING_LABELS.get(encoding, encoding)}, which gives '{preview}'."
    return [Note(f"{text} If those letters look wrong, set the encoding.")]


def read_delimited_text(file_name: str, content: bytes, requested_format: Format) -> RecordStream:
    """Return the records of `content`, detecting what `requested_format` leaves unspecified."""
    line_count = content.count(b"\n") or content.count(b"\r")
    if line_count > MAX_ROWS + MAX_NON_DATA_LINES:
        blank_count = content.count(b"\n\n") + content.count(b"\n\r\n")
        check_table_shape(file_name, line_count - blank_count - MAX_NON_DATA_LINES, 1)
    lines, encoding = decode_lines(file_name, content, requested_format.encoding)
    head_lines: list[str] = []
    sample_length = 0
    for line in lines:
        head_lines.append(line)
        if _is_content_line(line):
            sample_length += len(line)
        if sample_length > MAX_SNIFF_CHARACTERS or (
            sample_length > SNIFF_CHARACTERS and len(head_lines) >= MIN_SNIFF_LINES
        ):
            break
    sample = "".join(filter(_is_content_line, head_lines))[:MAX_SNIFF_CHARACTERS].replace("\0", "")
    separator, quote_character, escape_character = _detect_dialect(
        sample, requested_format.separator
    )
    all_lines: Iterable[str] = chain(head_lines, lines)
    if separator == " ":
        all_lines = map(_normalise_whitespace, all_lines)
    reader = csv.reader(
        chain(all_lines, [_END_SENTINEL]),
        delimiter=separator,
        quotechar=quote_character,
        escapechar=escape_character,
        skipinitialspace=True,
    )

    def iter_records() -> Iterator[RawRecord]:
        previous_line_number = 0
        try:
            for cells in reader:
                if cells and cells[-1].endswith(_END_SENTINEL):
                    if cells == [_END_SENTINEL]:
                        return
                    raise csv.Error
                yield previous_line_number + 1, cells
                previous_line_number = reader.line_num
        except csv.Error:
            raise MalformedLineError(
                previous_line_number + 1,
                f"Line {previous_line_number + 1:,} of {file_name} opens a quote that never "
                "closes, or holds a cell too long for a table.",
            ) from None

    is_unterminated = not content.rstrip(b"\0").endswith((b"\n", b"\r"))
    detected_format = replace(requested_format, encoding=encoding, separator=separator, sheet=None)
    encoding_sample = extract_non_ascii_sample(content, encoding)
    notes = build_encoding_notes(encoding, requested_format, encoding_sample)
    return RecordStream(
        lines=iter_records(),
        estimated_line_count=line_count + is_unterminated,
        format=detected_format,
        notes=notes,
        is_unterminated=is_unterminated,
        encoding_sample=encoding_sample,
    )


def _detect_dialect(sample: str, separator: str | None) -> tuple[str, str, str | None]:
    """Return CleverCSV's delimiter, quote character and escape character for `sample`.

    A given `separator` is the only candidate delimiter.
    """
    if separator and "'" not in sample and "\\" not in sample:
        return separator, '"', None  # No other result is possible, so skip the slow import.
    from clevercsv import Detector

    candidates = list(separator or SEPARATOR_NAMES)
    if not separator and _has_only_decimal_commas(sample):
        # With one decimal comma on each line, splitting at commas is equally consistent.
        candidates.remove(",")
    if not separator and _has_mixed_whitespace(sample):
        # The space delimiter means any run of spaces and tabs, which CleverCSV cannot express.
        candidates.remove("\t")
        sample = re.sub(r"[ \t]+", " ", "".join(map(_normalise_whitespace, sample.splitlines())))
    dialect = Detector().detect(sample, candidates) if sample else None
    return (
        separator or (dialect and dialect.delimiter) or ",",
        "'" if dialect and dialect.quotechar == "'" else '"',
        "\\" if dialect and dialect.escapechar == "\\" else None,
    )


def _has_mixed_whitespace(sample: str) -> bool:
    """Return whether `sample` has both tabs and spaces between values, as UCI's Auto MPG does."""
    lines = sample.splitlines()
    rows = [line.split("\t") for line in lines[len(lines) // 2 :][:20]]  # Skips any title lines.
    return any(len(row) > 1 for row in rows) and find_embedded_separator(rows) == " "


def _has_only_decimal_commas(sample: str) -> bool:
    """Return whether all lines of `sample` have several fields, with commas only in decimals."""
    rows = [re.split(r"[;|\s]+", line.strip()) for line in sample.splitlines()]
    comma_fields = [field for row in rows for field in row if "," in field]
    return all(len(row) > 1 for row in rows) and all(
        map(_DECIMAL_COMMA_PATTERN.fullmatch, comma_fields)
    )


def _normalise_whitespace(line: str) -> str:
    """Convert tabs to spaces, keeping a comment prefix in one cell with its first word."""
    line = line.replace("\t", " ").strip()
    return (line.replace(" ", "\u00a0", 1) if line.startswith(_COMMENT_PREFIXES) else line) + "\n"


def _is_content_line(line: str) -> bool:
    """Return whether `line` is neither empty nor a comment, and so is evidence of the dialect."""
    return bool(line.strip()) and not line.startswith(_COMMENT_PREFIXES)
