"""Reads the numbers that the window displays for a step of a built-in lesson."""

import re
from dataclasses import replace
from functools import cache

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_dataset
from moe_studio.experiment.runner import run_experiment
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.headline import build_headline
from moe_studio.figures.spec.description import Boxes, Figure, Line, Table, Text
from moe_studio.figures.studies.bias import build_tabs
from moe_studio.figures.tabs import list_available_tabs
from moe_studio.lessons.lesson import load_builtin_lessons
from moe_studio.settings import replace_settings
from moe_studio.studies.bias import BiasStudy

LESSONS = load_builtin_lessons()


def parse_number(text):
    """Return the first number in `text`."""
    return float(re.search(r"-?\d[\d,]*\.?\d*", text.replace("−", "-"))[0].replace(",", ""))


class StepScreen:
    """The tabs of one step, with its own seed and view. `scene` is `None` for a bias study."""

    def __init__(self, scene=None, study=None):
        self.scene = scene
        self.study = study

    @property
    def error(self):
        """The headline error: a percentage, or an RMSE."""
        return parse_number(build_headline(self.scene)[0].text)

    @property
    def bayes_error(self):
        return parse_number(build_headline(self.scene)[1].text.rpartition(":")[2])

    def at_step(self, step):
        """Return the screen with the timeline at index `step`, or at its end for `None`."""
        return StepScreen(Scene(self.scene.run, replace(self.scene.view, step=step)))

    def read_blocks(self, tab_title, block_type):
        if self.study:
            blocks = build_tabs(self.study, None)[tab_title]
        else:
            tabs = list_available_tabs(self.scene)
            (tab,) = [tab for tab in tabs if tab.get_title(self.scene) == tab_title]
            blocks = tab.build_complete_blocks(tab.configure_scene(self.scene))
        return [block for block in blocks if isinstance(block, block_type)]

    def read_layers(self, tab_title, layer_type, figure_index=0):
        layers = self.read_blocks(tab_title, Figure)[figure_index].layers
        return [layer for layer in layers if isinstance(layer, layer_type)]

    def read_curve(self, tab_title, name, figure_index=0):
        lines = self.read_layers(tab_title, Line, figure_index)
        return next(line for line in lines if line.name == name)

    def read_bars(self, tab_title):
        """Return the lengths of the horizontal bars, from the top."""
        return [box.x_range[1] for box in self.read_layers(tab_title, Boxes)[0].boxes]

    def read_text(self, tab_title):
        return " ".join(block.text for block in self.read_blocks(tab_title, Text))

    def read_column(self, tab_title, heading, table_index=0):
        """Return the numbers in the column `heading` (a title or an index), without blank cells."""
        table = self.read_blocks(tab_title, Table)[table_index]
        index = heading if isinstance(heading, int) else list(table.header).index(heading)
        return [parse_number(row.cells[index]) for row in table.rows if row.cells[index]]


@cache
def show_step(lesson_index, step_number, **setting_changes):
    """Return the `StepScreen` of a step after the reader has made `setting_changes` under Try."""
    setup = LESSONS[lesson_index].steps[step_number - 1].setup
    assert set(setting_changes) <= set(setup.suggested_settings)
    if setup.page_key == "bias":
        return StepScreen(study=run_to_completion(BiasStudy(setup.study_settings).run()))
    sampling = replace_settings(setup.source.sampling, setting_changes)
    dataset = load_dataset(replace(setup.source, sampling=sampling))
    experiment = setup.get_experiment(dataset).with_settings(setting_changes)
    run = run_to_completion(run_experiment(dataset, experiment))
    if setting_changes:  # The changed run may lack some of the step's tabs.
        setup = replace(setup, tab_titles=())
    return StepScreen(Scene(run, setup.build_view(run)))
