"""Selection of the fastest form of each matrix product for the installed BLAS kernel."""

from collections.abc import Callable
from functools import cache

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.learning.training.blas import get_threadpool_controller

#: The kernels of OpenBLAS that multiply small matrices without first packing them.
NON_PACKING_KERNELS = {"SkylakeX", "Cooperlake", "SapphireRapids"}
#: With other kernels, matrix-vector products are used if a factor has at most this many vectors,
#: or if the result has at most `MAX_MATVEC_RESULT_SIZE` elements.
MAX_MATVEC_VECTORS = 6
MAX_MATVEC_RESULT_SIZE = 500


#: Called with two factors and the output array.
type MatrixProduct = Callable[[Array, Array, Array], object]


@cache
def has_packing_kernel() -> bool:
    """Return whether OpenBLAS is loaded with a kernel that packs even small matrices."""
    openblas_pools = (
        pool for pool in get_threadpool_controller().info() if pool["internal_api"] == "openblas"
    )
    return any(pool["architecture"] not in NON_PACKING_KERNELS for pool in openblas_pools)


def select_gradient_product(unit_count: int, input_count: int) -> MatrixProduct:
    """Return the product (..., unit, row) × (..., input, row) → (..., unit, input)."""
    is_small = (
        min(unit_count, input_count) <= MAX_MATVEC_VECTORS
        or unit_count * input_count <= MAX_MATVEC_RESULT_SIZE
    )
    if not (is_small and has_packing_kernel()) or min(unit_count, input_count) == 1:
        return lambda deltas, inputs, out: np.matmul(deltas, inputs.mT, out=out)
    if unit_count <= input_count:
        return lambda deltas, inputs, out: np.matvec(inputs[..., None, :, :], deltas, out=out)
    return lambda deltas, inputs, out: np.matvec(deltas[..., None, :, :], inputs, out=out.mT)


def select_forward_product(unit_count: int, input_count: int) -> MatrixProduct:
    """Return the product (..., unit, input) × (..., input, row) → (..., unit, row)."""
    if (
        has_packing_kernel()
        and 1 < unit_count <= MAX_MATVEC_VECTORS
        and input_count >= 4 * unit_count
    ):
        return lambda weights, inputs, out: np.vecmat(weights, inputs[..., None, :, :], out=out)
    return np.matmul
