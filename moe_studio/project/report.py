"""The report that a student assembles. An item stores its inputs, and is rendered from them."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from moe_studio.data.load import LoadedData
from moe_studio.experiment.history import HistoryEntry
from moe_studio.figures.scene.scene import View
from moe_studio.studies.base import Study

#: The source of an item: typed text, a panel of Explore, a study's tab, runs from the history, or
#: the Data page.
type ReportItemOrigin = Literal["text", "map", "curves", "diagnostics", "study", "history", "data"]


@dataclass(frozen=True)
class ReportItem:
    """A passage of the student's Markdown, one figure or table, or all of a tab."""

    origin: ReportItemOrigin = "text"
    #: The passage, or the start of the first caption.
    text: str = ""
    #: The tab's key for a panel of Explore, and its title otherwise.
    tab: str = ""
    #: The title of the figure or table within the tab.
    title: str = ""
    is_table: bool = False
    history_entries: tuple[HistoryEntry, ...] = ()
    view: View = field(default_factory=View)
    #: For a strip of snapshots, the epochs or rounds that it shows.
    step_numbers: tuple[int, ...] = ()
    study: Study | None = None
    loaded_data: LoadedData | None = None
    #: Whether the item has all of the tab's content. `title` then names its first figure or table.
    is_whole_tab: bool = False
    #: Whether long tables are printed whole, as opposed to summarised.
    has_full_tables: bool = False

    def with_accepted_warnings(self, keys: frozenset[str]) -> Self:
        """Return a copy whose captions omit the data warnings with `keys`."""
        return replace(self, view=replace(self.view, accepted_warnings=keys))


@dataclass(frozen=True)
class Report:
    """A title, an author, and the items in the order that the student chose."""

    title: str = ""
    items: tuple[ReportItem, ...] = ()
    author: str = ""
