"""The limit on the number of BLAS threads."""

import subprocess
import sys

import pytest

# A new process, because the first thread that sets a limit controls OpenBLAS from then on.
SCRIPT = """
import os
os.environ["OPENBLAS_NUM_THREADS"] = "2"
from concurrent.futures import ThreadPoolExecutor
import numpy
from moe_studio.learning.training.blas import SINGLE_BLAS_THREAD, get_threadpool_controller

def print_thread_count():
    with SINGLE_BLAS_THREAD:
        pools = get_threadpool_controller().select(user_api="blas").info()
        print(max((pool["num_threads"] for pool in pools), default=1))

print_thread_count()
ThreadPoolExecutor(1).submit(print_thread_count).result()
"""


@pytest.mark.slow
def test_limit_applies_on_second_thread_after_first_has_used_it():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split() == ["1", "1"]
