"""The formulas between a result and the products that it is computed from."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ..formulas import Map, Reduce, Tensor
from ..launches import IsStored
from .operands import Product, product_of


class Region(NamedTuple):
    products: list[Product]
    """The latest comes first. None of them feeds another."""
    between: list[Tensor]
    """The tensors that are computed from them, likewise."""
    earlier: set[Tensor]
    """The tensors that come from other products, which these products wait for."""
    necks: list[Tensor]
    """Those of `between` through which alone the products reach the results."""


def region_of(results: list[Tensor], is_stored: IsStored) -> Region:
    """It walks back from the results, and from the products that it meets, latest tensor first."""
    product = cache(lambda it: product_of(it, is_stored))
    leads = _Leads(results, is_stored, lambda it: product(it) is not None)
    region = Region([], [], set(), [])
    after: set[Tensor] = set(filter(leads, results))
    before: set[Tensor] = set()
    while after:
        tensor = max(after | before, key=lambda it: it.serial)
        if tensor in before:
            region.earlier.update({tensor} & after)
            before.update(tensor.operands)
        elif found := product(tensor):
            region.products.append(found)
            before.update(tensor.operands)
        else:
            region.necks.extend([tensor] if len(after) == 1 and not region.products else [])
            region.between.append(tensor)
            after.update(filter(leads, tensor.operands))
        after.discard(tensor)
        before.discard(tensor)
    return region


class _Leads:
    """Whether a tensor is computed from a product, with nothing stored on the way."""

    def __init__(
        self, results: list[Tensor], is_stored: IsStored, is_product: Callable[[Tensor], bool]
    ) -> None:
        self.results, self.is_stored, self.is_product = results, is_stored, is_product
        self.barren: set[Tensor] = set()

    def __call__(self, tensor: Tensor) -> bool:
        seen, pending = {tensor}, [tensor]
        while pending:
            it = pending.pop()
            is_open = isinstance(it.formula, Map | Reduce) and (it in self.results or not self.is_stored(it))
            if is_open and it not in self.barren:
                if self.is_product(it):
                    return True
                unseen = sorted(set(it.operands) - seen, key=lambda operand: operand.serial)
                seen.update(unseen)
                pending += unseen
        self.barren |= seen
        return False
