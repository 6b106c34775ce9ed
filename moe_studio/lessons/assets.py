"""The data files and images in a lesson's directory."""

import io
import struct
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path, PureWindowsPath

from PIL import Image

from moe_studio.common.errors import InputError
from moe_studio.data.reading.table import read_file_bytes
from moe_studio.lessons.rich_text import LessonImage

#: The maximum file size of one image.
MAX_IMAGE_BYTES = 2_000_000
#: The maximum width and height of one image.
MAX_IMAGE_SIDE_PIXELS = 4000
#: The maximum number of images in one lesson.
MAX_IMAGES = 40
#: A larger image is downscaled to this number of pixels, such as 1333 × 750.
MAX_DISPLAY_PIXELS = 1_000_000
#: The PNG chunk types for compressed metadata, which decoders inflate and keep in memory.
_COMPRESSED_TEXT_CHUNKS = b"zTXt", b"iTXt"
_PNG_HEADER = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


def resolve_asset_path(directory: Path | None, relative_path: str) -> Path | None:
    """Return the file at `relative_path` in `directory`, or `None` if there is no such file.

    Lessons are untrusted, so raise `InputError` for an absolute path, a parent path or a URL.
    """
    # `PureWindowsPath` parses both kinds of slash, drive letters and network shares.
    parsed_path = PureWindowsPath(relative_path)
    if parsed_path.anchor or ".." in parsed_path.parts or ":" in relative_path:
        raise InputError(f"a file must be inside the lesson's directory, not at {relative_path}.")
    if directory is None or not relative_path:
        return None
    path = directory.joinpath(*parsed_path.parts)
    try:
        if path.is_file() and path.resolve().is_relative_to(directory.resolve()):
            return path
    except OSError as error:
        raise InputError(f"cannot open {relative_path}: {error.strerror}.") from None
    return None


def parse_png(png: bytes, file_name: str) -> LessonImage:
    """Validate the header of `png` without decoding its pixels, and return the image."""
    if not png.startswith(_PNG_HEADER) or len(png) < len(_PNG_HEADER) + 8:
        raise InputError(f"{file_name} is not a PNG file. Lessons support only PNG images.")
    width, height = struct.unpack_from(">II", png, len(_PNG_HEADER))
    if not 0 < min(width, height) <= max(width, height) <= MAX_IMAGE_SIDE_PIXELS:
        raise InputError(
            f"{file_name} has {width:,} × {height:,} pixels. The width and the height must be "
            f"from 1 to {MAX_IMAGE_SIDE_PIXELS:,}."
        )
    return LessonImage(png=_remove_text_chunks(png), width=width, height=height, name=file_name)


def downscale_image(image: LessonImage) -> LessonImage:
    """Return `image` with a `png` of at most `MAX_DISPLAY_PIXELS` pixels."""
    scale = (MAX_DISPLAY_PIXELS / (image.width * image.height)) ** 0.5
    if scale >= 1:
        return image
    target_size = int(scale * image.width), int(scale * image.height)
    stream = io.BytesIO()
    try:
        with Image.open(io.BytesIO(image.png), formats=["PNG"]) as decoded_image:
            if decoded_image.size != (image.width, image.height):
                raise ValueError("conflicting IHDR chunks")
            # Pillow resamples palette and 1-bit images only by nearest neighbour.
            needs_conversion = decoded_image.mode in ("1", "P")
            source_image = decoded_image.convert("RGBA") if needs_conversion else decoded_image
            resized_image = source_image.resize(target_size, Image.Resampling.BOX)
            resized_image.save(stream, "PNG", compress_level=1)
    except OSError, SyntaxError, ValueError, Image.DecompressionBombError:
        raise InputError(f"The lesson's image {image.name} is a damaged PNG.") from None
    return replace(image, png=stream.getvalue())


def _remove_text_chunks(png: bytes) -> bytes:
    """Return `png` without its compressed text chunks."""
    start = 8  # The length of the PNG signature.
    chunks = [png[:start]]
    while start + 8 <= len(png):
        data_size, chunk_type = struct.unpack_from(">I4s", png, start)
        end = start + data_size + 12  # The size, type and checksum fields have 4 bytes each.
        if chunk_type not in _COMPRESSED_TEXT_CHUNKS:
            chunks.append(png[start:end])
        start = end
    return b"".join(chunks)


def create_image_reader(directory: Path | None) -> Callable[[str], LessonImage]:
    """Return a function that reads an image from `directory`, at most `MAX_IMAGES` times."""
    image_counter = count(1)

    def read_image(file_name: str) -> LessonImage:
        if next(image_counter) > MAX_IMAGES:
            raise InputError(f"a lesson can have at most {MAX_IMAGES} images.")
        path = resolve_asset_path(directory, file_name)
        if path is None:
            raise InputError(f"there is no image {file_name} in the lesson's directory.")
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise InputError(
                f"the image {file_name} is too large: the limit is {MAX_IMAGE_BYTES / 1e6:g} MB."
            )
        return parse_png(read_file_bytes(path), file_name)

    return read_image
