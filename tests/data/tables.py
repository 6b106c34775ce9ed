"""Build tables for the tests of column roles."""

import numpy as np
import pandas as pd

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_source
from tests.helpers import load_file_content


def to_csv(columns):
    return pd.DataFrame(columns).to_csv(index=False, float_format="%.10g").encode()


def shuffle_table(columns, rng):
    """Return `columns` as a frame whose rows and columns are permuted."""
    frame = pd.DataFrame(columns)
    return frame.iloc[rng.permutation(len(frame)), rng.permutation(frame.shape[1])]


def load_columns(columns, roles=None, **source_options):
    """Load `columns`, of which "y" is the target."""
    return load_file_content(
        to_csv(columns), roles={"y": "target", **(roles or {})}, **source_options
    )


def get_roles(loaded_data):
    return {column.name: column.role for column in loaded_data.roles.columns}


def apply_fix(loaded_data, note):
    return run_to_completion(
        load_source(loaded_data.source.with_roles(dict(note.fix.role_changes)))
    )


def build_salaries_csv(row_count=60):
    """Return a table like Hitters: names, inputs, and a skewed salary that every 6th row lacks."""
    rng = np.random.default_rng(0)
    lines = ["Player,Hits,Years,League,Salary,Division"]
    for index in range(row_count):
        hits = rng.integers(20, 200)
        years = rng.integers(1, 20)
        salary = f"{np.exp(4 + hits / 100 + years / 15 + rng.normal(0, 0.2)):.1f}"
        league, division = rng.choice(["A", "N"]), rng.choice(["E", "W"])
        lines.append(
            f"Name{index} X,{hits},{years},{league},{'NA' if index % 6 == 0 else salary},{division}"
        )
    return "\n".join(lines) + "\n"
