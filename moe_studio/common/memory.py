"""Measurement of the memory that is available to this process."""

import psutil


def get_available_memory() -> int:
    """Return the available memory in bytes, respecting any address-space limit (`ulimit -v`)."""
    available_bytes: int = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        soft_limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if soft_limit != psutil.RLIM_INFINITY:
            available_bytes = min(available_bytes, max(0, soft_limit - process.memory_info().vms))
    return available_bytes
