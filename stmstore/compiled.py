"""How kernels are compiled: cached where a cache can be kept, and without the GIL."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import extending, njit
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

before_compiling: list[Callable[[], object]] = []
"""Called when a kernel is not in the cache, so that a program can say why it is slow."""


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """Numba does not sync its cache, so a power cut or a full disk must only cost a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # Its public form first readies the compiler and the runtime: 0.2 s, and no kernel needs either.
            loaded = self._load_overload(sig, target_context)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            with suppress(OSError):
                self.flush()
            loaded = None
        for warn in list(before_compiling) if loaded is None else ():
            warn()
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            super().save_overload(sig, data)


def kernel(function: Function) -> Function:
    """A function that Python calls. It cannot allocate, so its caller passes any scratch space."""
    dispatcher: Any = njit(nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)(function)
    # With nowhere to write, Numba refuses to cache; each process then compiles for itself.
    with suppress(RuntimeError):
        dispatcher._cache = _ForgivingCache(function)
    return cast("Function", dispatcher)


def intrinsic(generator: Callable[..., Any]) -> Callable[..., Any]:
    """A function that writes its own LLVM code. Kernels call it without the first argument."""
    return cast("Callable[..., Any]", extending.intrinsic(generator))


def helper(function: Function) -> Function:
    """A function that only kernels call. LLVM inlines it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast("Function", njit(error_model="numpy", _nrt=False, **options)(function))
