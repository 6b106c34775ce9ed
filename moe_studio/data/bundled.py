"""The data sets that are bundled with the application."""

from dataclasses import dataclass, field
from importlib.resources import files


@dataclass(frozen=True)
class BundledDataset:
    """The metadata of a bundled data set, whose target is its last column."""

    title: str
    credit: str
    #: Axis labels, with units, for the columns that have them.
    axis_labels: dict[str, str] = field(default_factory=dict)
    is_classification: bool = True


_FORMANT_LABELS = {f"F{number}": f"F{number} (Hz)" for number in range(4)}

BUNDLED_DATASETS = {
    "speech": BundledDataset(
        "Speech, four vowels",
        "Peterson and Barney (1952), from Praat's table (GPL-3+).",
        _FORMANT_LABELS,
    ),
    "vowels": BundledDataset(
        "Speech, ten vowels",
        "Peterson and Barney (1952), from Praat's table (GPL-3+).",
        _FORMANT_LABELS,
    ),
    "cleveland": BundledDataset(
        "Cleveland heart disease",
        "Robert Detrano, Cleveland Clinic Foundation (UCI 45, CC BY 4.0).",
    ),
    "ctg": BundledDataset(
        "Cardiotocography (CTG)",
        "Ayres de Campos, Bernardes and Marques de Sá (UCI 193, CC BY 4.0).",
    ),
    "sonar": BundledDataset(
        "Sonar, mines and rocks", "Gorman and Sejnowski (1988) (UCI 151, CC BY 4.0)."
    ),
    "mcycle": BundledDataset(
        "Motorcycle crash",
        "Silverman (1985), from the R package MASS (GPL-2 or 3).",
        {"times": "Time (ms)", "accel": "Head acceleration (g)"},
        is_classification=False,
    ),
    "tone": BundledDataset(
        "Tone perception",
        "E. A. Cohen (1980), from the R package mixtools (GPL-2+).",
        {"stretchratio": "Stretch ratio", "tuned": "Tuned ratio"},
        is_classification=False,
    ),
    "ethanol": BundledDataset(
        "Ethanol engine",
        "Brinkman (1981), from the R package lattice (GPL-2+).",
        {"C": "Compression ratio C", "E": "Equivalence ratio E"},
        is_classification=False,
    ),
}


SHARED_SUBJECTS_NOTICE = (
    "Rows of the speech data share speakers, and rows of CTG share recordings. A split can put one "
    "speaker or recording on both sides, so the errors are not those on new ones."
)


def read_bundled_content(key: str) -> bytes:
    return (files("moe_studio_resources") / "datasets" / f"{key}.csv").read_bytes()
