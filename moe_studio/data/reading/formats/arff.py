"""Read Weka's ARFF format with liac-arff."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from moe_studio.common.errors import InputError, MalformedLineError
from moe_studio.data.reading.formats.delimited import (
    build_encoding_notes,
    decode_lines,
    extract_non_ascii_sample,
)
from moe_studio.data.reading.records import ColumnDeclaration, RawRecord, RecordStream
from moe_studio.data.source import Format

SIGNATURE_PATTERN = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*%[^\n]*\n)*\s*@relation\s", re.IGNORECASE)
_ATTRIBUTE_PATTERN = re.compile(
    r"""\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*?)\s*$""", re.IGNORECASE
)
_ROW_WEIGHT_PATTERN = re.compile(r",\s*\{[^{}]*\}\s*$")
_ERROR_DESCRIPTIONS = {
    "BadNominalValue": "holds a value that its attribute does not declare",
    "BadDataFormat": "has the wrong number of values; the file may be cut off",
    "BadAttributeName": "repeats an attribute's name",
}


def read_arff(file_name: str, content: bytes, requested_format: Format) -> RecordStream:
    """Return the records and column declarations of the ARFF file `content`."""
    import arff

    lines, encoding = decode_lines(file_name, content, requested_format.encoding)
    declarations: list[ColumnDeclaration] = []
    line_number = 0

    def build_unsupported_error(feature: str) -> InputError:
        return InputError(
            f"Line {line_number:,} of {file_name} has {feature}. That is valid ARFF, but MoE "
            "Studio does not support it. Save the data from Weka as CSV."
        )

    def iter_normalised_lines() -> Iterator[str]:
        """Yield lines with numeric types as string: liac-arff truncates an "integer" 1.5 to 1."""
        nonlocal line_number
        for line in lines:
            line_number += 1
            if match := _ATTRIBUTE_PATTERN.match(line):
                attribute_type = match[2]
                if attribute_type.lower().startswith("relational"):
                    raise build_unsupported_error("a relational attribute")
                if attribute_type.startswith("{") and "}" in attribute_type:
                    declarations.append(ColumnDeclaration("category", has_exact_labels=True))
                    attribute_type = f"{{{attribute_type[1 : attribute_type.rindex('}')].strip()}}}"
                else:
                    is_ignored = attribute_type.lower().startswith(("string", "date"))
                    declarations.append(
                        ColumnDeclaration(
                            "ignore" if is_ignored else None, is_numeric=not is_ignored
                        )
                    )
                    attribute_type = "string"
                line = f"@attribute {match[1]} {attribute_type}"
            elif (
                "}" in line and not line.startswith(("%", "@")) and _ROW_WEIGHT_PATTERN.search(line)
            ):
                raise build_unsupported_error("a weight for its row")
            yield line.replace("\t", " ") if line.startswith("@") else line

    @contextmanager
    def translate_errors(is_data: bool = False) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (arff.ArffException, ValueError) as error:
            cause = _ERROR_DESCRIPTIONS.get(
                type(error).__name__, "is not valid ARFF; the file may be cut off"
            )
            error_message = f"Line {line_number:,} of {file_name} {cause}."
            if is_data:
                raise MalformedLineError(line_number, error_message) from None
            raise InputError(error_message) from None

    with translate_errors():
        document = arff.load(iter_normalised_lines(), return_type=arff.DENSE_GEN)

    def iter_records() -> Iterator[RawRecord]:
        with translate_errors(is_data=True):
            for row in document["data"]:
                yield line_number, ["" if cell is None else cell for cell in row]

    encoding_sample = extract_non_ascii_sample(content, encoding)
    return RecordStream(
        lines=iter_records(),
        estimated_line_count=content.count(b"\n"),
        format=Format(encoding=encoding, decimal=".", header=line_number),
        notes=build_encoding_notes(encoding, requested_format, encoding_sample),
        declarations=dict(enumerate(declarations)),
        encoding_sample=encoding_sample,
        column_names=[name for name, _ in document["attributes"]],
    )
