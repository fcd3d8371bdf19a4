"""The `with` blocks of a kernel."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Core
from ascendtile.hardware.dtypes import BOOL, I32

from .blocks import Branch, on_core
from .context import Grid, builder
from .values import index, scalar, wrap


@contextmanager
def Kernel(
    *blocks: Any,
    threads: int | None = None,
    is_cpu: bool = False,
    prelude: str | None = None,
    is_npu: bool = True,
    pipeline: bool = False,
) -> Iterator[Any]:
    """The code of each block: one cube core and two vector cores. Yields `(cid, vid)`.

    With `threads`, it yields `cid` alone: 1 uses one vector core, and 2 shares UB's rows between both.
    """
    kernel = builder()
    if kernel.grid is not None:
        raise Error(Kind.UNSUPPORTED, "a function can hold only one T.Kernel", remedy="write two functions")
    if len(blocks) != 1:
        remedy = "launch their product, and divide `cid`"
        raise Error(Kind.ARGUMENT, f"a grid has one dimension, not {len(blocks)}", remedy=remedy)
    if is_cpu or prelude:
        raise Error(Kind.UNSUPPORTED, "T.Kernel has no `is_cpu` or `prelude` on an NPU")
    if threads not in (None, 1, 2):
        raise Error(Kind.ARGUMENT, f"threads is {threads}, but a block has 1 or 2 vector cores")
    threads = None if threads is None else int(threads)
    count = index(blocks[0], "the number of blocks")
    if not ir.is_pure(count):
        raise Error(Kind.UNSUPPORTED, "the number of blocks cannot depend on a tensor's contents")
    cid = ir.Var("cid", I32, 0, max(ir.bounds(count)[1] - 1, 0))
    kernel.grid = Grid(count, cid, ir.Var("vid", I32, 0, (threads or 2) - 1), threads)
    yield wrap(cid) if threads else (wrap(cid), wrap(kernel.grid.vid))


@contextmanager
def Scope(name: str) -> Iterator[None]:
    """Code for the cube core (`"C"`) or for the vector cores (`"V"`)."""
    if name not in ("C", "V"):
        raise Error(Kind.ARGUMENT, f'a scope is "C" or "V", not {name!r}')
    kernel = builder()
    with kernel.collect() as body, kernel.given(on_core(Core(name))):
        yield
    kernel.add(ir.Scope(Core(name), tuple(body)))


@contextmanager
def If(condition: Any) -> Iterator[None]:
    """A branch, whose sides are `T.Then` and `T.Else`."""
    kernel = builder()
    kernel.choices.append(Branch(ir.cast(scalar(condition), BOOL)))
    yield
    kernel.choices.pop()


@contextmanager
def _side(taken: bool) -> Iterator[None]:
    kernel = builder()
    if not kernel.choices:
        raise Error(Kind.SYNTAX, "T.Then and T.Else belong directly under a T.If")
    with kernel.side(kernel.choices[-1], taken), kernel.block(repeats=False, is_sure=False):
        yield


def Then() -> Any:
    """What runs if the condition of the `T.If` holds."""
    return _side(True)


def Else() -> Any:
    """What runs if it does not."""
    return _side(False)


def func_attr(attributes: Any) -> None:
    """Accepted for upstream's sake. No attribute changes the kernel."""
