"""The one way in which this package compiles a function with numba."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

from straystars.sources import cache_folder, source_hash


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile on first call, without the GIL and with IEEE division. Use as `@kernel` or `@kernel(inline="always")`.

    numba's own cache goes stale when a callee in another file changes, so the folder is named by the sources.
    """
    if function is None:
        return partial(kernel, **options)
    usual_folder = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    folder = cache_folder() / "kernels" / source_hash(function.__module__)
    numba.config.CACHE_DIR = str(folder)  # type: ignore[attr-defined]
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    finally:
        numba.config.CACHE_DIR = usual_folder  # type: ignore[attr-defined]
