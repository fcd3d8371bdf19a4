"""The names in CANN's `impl.util` for patterns, modes of precision and attributes."""

from collections.abc import Collection
from typing import Any, NamedTuple

from ..dsl.dynamic import var
from ..refusals import check_among
from ..tvm.expr import Cast


class OpPatternMode:
    NONE, ELEWISE, ELEWISE_WITH_BROADCAST, REDUCE, NORM = "", "elewise", "broadcast", "reduce", "norm"
    TUPLE_REDUCE, GATHER, SEGMENT, SORT, POOLING = "tuple_reduce", "gather", "segment", "sort", "pooling"
    TRANSDATA, SPARSE_APPLY, POOLING_GRAD_WITH_ARG = "transdata", "sparse_apply", "pooling_grad_with_arg"


class OpImplMode:
    HIGH_PERFORMANCE = "high_performance"
    HIGH_PRECISION = "high_precision"
    SUPER_PERFORMANCE = "super_performance"
    NORM_CLASS, SUPPORT_OUT_OF_BOUND_INDEX = "norm_class", "support_out_of_bound_index"


class OpTbeImplMode:
    TBE_HIGH_PRECISION = OpImplMode.HIGH_PRECISION


class _Options:
    """Fresh options for `classify` at each use, since files add to them."""

    def __init__(self, **options: Any) -> None:
        self._options = options

    def __get__(self, instance: Any, owner: Any) -> dict[str, Any]:
        return dict(self._options)


class ReducePattern:
    PATTERN_NAME = "reduce"
    KEEP_DIMS_FALSE, KEEP_DIMS_TRUE = _Options(keepdims=False), _Options(keepdims=True)
    REDUCE_MODE_REDUCE_ALL = _Options(reduce_axes_type="all")


class OpAttr(NamedTuple):
    attr_idx: int
    attr_name: str
    attr_type: str
    attr_value: Any = None


def get_attr_by_cls(attr_value: Any, attr_cls: Any, target_dtype: str) -> Any:
    return var(attr_cls.attr_name) if attr_value is None else Cast(target_dtype, attr_value)


def check_op_impl_mode(input_impl_mode: str | None, support_impl_mode_list: Collection[str], op: str) -> None:
    if input_impl_mode is not None:
        check_among("`impl_mode`", input_impl_mode, support_impl_mode_list)


def is_support_out_of_bound_index(impl_mode: str | None = None) -> bool:
    return True
