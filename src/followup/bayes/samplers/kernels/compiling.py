"""How kernels are compiled and cached."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba
from numba.core import event

from followup.bayes.samplers import parts, tape

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, and does not count references to the arrays that threads share.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """A step that only other kernels call. It has no Python entry, which would double the time to compile."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)  # type: ignore[call-overload]


def inlined(function: Function) -> Function:
    """A kernel so short that calling it would cost as much as its work."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)  # type: ignore[call-overload]


def summing(function: Function) -> Function:
    """An inlined kernel that may add in any order, and so in vector registers."""
    options = {"forceinline": True, "fastmath": {"reassoc", "contract"}}
    return numba.njit(no_cpython_wrapper=True, **options, **_OPTIONS)(function)  # type: ignore[call-overload]


def entry_point(function: Callable[..., Any], variant: str) -> Any:
    """A kernel that Python calls with one set of argument types, cached on disk under a name of its own.

    Numba notices edits only to the function's own file, so the name holds a digest of all that is compiled. Its index
    of several signatures is also not safe against processes that compile at once; an index of one is.
    """
    sources = [*sorted(Path(__file__).parent.glob("*.py")), Path(parts.__file__), Path(tape.__file__)]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{function.__name__}_{variant}_{digest}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(copy)  # type: ignore[call-overload]
    with suppress(RuntimeError):  # neither the install folder nor the user's cache can be written
        compiled.enable_caching()
    return compiled


class _Notice(event.Listener):
    shown = False

    def on_start(self, _: Any) -> None:
        if not self.shown and sys.stderr is not None:
            print("Compiling the sampler for this kind of model. That takes a few seconds, once.", file=sys.stderr)
        self.shown = True

    def on_end(self, _: Any) -> None:
        pass


def announce_compiling() -> Any:
    """A context that writes one line to standard error if anything is compiled inside it."""
    return event.install_listener("numba:compile", _Notice())
