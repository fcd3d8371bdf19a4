"""Decides what a launch of products takes in: which tensors it reads, and how much follows the products."""

from collections.abc import Sequence
from contextlib import suppress

from ..formulas import Map, Tensor
from ..fusing import MustStore, Unrelated, fuse
from ..launches import IsStored, Launch
from ..sizes import typical
from .kernels import ProductKernels
from .operands import Product, views_of
from .problems import Direct, Epilogue, Problem, Unsuited, problem_of
from .regions import Region, region_of

_MAX_PROBLEMS = 64
_MAX_GROUPS = 6
# Each takes a pair of the flags between the cores.
_MAX_MIXED_GROUPS = 3


def contract(result: Tensor, is_stored: IsStored) -> Launch | None:
    region = region_of([result], is_stored)
    if not region.products:
        return None
    if any(not isinstance(it.formula, Map) for it in region.between):
        raise MustStore(_before_reduction(region, is_stored))
    try:
        return _launch([result], region, is_stored)
    except MustStore as need:
        product = next((it for it in region.products if it.tensor is need.tensor), None)
        raise MustStore(_last_on_the_cube(product, region, is_stored)) if product else need from None
    except Unsuited as cause:
        if view := _view_to_store(region, cause.operand, is_stored):
            raise MustStore(view) from None
        if region.between:
            raise MustStore(_last_on_the_cube(region.products[0], region, is_stored)) from None
    return None


def _sources(product: Product, is_stored: IsStored) -> list[list[Tensor]]:
    """For each factor, its views in the dtype that the cube takes. The cube loads the last."""
    dtype = product.dtype(is_stored)
    if dtype is None or product.scale is not None:
        raise Unsuited
    return [[it for it in chain if it.dtype is dtype] for chain in product.chains(is_stored)]


def _launch(results: Sequence[Tensor], region: Region, is_stored: IsStored) -> Launch:
    products = {it.tensor for it in region.products}
    read = region.earlier | {views[-1] for it in region.products for views in _sources(it, is_stored)}

    def is_read(tensor: Tensor) -> bool:
        return (
            is_stored(tensor) or tensor in read or not (isinstance(tensor.formula, Map) or tensor in products)
        )

    fused = fuse(results, is_read)
    problems = list(map(problem_of, fused.nests))
    if sum(it.products for it in problems) > sum(typical(it.size) for it in products) or not _fits(problems):
        raise Unsuited
    return _launch_of(problems, fused.inlined)


def _launch_of(problems: Sequence[Problem], inlined: set[Tensor]) -> Launch:
    kernels = ProductKernels(problems)
    return Launch(kernels.reads, kernels.writes, frozenset(inlined), kernels)


def _fits(problems: Sequence[Problem]) -> bool:
    groups = ProductKernels(problems).groups
    mixed = sum(isinstance(it[0].ending, Epilogue) for it in groups)
    return len(problems) <= _MAX_PROBLEMS and len(groups) <= _MAX_GROUPS and mixed <= _MAX_MIXED_GROUPS


def _view_to_store(region: Region, operand: Tensor | None, is_stored: IsStored) -> Tensor | None:
    """A view that is no strided matrix becomes one if it is stored, unless only the epilogue is the cause."""
    for product in region.products if operand else ():
        for views in _sources(product, is_stored):
            if views[-1] is operand and len(views) > 1 and not _alone(product.tensor, is_stored):
                return views[0]
    return None


def _alone(tensor: Tensor, is_stored: IsStored) -> Sequence[Problem]:
    """The problems of a launch that ends in this tensor, if there can be one."""
    with suppress(MustStore, Unsuited):
        kernels = _launch([tensor], region_of([tensor], is_stored), is_stored).kernels
        assert isinstance(kernels, ProductKernels)
        return kernels.problems
    return ()


def _last_on_the_cube(product: Product, region: Region, is_stored: IsStored) -> Tensor:
    """The product, with as much of what follows it as needs no vector core."""
    best = last = product.tensor
    while len(users := [it for it in region.between if last in it.operands]) == 1:
        last = users[0]
        if is_stored(last) or not isinstance(last.formula, Map) or last.size != best.size:
            break
        if len(views_of(last, is_stored)) == 1:
            problems = _alone(last, is_stored)
            if not problems or not all(isinstance(it.ending, Direct) for it in problems):
                break
            best = last
    return best


def _before_reduction(region: Region, is_stored: IsStored) -> Tensor:
    """The reduction's launch also takes the elementwise work, unless that joins many products."""
    first = min(it.serial for it in region.between if not isinstance(it.formula, Map))
    neck = next((it for it in region.necks if it.serial < first), None)
    if neck and len(region.products) > 2:
        return neck
    return _last_on_the_cube(region.products[0], region, is_stored)


def joined(first: Launch, second: Launch, is_stored: IsStored) -> Launch | None:
    """One launch for two: products that both compute are computed once, and independent ones side by side."""
    if not (isinstance(first.kernels, ProductKernels) and isinstance(second.kernels, ProductKernels)):
        return None
    is_independent = set(first.writes).isdisjoint(second.reads)
    shared = [it for it in first.inlined & second.inlined if not isinstance(it.formula, Map)]
    if is_independent and not shared:
        problems = [*first.kernels.problems, *second.kernels.problems]
        return _launch_of(problems, {*first.inlined, *second.inlined}) if _fits(problems) else None
    results = sorted((*first.writes, *second.writes), key=lambda it: -it.serial)
    region = region_of(results, is_stored)
    if shared and not region.earlier & set(results) and len({it.size for it in results}) == 1:
        with suppress(MustStore, Unrelated, Unsuited):
            return _launch(results, region, is_stored)
    return None
