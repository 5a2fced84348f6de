"""One way to compile a kernel."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_FINGERPRINT = hashlib.sha256(_SOURCES).hexdigest()[:10]
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
}


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile with numba and cache on disk."""
    # numba's cache does not notice a changed callee in another file, but it is keyed by name.
    function.__qualname__ += f"_{_FINGERPRINT}"
    return cast(F, numba.njit(cache=True, **_OPTIONS)(function))


def inner_kernel[F: Callable[..., object]](function: F) -> F:
    """A kernel that only other kernels call, and that makes no arrays.

    It does without numba's reference counts, which would cost more than a small move itself.
    """
    options: dict[str, Any] = {
        "_nrt": False,
        "forceinline": True,
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
    }
    return cast(F, numba.njit(**options, **_OPTIONS)(function))
