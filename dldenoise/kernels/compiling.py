"""How kernels are compiled, and where the compiled code is kept."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}


class _QuickCache(FunctionCache):
    """Numba's own cache, but for one step.

    Before it loads anything, Numba imports all that it could compile, SciPy included, which takes
    as long as denoising a photo. Finished code needs only the runtime.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep the code on disk."""
    compiled = njit(**_OPTIONS)(function)
    # Numba may find nowhere to write: a read-only install without a home compiles on every run.
    with suppress(RuntimeError):
        compiled._cache = _QuickCache(function)
    return compiled


def subkernel(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It works in its caller's buffers.

    It cannot allocate arrays, and in return does no reference counting on its arguments.
    """
    return njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A `subkernel` that is always merged into its caller, so that vectors stay in registers."""
    return njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)(function)
