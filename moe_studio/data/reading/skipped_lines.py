"""Remove the lines that the user skips, without changing the numbers of the other lines."""

from collections.abc import Iterator, Sequence

from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_count
from moe_studio.data.reading.formats.delimited import decode_lines
from moe_studio.data.reading.records import RawRecord


def clear_text_lines(
    file_name: str, content: bytes, encoding: str | None, skipped_lines: Sequence[range]
) -> bytes:
    """Return the text `content` with `skipped_lines` emptied, so that no parser sees them."""
    if b"\0" in content[:4096]:  # In UTF-16 and UTF-32, a line terminator has several bytes.
        decoded_lines, encoding = decode_lines(file_name, content, encoding)
        utf8_content = "".join(decoded_lines).replace("\0", "").encode()
        blanked_content = clear_text_lines(file_name, utf8_content, "utf-8", skipped_lines)
        return blanked_content.decode().encode(encoding)
    lines = content.splitlines()
    for line_numbers in skipped_lines:
        if line_numbers[-1] > len(lines):
            raise InputError(
                f"Line {line_numbers[-1]:,} cannot be skipped: {file_name} has "
                f"{format_count(len(lines), 'line')}."
            )
        lines[line_numbers.start - 1 : line_numbers.stop - 1] = [b""] * len(line_numbers)
    terminator = b"\n" if content.endswith((b"\n", b"\r")) else b""
    return b"\n".join(lines) + terminator


def filter_records(
    records: Iterator[RawRecord], skipped_lines: Sequence[range]
) -> Iterator[RawRecord]:
    """Return the `records` of a workbook without `skipped_lines`."""
    return (record for record in records if not any(record[0] in lines for lines in skipped_lines))
