"""Export of the training timeline as an animated GIF."""

import io
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import select_spaced_indices
from moe_studio.export.printing.page_setup import LabelOverrides, PageSetup
from moe_studio.figures.export_figure import (
    build_figure_at_step,
    count_setup_steps,
    merge_legends_and_notes,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import TabSpec

MAX_FRAMES = 40
FRAME_DPI = 110
FRAME_DURATION_MS = 250
LAST_FRAME_DURATION_MS = 2000


def select_animation_steps(scene: Scene, tab_spec: TabSpec) -> list[int]:
    """Return the step of each frame. Frames are densest early, when the model changes most.

    Negative steps are setup steps, which only the first map tab shows.
    """
    setup_step_count = count_setup_steps(scene, tab_spec)
    setup_steps = select_spaced_indices(setup_step_count, MAX_FRAMES // 4) - setup_step_count
    frame_count = min(scene.step_count, MAX_FRAMES - len(setup_steps))
    skipped_counts = np.linspace(0, 1, frame_count) ** 3 * (scene.step_count - frame_count)
    training_steps = np.rint(np.arange(frame_count) + skipped_counts).astype(int)
    return [*setup_steps.tolist(), *training_steps.tolist()]


def render_animation(
    scene: Scene, tab_spec: TabSpec, page_setup: PageSetup, label_overrides: LabelOverrides
) -> Generator[float, None, bytes]:
    """Return a GIF of the tab `tab_spec` over the timeline, yielding the progress as a fraction."""
    from PIL import Image, ImageOps

    from moe_studio.export.printing.renderer import render_figure  # matplotlib is slow to import.

    steps = select_animation_steps(scene, tab_spec)
    step_labels = []
    figures = []
    for step in steps:
        step_label, figure = build_figure_at_step(scene, tab_spec, step)
        step_labels.append(step_label)
        figures.append(figure)
        yield 0.3 * len(figures) / len(steps)

    frames = []
    frame_setup = replace(page_setup, title=True)
    # All frames share one legend and one note, so that the plot area does not move.
    for step_label, figure in zip(step_labels, merge_legends_and_notes(figures), strict=True):
        title = figure.title if label_overrides.title is None else label_overrides.title
        frame_title = f"{title}: {step_label}" if title and page_setup.title else step_label
        frame_overrides = replace(label_overrides, title=frame_title)
        png = render_figure(figure, frame_setup, "png", frame_overrides, FRAME_DPI)
        frames.append(Image.open(io.BytesIO(png)))
        yield 0.3 + 0.7 * len(frames) / len(steps)

    first_frame, *remaining_frames = (
        ImageOps.pad(frame.convert("RGB"), frames[-1].size, color="white") for frame in frames
    )
    durations = [FRAME_DURATION_MS] * len(remaining_frames) + [LAST_FRAME_DURATION_MS]
    stream = io.BytesIO()
    first_frame.save(
        stream, "GIF", save_all=True, append_images=remaining_frames, duration=durations, loop=0
    )
    return stream.getvalue()
