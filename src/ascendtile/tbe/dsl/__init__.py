"""TBE's DSL, as an importer to the tensor layer. Each call gives a formula, and none holds a kernel."""

from .arithmetic import (
    clip,
    vabs,
    vadd,
    vaddrelu,
    vadds,
    vand,
    vaxpy,
    vdiv,
    vexp,
    vgcd,
    vlog,
    vlogic,
    vlrelu,
    vmadd,
    vmaddrelu,
    vmax,
    vmaxs,
    vmin,
    vmins,
    vmla,
    vmod,
    vmul,
    vmuls,
    vnot,
    vor,
    vrec,
    vrelu,
    vrsqrt,
    vsigmoid,
    vsignbit,
    vsqrt,
    vsub,
    vsubrelu,
    vsubs,
    vtanh,
)
from .building import add_build_arg, add_exclude_bound_var, auto_schedule, build
from .casts import cast_to, ceil, floor, round, round_half_up, trunc
from .dynamic import classify, compute, var, var_attr
from .indexing import (
    gather,
    gather_nd,
    inplace_add,
    inplace_sub,
    inplace_update,
    scatter,
    scatter_nd,
    segment,
    sort,
    topk,
    unsorted_segment_max,
    unsorted_segment_mean,
    unsorted_segment_min,
    unsorted_segment_prod,
    unsorted_segment_sum,
)
from .pooling import pooling2d, pooling3d, reduce_window
from .products import conv, conv2d_backprop_filter, conv2d_backprop_input, gemm, matmul
from .reductions import (
    reduce_all,
    reduce_any,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
    tuple_sum,
)
from .selecting import set_value, vcmp, vcmpsel, vsel
from .shaping import broadcast, concat, dilation, slice, split, transpose
