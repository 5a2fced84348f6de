"""One way to compile a kernel.

numba optimises each function, turns it into machine code, and then does both again for every
caller that it is linked into. Here only the kernels that Python calls go through those steps,
which saves a third of the time. That takes parts of numba that are not public, so
``pyproject.toml`` admits only the versions of numba that the tests have been run with.
"""

import gc
import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import scipy
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from bayescorr.progress import announce_compiling

# SciPy can be built with 64-bit integers in its BLAS. Versions that do not say so use 32 bits.
_BLAS = scipy.show_config("dicts")["Build Dependencies"]["blas"]
BLAS_INTEGER = np.int64 if _BLAS.get("cython blas ilp64") else np.int32

# numba compiles a function again for each literal that it is called with. These are not literals.
ZERO = cast(int, np.int64(0))
TRUE, FALSE = cast(bool, np.True_), cast(bool, np.False_)

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
    "no_cfunc_wrapper": True,
}


def kernel[F: Callable[..., object]](function: F) -> F:
    """A function that Python calls. It is cached on disk if there is a folder to write in."""
    # numba's cache does not notice a changed callee in another file, but it is keyed by name.
    function.__qualname__ += f"_{_fingerprint(Path(inspect.getfile(function)).parent)}"
    # Without _nrt, a kernel would inherit the choice of an inner kernel that calls it.
    options: dict[str, Any] = _OPTIONS | {"_nrt": True, "pipeline_class": _KernelCompiler}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        return cast(F, numba.njit(**options)(function))


def inner_kernel[F: Callable[..., object]](function: F) -> F:
    """A function that only kernels call, and that makes no arrays.

    It does without numba's reference counts, which would cost more than a small move itself.
    """
    return _inner(function, _nrt=False, forceinline=True)


def allocating_inner_kernel[F: Callable[..., object]](function: F) -> F:
    """A function that only kernels call, and that makes arrays."""
    return _inner(function, _nrt=True, forceinline=False)


def _inner[F: Callable[..., object]](function: F, **options: Any) -> F:
    options |= _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": _InnerCompiler}
    return cast(F, numba.njit(**options)(function))


class _KernelCompiler(Compiler):
    """Runs only for a kernel that is not in the cache."""

    def compile_extra(self, function: Callable[..., object]) -> Any:
        announce_compiling()
        was_collecting = gc.isenabled()
        gc.disable()  # Searching the compiler's many objects for garbage takes a tenth of its time.
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _InnerCompiler(Compiler):
    def __init__(self, typing_context: Any, target_context: Any, library: None, *rest: Any) -> None:
        for_callers = _LibraryForCallers(target_context.codegen(), "inner kernel")
        super().__init__(typing_context, target_context, for_callers, *rest)


class _LibraryForCallers(JITCodeLibrary):
    """Keeps a function's LLVM code for its callers to link, and emits no machine code itself."""

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # This stores the copy that the callers get.
        for function in self.get_defined_functions():
            function.linkage = "available_externally"


@cache
def _fingerprint(folder: Path) -> str:
    """A hash of all that a kernel may call: its own folder, this one, and SciPy's BLAS."""
    paths = sorted([*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")])
    code = b"".join(path.read_bytes() for path in paths)
    return hashlib.sha256(code + BLAS_INTEGER.__name__.encode()).hexdigest()[:10]
