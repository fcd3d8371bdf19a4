"""`@jit`: compiles what a factory returns, unless it has compiled that kernel before."""

import functools
from collections.abc import Callable
from typing import Any, overload

from ascendtile.language import PrimFunc

from .kernel import JITKernel
from .memo import JitOptions, Memo

_MAX_KERNELS = 256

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
    compile_flags: Any = None,
) -> Any:
    """Decorates a function that returns a `@T.prim_func`, so that it returns the compiled kernel."""
    options = JitOptions(
        out_idx,
        workspace_idx,
        target,
        target_host,
        platform,
        execution_backend,
        verbose,
        pass_configs,
        compile_flags,
    )

    def decorate(factory: Any) -> Any:
        return options.compile(factory) if isinstance(factory, PrimFunc) else _remembering(factory, options)

    return decorate if func is None else decorate(func)


def _remembering(factory: Callable[..., PrimFunc], options: JitOptions) -> Callable[..., JITKernel]:
    memo = Memo(_MAX_KERNELS)

    @functools.wraps(factory)
    def build(*args: Any, **kwargs: Any) -> JITKernel:
        return memo.compile(factory(*args, **kwargs), options)

    build.__jit_impl__ = options  # type: ignore[attr-defined]
    return build
