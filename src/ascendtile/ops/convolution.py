"""The im2col copies, which turn an image into the left operand of a convolution's product.

A row of the matrix is a position of the filter, and holds the pixels under its taps.
"""

from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Memory, Pipe
from ascendtile.hardware.dtypes import BF16, F16, F32, I8
from ascendtile.ir import Call, Expr, as_expr, proves, show, simplify

from .cube_checks import check_size
from .record import Anything, Count, In, MaybeCount, Out, Scalar, op

_DTYPES = (F16, BF16, F32, I8)
# For each argument of the chip's load: how many numbers it has, and the least and the greatest of them.
_WINDOW = {"kernel": (2, 1, 255), "stride": (2, 1, 63), "dilation": (2, 1, 255), "padding": (4, 0, 255)}
_MAX_SIDE = 32767


def _numbers(call: Call, name: str, count: int, least: int, most: int) -> tuple[Any, ...]:
    """An argument as so many integers. A single one stands for all of them."""
    given = call[name]
    values = given if isinstance(given, tuple) else (given,) * count

    def fits(value: Any) -> bool:
        is_integer = isinstance(value, int | Expr) and as_expr(value).dtype.is_integer
        return is_integer and not (proves(value < least) or proves(value > most))

    if len(values) != count or not all(map(fits, values)):
        cause = (
            f"`{name}` of T.{call.op.name} must be {count} integers from {least} to {most}, not {show(given)}"
        )
        raise Error(Kind.ARGUMENT, cause)
    return tuple(map(simplify, values))


def _with_window(call: Call) -> Call:
    return call.with_args(
        **{
            name: _numbers(call, name, *limits)
            for name, limits in _WINDOW.items()
            if name in call.op.param_names
        }
    )


def _prepare_from_l1(call: Call) -> Call:
    if len(call["dst"].extents) < 2 or len(call["src"].extents) < 2:
        raise Error(Kind.SHAPE, f"the tiles of T.{call.op.name} must have at least two axes")
    check_size(call, "valid_m", call["dst"].extents[-2])
    check_size(call, "valid_k", call["dst"].extents[-1])
    has_channels = isinstance(call["image_shape"], tuple) and len(call["image_shape"]) == 3
    return _with_window(call).with_args(
        image_shape=_numbers(call, "image_shape", 2 + has_channels, 1, _MAX_SIDE)
    )


@op(
    "tile.im2col",
    Pipe.MTE1,
    dtypes=_DTYPES,
    memory=None,
    operand_memories={"dst": Memory.L0A, "src": Memory.L1},
    prepare=_prepare_from_l1,
)
def im2col(
    dst: Out,
    src: In,
    image_shape: Anything,
    kernel: Anything,
    stride: Anything = 1,
    dilation: Anything = 1,
    padding: Anything = 0,
    pos_m: Count = 0,
    pos_k: Count = 0,
    valid_m: MaybeCount = None,
    valid_k: MaybeCount = None,
    pad_value: Scalar = 0,
) -> None:
    """Load the tile at (`pos_m`, `pos_k`) of the im2col matrix of an image in L1 into L0: one instruction.

    `image_shape`, `kernel`, `stride` and `dilation` give a height and a width, and `padding` left, right, top
    and bottom. `valid_m` and `valid_k` shorten the tile. See [convolutions](products.md#convolutions).
    """


def _prepare_from_gm(call: Call) -> Call:
    image = call["img"]
    if image.memory is not Memory.GM or len(image.extents) != 4 or not image.is_whole:
        cause = f"T.{call.op.name} takes a whole tensor of shape (N, H, W, C), not {show(image)}"
        raise Error(Kind.SHAPE, cause)
    return _with_window(call).with_args(pad=_numbers(call, "pad", *_WINDOW["padding"]))


@op(
    "c2d_im2col",
    Pipe.MTE2,
    dtypes=_DTYPES,
    memory=None,
    operand_memories={"img": Memory.GM, "col": Memory.L1},
    prepare=_prepare_from_gm,
)
def c2d_im2col(
    img: In,
    col: Out,
    nhw_step: Count,
    c_step: Count,
    kernel: Anything,
    stride: Anything,
    dilation: Anything,
    pad: Anything,
) -> None:
    """Load tile number (`nhw_step`, `c_step`) of the im2col matrix of an NHWC tensor into L1.

    The padding, and all that lies past the matrix, is zero. See [convolutions](products.md#convolutions).
    """
