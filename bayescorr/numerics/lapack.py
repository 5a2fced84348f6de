"""SciPy's BLAS and LAPACK routines for symmetric matrices, callable in place from a kernel.

Matrices are in C order and only their lower triangle is used, which is Fortran's upper one.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from bayescorr.numerics.compiled import BLAS_INTEGER, allocating_inner_kernel, inner_kernel

UPPER, PLAIN = np.uint8(ord("U")), np.uint8(ord("N"))


def _routine(library: str, name: str, arguments: int) -> Any:
    """Linked by name, since a kernel that holds an address cannot be cached."""
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    binding.add_symbol(f"bayescorr_{name}", address)
    return types.ExternalFunction(f"bayescorr_{name}", types.void(*[types.voidptr] * arguments))


_dsyrk = _routine("blas", "dsyrk", 10)
_dpotrf = _routine("lapack", "dpotrf", 5)
_dpotri = _routine("lapack", "dpotri", 5)


@cast(Callable[[Any], Any], intrinsic)
def _address(context: Any, value: types.Type) -> tuple:
    """Fortran takes each number by its address, so this copies it to the stack."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return types.voidptr(value), generate


@inner_kernel
def add_outer_products(matrix: np.ndarray, rows: np.ndarray, weight: float) -> None:
    """``matrix += weight * rows.T @ rows``."""
    n, k = _address(BLAS_INTEGER(len(matrix))), _address(BLAS_INTEGER(len(rows)))
    upper, plain, one = _address(UPPER), _address(PLAIN), _address(1.0)
    _dsyrk(upper, plain, n, k, _address(weight), rows.ctypes, n, one, matrix.ctypes, n)


@allocating_inner_kernel
def cholesky_in_place(matrix: np.ndarray, size: int) -> bool:
    """Replace the leading block by its Cholesky factor. False if it is not positive definite."""
    status, stride = np.empty(1, BLAS_INTEGER), _address(BLAS_INTEGER(matrix.shape[1]))
    _dpotrf(_address(UPPER), _address(BLAS_INTEGER(size)), matrix.ctypes, stride, status.ctypes)
    return status[0] == 0


@inner_kernel
def invert_in_place(matrix: np.ndarray) -> float:
    """Replace a matrix by its inverse. Return its log determinant, or NaN if it has no root."""
    if not cholesky_in_place(matrix, len(matrix)):
        return np.nan
    total, n = 0.0, _address(BLAS_INTEGER(len(matrix)))
    for at in range(len(matrix)):
        total += 2 * math.log(matrix[at, at])
    _dpotri(_address(UPPER), n, matrix.ctypes, n, _address(BLAS_INTEGER(0)))
    return total
