"""The origin of a data set, and the user's overrides of how it is read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from moe_studio.data.bundled import BUNDLED_DATASETS
from moe_studio.data.generators import GENERATORS, SamplingSettings

if TYPE_CHECKING:
    from moe_studio.data.steps.base import Step

type Role = Literal["target", "number", "category", "ignore", "holdout", "group", "time"]
type TaskType = Literal["classification", "regression"]

ROLE_LABELS: dict[Role, str] = {
    "target": "Target",
    "number": "Number",
    "category": "Category",
    "ignore": "Left out",
    "holdout": "Holdout",
    "group": "Group",
    "time": "Time",
}
#: Only one column can have each of these.
UNIQUE_ROLES: tuple[Role, ...] = ("target", "holdout", "group", "time")
SEPARATOR_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", " ": "space", "|": "bar"}
LABEL_RULE_NAMES = {"merge": "merge letter case", "exact": "keep as typed"}
DECIMAL_SEPARATOR_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Format:
    """The options for parsing a file. A field that is `None` is detected from the content."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    #: The line number of the header, or 0 for no header.
    header: int | None = None
    sheet: str | None = None
    #: "exact" does not merge labels that differ only in case, spaces or a full stop.
    labels: Literal["merge", "exact"] | None = None
    #: The codes that denote a missing value. An empty tuple turns their detection off.
    missing_values: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.missing_values is not None:
            object.__setattr__(self, "missing_values", parse_missing_values(self.missing_values))


def parse_missing_values(codes: str | float | Iterable[str | float]) -> tuple[str, ...]:
    """Return `Format.missing_values` for a list, or for text such as "999,-200" or "none"."""
    if isinstance(codes, str) and codes.strip().casefold() == "none":
        return ()
    if isinstance(codes, str) or not isinstance(codes, Iterable):
        codes = str(codes).split(",")
    stripped_codes = (str(code).strip().replace("−", "-") for code in codes)
    return tuple(dict.fromkeys(filter(None, stripped_codes)))


@dataclass(frozen=True)
class HoldoutFile:
    """A second file, whose rows are the holdout rows."""

    name: str
    #: `None` until the file has been read.
    content: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class DataSource:
    """The origin of a data set, and the user's options for reading it."""

    #: A path, or the name of a bundled data set or generator. With `content`, no file need exist.
    name: str
    content: bytes | None = field(default=None, repr=False)
    format: Format = field(default_factory=Format)
    #: Keys are column names, or column numbers counted from 1.
    roles: Mapping[str, Role] = field(default_factory=dict)
    task: TaskType | None = None
    sampling: SamplingSettings = field(default_factory=SamplingSettings)
    holdout_file: HoldoutFile | None = None
    #: The preparation steps, in the order in which they apply.
    steps: tuple[Step, ...] = ()

    @property
    def builtin_key(self) -> str:
        """The key of the bundled data set or generator that `name` denotes, or "".

        A file has `content` once it is read, so a file named sonar is never mistaken for the
        bundled data set.
        """
        key = self.name.lower() if self.content is None else ""
        return key if key in BUNDLED_DATASETS or key in GENERATORS else ""

    @property
    def key(self) -> str:
        """A string that identifies the source in a list of sources."""
        return self.builtin_key or f"file {self.name}"

    @property
    def is_on_disk(self) -> bool:
        return Path(self.name).is_absolute()

    def with_roles(self, changes: Mapping[str, Role]) -> DataSource:
        """Return a copy with the role `changes` applied.

        A role in `UNIQUE_ROLES` is removed from its previous column. A new target resets `task`.
        """
        reassigned_roles = set(changes.values()).intersection(UNIQUE_ROLES)
        retained_roles = {
            name: role for name, role in self.roles.items() if role not in reassigned_roles
        }
        task = None if "target" in reassigned_roles else self.task
        return replace(self, roles=retained_roles | dict(changes), task=task)
