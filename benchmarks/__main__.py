"""Run benchmarks, each of which prints Markdown tables: python -m benchmarks [NAME ...]"""

import os
import subprocess
import sys
from importlib import import_module

BENCHMARK_NAMES = (
    "training",
    "jobs",
    "cores",
    "scaling",
    "window",
    "stalls",
    "launch",
    "accuracy",
    "defaults",
    "family",
    "trees",
    "reading",
    "export",
    "verdicts",
    "bounds",
    "paper",
)

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
names = sys.argv[1:] or BENCHMARK_NAMES
unknown_names = sorted(set(names) - set(BENCHMARK_NAMES))
if unknown_names:
    sys.exit(
        f"Unknown benchmark: {', '.join(unknown_names)}. "
        f"Expected one of: {', '.join(BENCHMARK_NAMES)}."
    )
if len(names) == 1:
    print(f"\n## {names[0]}\n", flush=True)
    import_module(f"benchmarks.{names[0]}").main()
else:
    # Separate processes keep one benchmark's memory and imports from affecting the next.
    exit_codes = [subprocess.call([sys.executable, "-m", "benchmarks", name]) for name in names]
    sys.exit(max(exit_codes))
