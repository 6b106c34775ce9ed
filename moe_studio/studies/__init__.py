"""Studies, which run many experiments, and the process pool that runs them in parallel.

A kind of study consists of a module here, a module of the same name in `figures/studies`, and an
entry in `STUDIES`. That gives it a page, support in lessons and project files and, with a module
in `cli`, a command. `moe-studio --help` reads `STUDIES`, so the study classes are imported lazily.
"""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from moe_studio.studies.base import Study


class StudyKind(NamedTuple):
    """An entry in the registry of studies."""

    #: The study's name in lessons, commands and project files, which must not change.
    key: str
    #: The title of the study's page.
    title: str
    module_name: str
    class_name: str
    #: The help text of the study's command, or "" if there is no command.
    command_help: str = ""

    def load_class(self) -> type[Study]:
        """Import and return the study class."""
        module = import_module(f"{__name__}.{self.module_name}")
        study_class: type[Study] = getattr(module, self.class_name)
        return study_class


STUDIES = {
    kind.key: kind
    for kind in (
        StudyKind(
            key="compare",
            title="Compare",
            module_name="comparison",
            class_name="Comparison",
            command_help="compare machines on the same splits, on several data sets",
        ),
        StudyKind(
            key="sweep",
            title="Sweep",
            module_name="sweep",
            class_name="Sweep",
            command_help="vary one or two settings",
        ),
        StudyKind(key="bias", title="Bias", module_name="bias", class_name="BiasStudy"),
        StudyKind(
            key="paper",
            title="Paper",
            module_name="replication",
            class_name="Replication",
            command_help="measure the paper's tables again, and check its claims",
        ),
    )
}
