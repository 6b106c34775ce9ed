"""Tests of the size limits on a lesson's images, equations and Markdown."""

import io

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.lessons.lesson import open_lesson


def open_lesson_body(directory, text):
    """Save a lesson with a title and the body `text` in `directory`, and open it."""
    path = directory / "mine.md"
    path.write_text(f"# Title\n\n{text}\n", encoding="utf-8")
    return run_to_completion(open_lesson(path))


def test_total_image_area_is_limited(tmp_path):
    Image.new("1", (4000, 4000)).save(tmp_path / "a.png")
    for index in range(40):
        (tmp_path / f"{index}.png").write_bytes((tmp_path / "a.png").read_bytes())
    with pytest.raises(InputError, match=r"mine\.md have 640\.0 megapixels"):
        open_lesson_body(
            tmp_path, "".join(f"## Step\n\n![]({index}.png)\n\n" for index in range(40))
        )


@pytest.mark.parametrize("mode", ["1", "P", "L", "I;16", "RGBA"])
def test_large_images_are_downscaled_in_every_section(tmp_path, mode):
    Image.new(mode, (2000, 800)).save(tmp_path / "a.png")
    headings = "", "## Step", "### Look", "### Question", "### Answer"
    lesson = open_lesson_body(
        tmp_path, "".join(f"{heading}\n\n![](a.png)\n\n" for heading in headings)
    )
    images = [lesson.cover_image, *(rich_text.images[0] for rich_text in lesson.iter_rich_texts())]
    assert [Image.open(io.BytesIO(image.png)).size for image in images] == [(1581, 632)] * 6


def test_truncated_large_image_is_rejected(tmp_path):
    path = tmp_path / "a.png"
    Image.new("L", (2000, 800)).save(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"a\.png is a damaged PNG"):
        open_lesson_body(tmp_path, "## Step\n\n![](a.png)")


def test_compressed_png_text_is_removed(tmp_path):
    metadata = PngInfo()
    metadata.add_text("a", "x" * 1000, zip=True)
    metadata.add_itxt("b", "x" * 1000, zip=True)
    Image.new("RGB", (3, 2), "red").save(tmp_path / "a.png", pnginfo=metadata)
    (image,) = open_lesson_body(tmp_path, "## Step\n\n![](a.png)").steps[0].description.images
    with Image.open(io.BytesIO(image.png)) as decoded_image:
        assert decoded_image.text == {}
        assert decoded_image.getpixel((2, 1)) == (255, 0, 0)


def test_total_equation_area_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr("moe_studio.lessons.lesson.MAX_FORMULA_PIXELS", 5000)
    assert open_lesson_body(tmp_path, "## Step\n\n$x + y$").steps
    with pytest.raises(InputError, match="equations so far"):
        open_lesson_body(tmp_path, "## Step\n\n" + "$x + y$ " * 50)


@pytest.mark.parametrize("suffix", ["", "\nMore text."])
def test_padded_table_cells_are_limited(tmp_path, suffix):
    table = "|a" * 140 + "\n" + "|-" * 140 + "\n" + "a\n" * 140
    with pytest.raises(InputError, match="too many table cells"):
        open_lesson_body(tmp_path, f"## Step\n\n{table}{suffix}")


def test_repeated_link_urls_are_limited(tmp_path):
    with pytest.raises(InputError, match="links exceed"):
        open_lesson_body(tmp_path, f"## Step\n\n{'[a] ' * 200}\n\n[a]: {'x' * 10_000}")
