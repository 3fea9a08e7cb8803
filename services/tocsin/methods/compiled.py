"""Compiling functions with numba, and keeping the result between runs."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_directory() -> Path:
    # numba notices a change only in a function's own file, not in the functions and dtypes that it uses
    # from others. A folder for each state of the source keeps stale code from running.
    package = Path(__file__).parent.parent
    digest = hashlib.sha256((package / "formats/codes.py").read_bytes())
    for path in sorted(package.glob("*/**/*.py")):
        if b"tocsin.methods.compiled" in (source := path.read_bytes()) or path.parent.name == "events":
            digest.update(source)
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    return Path(os.environ.get("NUMBA_CACHE_DIR") or Path(caches, "tocsin"), digest.hexdigest()[:16])


CACHE_DIRECTORY = _cache_directory()


def compiled(function: Function, **further: bool) -> Function:
    """Compile at the first call. With no writable folder to keep the code in, compile in every run."""
    options = {"nogil": True, "error_model": "numpy", "forceinline": True, **further}
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE_DIRECTORY)
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**options)(function))
    finally:
        numba.config.CACHE_DIR = usual


def uncounted(function: Function) -> Function:
    """For one that makes no array. Counting references to its arguments can cost more than its own work."""
    return compiled(function, _nrt=False)


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    def __init__(self, announce: Callable[[], None]) -> None:
        self._pending = [announce]

    def on_start(self, _: object) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: object) -> None:
        pass


def before_compiling(announce: Callable[[], None]) -> None:
    """Call it once, when a function turns out not to be cached. Each stream compiles at its own first use."""
    event.register("numba:compile", _FirstCompilation(announce))
