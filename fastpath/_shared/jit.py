"""The one way that kernels are compiled. numba is imported when the first of them is called."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from enum import EnumType
from functools import cached_property, update_wrapper, wraps
from numbers import Number
from operator import attrgetter
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


class Kernel:
    """Stands in for numba's dispatcher, both in Python and in other kernels."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        # numba watches only the function's own file, but names a cache entry after the function.
        inputs = _describe_module(function.__globals__, ()), _describe(tuple(options.items()), ())
        function.__qualname__ += "_" + hashlib.sha256(repr(inputs).encode()).hexdigest()[:10]
        self.py_func, self.targetoptions = function, options

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return _interpreted(self.py_func)
        dispatcher: Any = numba.njit(**self.targetoptions)(self.py_func)
        # Where the cache cannot be written, at first or on a full disk, every process compiles.
        with suppress(OSError, RuntimeError):
            dispatcher.enable_caching()
            for name in "load_overload", "save_overload":
                setattr(dispatcher._cache, name, _or_nothing(getattr(dispatcher._cache, name)))
        return dispatcher

    __call__ = property(attrgetter("dispatcher"))  # A method would add a Python frame to each call.
    _numba_type_ = property(attrgetter("dispatcher._numba_type_"))

    def __reduce__(self) -> str:
        return self.py_func.__name__


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function` on first use, release the GIL while it runs, and cache it on disk.

    A kernel cannot be interrupted, so each call must do a bounded amount of work. It may use the
    kernels, constants and named tuples that its file imports at the top.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True} | options
    return cast(Function, Kernel(function, options))


def bare_kernel(function: Function) -> Function:
    """A `kernel` that allocates nothing, so that passing it a workspace counts no references."""
    return kernel(function, _nrt=False)


def row_kernel(function: Function) -> Function:
    """A `bare_kernel` whose sums may be reordered, so that they vectorise. NaN and inf work."""
    return kernel(function, fastmath={"reassoc", "contract"}, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """A `bare_kernel` for other kernels alone to call: with no Python entry it compiles faster."""
    return kernel(function, _nrt=False, no_cpython_wrapper=True)


def _or_nothing(use_disk: Callable[..., Any]) -> Callable[..., Any]:
    def attempt(*arguments: Any) -> Any:
        with suppress(OSError):
            return use_disk(*arguments)

    return attempt


def _interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Run as compiled code does: a record's fields are attributes, and overflow is silent."""

    @wraps(function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*map(_as_records, arguments), **keywords)

    return run


def _as_records(value: Any) -> Any:
    if type(value) is np.ndarray and value.dtype.names:
        return value.view(np.recarray)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_as_records, value))
    return value


def _describe_module(names: dict[str, Any], visiting: tuple[str, ...]) -> Any:
    """A module's source, and each of its globals that numba could freeze into a kernel."""
    source = hashlib.sha256(names["__loader__"].get_data(names["__file__"])).hexdigest()
    visiting += (names["__name__"],)
    return source, {
        name: description
        for name, value in sorted(names.items())
        if not name.startswith("__") and (description := _describe(value, visiting)) is not None
    }


def _describe(value: Any, visiting: tuple[str, ...]) -> Any:
    """What compiled code takes from `value`, in a form whose repr is the same in every process."""
    match value:
        case np.ndarray():
            return value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        case Number() | str() | bytes() | np.generic() | np.dtype():
            return repr(value)
        case tuple():
            return type(value).__name__, [_describe(item, visiting) for item in value]
        case set():
            return sorted(map(repr, value))
        case EnumType():
            return repr(list(value))
        case type():  # A named tuple's layout and defaults are compiled in.
            layout = vars(value).get("_fields"), vars(value).get("_field_defaults")
            return value.__module__, value.__name__, layout
        case ModuleType() if value.__name__ not in visiting:
            is_ours = value.__name__.partition(".")[0] == visiting[0].partition(".")[0]
            return _describe_module(vars(value), visiting) if is_ours else None
    # A kernel's name ends in its own digest, so a change reaches its callers' callers too.
    return value.py_func.__qualname__ if isinstance(value, Kernel) else None
