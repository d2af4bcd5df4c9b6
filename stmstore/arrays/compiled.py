"""How kernels are compiled: cached where a cache can be kept, and without the GIL."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, cast

from numba import extending, njit
from numba.core.caching import FunctionCache

before_compiling: list[Callable[[], object]] = []
"""Called when a kernel is not in the cache, so that a program can say why it is slow."""


@cache
def _source_hash() -> str:
    """A frozen app has no source files, and Numba keys its cache by the executable."""
    digest = blake2b(digest_size=12)
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """Numba does not sync its cache, so a power cut or a full disk must only cost a compilation."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """Numba looks only at a kernel's own file, and not at its helpers' or constants'."""
        return super()._index_key(sig, codegen), _source_hash()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # Its public form first readies the compiler and the runtime: 0.2 s, and no kernel needs
            # either.
            loaded = self._load_overload(sig, target_context)
        except EOFError, OSError, ValueError, pickle.UnpicklingError:
            with suppress(OSError):
                self.flush()
            loaded = None
        if loaded is None:
            for warn in list(before_compiling):
                warn()
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            super().save_overload(sig, data)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that Python calls. It cannot allocate, so its caller passes any scratch space."""
    dispatcher: Any = njit(nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)(
        function
    )
    # With nowhere to write, Numba refuses to cache; each process then compiles for itself.
    with suppress(RuntimeError):
        dispatcher._cache = _ForgivingCache(function)
    return cast("Function", dispatcher)


def intrinsic(generator: Callable[..., Any]) -> Callable[..., Any]:
    """A function that writes its own LLVM code. Kernels call it without the first argument."""
    return cast("Callable[..., Any]", extending.intrinsic(generator))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that only kernels call. LLVM inlines it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast("Function", njit(error_model="numpy", _nrt=False, **options)(function))
