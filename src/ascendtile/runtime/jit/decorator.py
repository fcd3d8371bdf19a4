"""`@jit`: compiles what a factory returns, once for each set of arguments."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any, overload

from ascendtile.language import PrimFunc

from .kernel import JITKernel
from .lowering import environment

_MAX_KERNELS = 256
_PLAIN = (int, float, str, bytes, type(None))


@dataclass(frozen=True, slots=True)
class JitOptions:
    """What a decorated factory shows as `__jit_impl__`."""

    out_idx: Any = None
    workspace_idx: Any = None
    target: str = "auto"
    target_host: Any = None
    platform: str = "auto"
    execution_backend: str = "cython"
    verbose: bool = False
    pass_configs: Any = None

    def compile(self, func: PrimFunc, build: bool = True) -> JITKernel:
        return JITKernel(func, **{name: getattr(self, name) for name in self.__slots__}, build=build)


_Factory = Callable[..., PrimFunc]


@overload
def jit(func: _Factory, **options: Any) -> Callable[..., JITKernel]: ...
@overload
def jit(func: PrimFunc, **options: Any) -> JITKernel: ...
@overload
def jit(**options: Any) -> Callable[[_Factory], Callable[..., JITKernel]]: ...
def jit(  # type: ignore[misc]
    func: Any = None,
    *,
    out_idx: Any = None,
    workspace_idx: Any = None,
    target: str = "auto",
    target_host: Any = None,
    platform: str = "auto",
    execution_backend: str = "cython",
    verbose: bool = False,
    pass_configs: Any = None,
    debug_root_path: str | None = None,
) -> Any:
    """Decorates a function that returns a `@T.prim_func`, so that it returns the compiled kernel."""
    options = JitOptions(
        out_idx, workspace_idx, target, target_host, platform, execution_backend, verbose, pass_configs
    )

    def decorate(factory: Any) -> Any:
        return options.compile(factory) if isinstance(factory, PrimFunc) else _remembering(factory, options)

    return decorate if func is None else decorate(func)


def _remembering(factory: Callable[..., PrimFunc], options: JitOptions) -> Callable[..., JITKernel]:
    kernels: dict[Any, JITKernel] = {}

    @functools.wraps(factory)
    def build(*args: Any, **kwargs: Any) -> JITKernel:
        if (key := call_key(factory, options, args, kwargs)) is None:
            return options.compile(factory(*args, **kwargs))
        kernel = kernels.pop(key, None) or options.compile(factory(*args, **kwargs))
        kernels[key] = kernel
        for stale in list(kernels)[:-_MAX_KERNELS]:
            kernels.pop(stale, None)
        return kernel

    build.__jit_impl__ = options  # type: ignore[attr-defined]
    return build


def call_key(factory: Callable[..., Any], options: JitOptions, args: Any, kwargs: Any) -> Any:
    """Equal for calls that give the same kernel; None if that cannot be told."""
    try:
        return _key((args, kwargs, options.pass_configs, environment(), list(_inputs_of(factory, set()))))
    except _Opaque:
        return None


class _Opaque(Exception):
    """A value that may change without our seeing it. The cache on disk still saves the build."""


def _key(value: Any) -> Any:
    if isinstance(value, _PLAIN):
        # 1, 1.0 and True are equal, and so are the two zeros, but each makes another kernel.
        return type(value), repr(value)
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    if isinstance(value, dict):
        return _key(list(value.items()))
    if callable(value) or type(value).__name__ in ("module", "dtype", "Scalar"):
        return _Same(value)
    raise _Opaque


class _Same:
    """Compares by identity, and keeps its object alive."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def _inputs_of(func: Any, seen: set[Any]) -> Iterator[Any]:
    """The globals and enclosed values that a function and its own helpers may read."""
    func = getattr(func, "__wrapped__", func)
    if not isinstance(func, FunctionType) or func in seen:
        return
    seen.add(func)
    values = [func.__globals__[name] for name in _names_in(func.__code__) if name in func.__globals__]
    for cell in func.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:
            values.append(None)
    for value in values:
        yield value
        if getattr(value, "__module__", None) == func.__module__:
            yield from _inputs_of(value, seen)


@functools.lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[str, ...]:
    nested = (name for item in code.co_consts if isinstance(item, CodeType) for name in _names_in(item))
    return tuple(dict.fromkeys((*code.co_names, *nested)))
