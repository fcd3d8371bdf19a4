"""The part of TVM that TBE's files use. Its expressions and tensors wrap those of the tensor layer."""

from .computing import comm_reducer, compute, max, min, placeholder, prod, reduce_axis, sum, tag_scope
from .expr import PrimExpr, Var
from .scheduling import build, build_config, create_schedule, lower, register_func, thread_axis
from .tensor import ComputeOp, PlaceholderOp, Tensor
