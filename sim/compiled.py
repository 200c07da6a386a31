"""Loops over pixels are compiled by Numba the first time they run, and kept in `__pycache__`.

A kept function is compiled again only when its own file changes, so none may use a function or a constant from another
file: pass the value in. Indices are not checked. `NUMBA_DISABLE_JIT=1` runs them as plain Python, for a debugger.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    return cast(F, njit(cache=True, fastmath=True, error_model="numpy")(function))
