"""Constants that CANN's library keeps for itself, but that every kernel can see and some rely on.

Their names are too common for a header of ours, where they would clash with a program's own. So each is
defined only for a source that uses it and does not define it.
"""

import re

from .scanning import Source

# By type: those of the sorting calls, of the softmax calls, and of `Tanh`.
_BY_TYPE: dict[str, dict[str, float]] = {
    "unsigned": {
        "TWO": 2,
        "THREE": 3,
        "FOUR": 4,
        "FIVE": 5,
        "SIX": 6,
        "SEVEN": 7,
        "EIGHT": 8,
        "NINE": 9,
        "TWELVE": 12,
        "SIXTEEN": 16,
        "THIRTY_TWO": 32,
        "FORTYEIGHT": 48,
        "FLOAT_NUM_PER_BLK": 8,
        "HALF_NUM_PER_BLK": 16,
        "HALF_REPEAT_STRIDE": 4,
        "SCALAR_STACK_DEPTH": 8,
        "SOFTMAX_SHAPE_NZ_BASIC_COUNT": 16,
    },
    "unsigned char": {"SOFTMAX_BASIC_TILE_NUM": 8, "SOFTMAX_COMPUTE_DIM": 2},
    "float": {"FP32_MIN_V2": -8.8, "FP32_MAX_V2": 8.8, "DOUBLE_X": 2},
}


def supply_leaked_constants(source: Source) -> None:
    definitions = [
        f"constexpr {type_} {name} = {value}; "
        for type_, constants in _BY_TYPE.items()
        for name, value in constants.items()
        if _is_missing(name, source.code)
    ]
    if definitions:
        source.insert(len(source.code) - len(source.code.lstrip()), "".join(definitions))


def _is_missing(name: str, code: str) -> bool:
    word = rf"{name}(?<!\w{name})\b"
    if name not in code or not re.search(word, code):
        return False
    return not re.search(rf"{word}\s*(?:=(?!=)|[{{(\[])|\benum\b[^;{{]*\{{[^}}]*{word}", code)
