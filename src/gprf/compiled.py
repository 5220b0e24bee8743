"""How loops are compiled: once, with the result kept on disk wherever that can be written."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from numba import njit


def kernel(function: Callable | None = None, /, **options: Any) -> Any:
    """A decorator, with or without further options for numba."""
    if function is None:
        return partial(kernel, **options)
    compiled: Any = njit(nogil=True, error_model="numpy", **options)(function)
    # numba refuses if it can write neither beside the source nor in the user's cache folder.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled
