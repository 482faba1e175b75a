"""How kernels are compiled, and where the compiled code is kept."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep the code on disk."""
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        # Numba found nowhere to write: a read-only install without a home compiles on every run.
        return njit(**_OPTIONS)(function)


def subkernel(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It works in its caller's buffers.

    It cannot allocate arrays, and in return does no reference counting on its arguments.
    """
    return njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A `subkernel` that is always merged into its caller, so that vectors stay in registers."""
    return njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)(function)
