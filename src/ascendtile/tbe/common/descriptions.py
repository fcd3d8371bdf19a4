"""The helpers of CANN's `impl.util` that read and change the descriptions of tensors."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Description = Mapping[str, Any]


def ceil(x_1: Any, x_2: Any) -> Any:
    return (x_1 + x_2 - 1) // x_2


def align(x_1: Any, x_2: Any) -> Any:
    return ceil(x_1, x_2) * x_2


ceil_div = ceil


def gen_range(shape: Iterable[int]) -> list[tuple[int, int | None]]:
    return [(1, None) if it == -1 else (it, it) for it in shape]


def _has_size(tensors: Any, size: int) -> bool:
    listed = [tensors] if isinstance(tensors, Mapping) else tensors
    sizes = (
        it for tensor in listed for key in ("shape", "ori_shape") for it in (tensor or {}).get(key) or ()
    )
    return any(isinstance(it, int) and it == size for it in sizes)


def is_dynamic_input(inputs: Any) -> bool:
    return _has_size(inputs, -1)


def is_unknown_rank_input(inputs: Any) -> bool:
    return _has_size(inputs, -2)


def is_unknown(inputs: Any) -> bool:
    return is_dynamic_input(inputs) or is_unknown_rank_input(inputs)


def get_fused_format_str(format_char_list: Sequence[str]) -> list[str]:
    return list(map("".join, itertools.permutations(format_char_list)))


get_fused_str = get_fused_format_str


def is_support_fractal_z_input(tensors: Any) -> bool:
    """These ask about the groups of a convolution's weights, which no tensor here is marked with."""
    return False


is_support_fractal_z_inputs = is_same_group = is_support_fractal_z_input


def update_axis_for_other_format(
    ori_shape: Sequence[int], axis: int, input_format: str, ori_format: str, reduce_mode: bool = False
) -> Any:
    """Where an axis of the origin is stored. One that is split is given whole only for a reduction."""
    rank = len(ori_shape)
    if input_format == "FRACTAL_NZ":
        places = {rank - 1: [rank - 2, rank + 1], rank - 2: [rank - 1, rank]}.get(axis % rank, [axis % rank])
    elif input_format in ("NC1HWC0", "FRACTAL_Z"):
        stored = "NCHWC" if input_format == "NC1HWC0" else "CHWNNC"
        places = [at for at, letter in enumerate(stored) if letter == ori_format[axis % rank]]
    else:
        return axis
    return places if reduce_mode and len(places) > 1 else places[0]


def update_shape_base_other_format(input_dict: dict[str, Any]) -> dict[str, Any]:
    """Takes the first axis of FRACTAL_Z apart."""
    if input_dict["format"] == "FRACTAL_Z" and len(input_dict["shape"]) == 4:
        h, w = (input_dict["ori_shape"][input_dict["ori_format"].index(it)] for it in "HW")
        input_dict["shape"] = [input_dict["shape"][0] // (h * w), h, w, *input_dict["shape"][1:]]
    return input_dict


update_shape_base_other_format_dynamic = update_shape_base_other_format


def update_dtype_bool_to_int8(input_dict: dict[str, Any]) -> dict[str, Any]:
    if input_dict.get("dtype") == "bool":
        input_dict["dtype"] = "int8"
    return input_dict


def get_cof(axes: Any, shape: Sequence[Any]) -> Any:
    """The number of elements that a mean is over."""
    return math.prod((shape[it] for it in axes), start=1.0) if isinstance(axes, Iterable) else shape[axes]


def is_frac_z(input_x: Description) -> bool:
    """In spite of its name, it is about FRACTAL_NZ."""
    return bool(input_x["format"].upper() == "FRACTAL_NZ")


def to_frac_z_axis(ori_shape: Sequence[int], ori_axis: Iterable[int]) -> list[int]:
    found = (update_axis_for_other_format(ori_shape, it, "FRACTAL_NZ", "", True) for it in ori_axis)
    return [place for it in found for place in (it if isinstance(it, list) else [it])]
