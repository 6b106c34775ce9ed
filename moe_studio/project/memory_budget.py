"""Limit the memory that opening a project takes, in proportion to the size of its file.

A fixed limit cannot do this: a large sweep legitimately has 300 MB of JSON, and 300 MB of `[],`
parse to over 6 GB. But the sweep's file is larger, and its JSON has far fewer containers.
"""

from moe_studio.common.memory import get_available_memory

#: Bytes that any project may take, whatever the size of its file.
MIN_BUDGET_BYTES = 200_000_000
#: Estimated bytes of memory for each byte of the file. The most repetitive project, a sweep of
#: deterministic AdaBoost on a fixed split, reaches about 800.
MAX_MEMORY_RATIO = 1200
#: Unpacked bytes for each byte of the file. Projects use deflate level 1, which stays below 230.
MAX_COMPRESSION_RATIO = 250
#: Bytes that CPython allocates for a dict, a list, and a further element with its float.
_BYTES_BY_DELIMITER = {b"{": 184, b"[": 64, b",": 32}


class MemoryBudgetError(Exception):
    """The budget is exceeded. The message gives the cause, as a clause about the project."""


class MemoryBudget:
    """Accumulates the estimated memory of a project's entries before they are parsed."""

    def __init__(self, file_size: int, unpacked_size: int) -> None:
        self._file_size = file_size
        self._max_bytes = max(MIN_BUDGET_BYTES, MAX_MEMORY_RATIO * file_size)
        self._free_bytes = get_available_memory()
        self._reserved_bytes = 0
        if unpacked_size > max(MIN_BUDGET_BYTES, MAX_COMPRESSION_RATIO * file_size):
            raise self._build_expansion_error(unpacked_size)
        self.reserve(unpacked_size)

    def reserve(self, byte_count: int) -> None:
        """Add `byte_count` to the estimate, and raise `MemoryBudgetError` if it is too large."""
        self._reserved_bytes += byte_count
        if self._reserved_bytes > self._max_bytes:
            raise self._build_expansion_error(self._max_bytes)
        if self._reserved_bytes > self._free_bytes:
            raise MemoryBudgetError(
                f"it needs more than the free memory, {self._free_bytes / 1e6:,.0f} MB"
            )

    def reserve_json(self, block: bytes) -> None:
        """Reserve the decoded text of a block of JSON, and the objects parsed from it."""
        object_bytes = sum(
            byte_count * block.count(delimiter)
            for delimiter, byte_count in _BYTES_BY_DELIMITER.items()
        )
        self.reserve(2 * len(block) + object_bytes)

    def _build_expansion_error(self, byte_count: int) -> MemoryBudgetError:
        return MemoryBudgetError(
            f"its {self._file_size / 1e6:,.1f} MB would expand to at least "
            f"{byte_count / 1e6:,.0f} MB of memory"
        )
