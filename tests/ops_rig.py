"""Runs statements of the language twice: many to a kernel on the emulator, and on a NumPy model of `T`."""

import importlib.util
import re
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
import ops_model
import tilelang

BF16 = np.dtype(ml_dtypes.bfloat16)
_ULPS = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23}


@dataclass
class Case:
    """`values` are tiles, or integers that the kernel learns only when it runs. Every tile is compared."""

    text: str
    values: dict
    ulps: float = 0
    floor: float = 0
    """The magnitude below which an error is judged as if the result were this large."""
    unchecked: dict = field(default_factory=dict)
    """For a tile, the index of elements that mean nothing."""
    meaning: str = ""
    """The same statements in NumPy, for an op that the model lacks."""

    @property
    def tiles(self):
        return {name: value for name, value in self.values.items() if isinstance(value, np.ndarray)}

    def __str__(self):
        values = (
            f"{k}={v.dtype}{list(v.shape)}" if k in self.tiles else f"{k}={v}" for k, v in self.values.items()
        )
        return f"{self.text} with {', '.join(values)}"


def case(text, ulps=0, floor=0, unchecked=None, meaning="", **values):
    return Case(text, values, ulps, floor, unchecked or {}, meaning)


def random(rng, shape, dtype, low=-4, high=4):
    dtype = BF16 if dtype == "bfloat16" else np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(max(low, np.iinfo(dtype).min), high, shape, endpoint=True).astype(dtype)
    return rng.uniform(low, high, shape).astype(dtype)


class Program:
    """Tiles come from one tensor per dtype and go back to another. Integers come from `numbers`."""

    def __init__(self, cases, threads=1, by_hand=False):
        self.threads, self.by_hand = threads, by_hand
        self.data, self.numbers, self.places, self.body = {}, [0], [], []
        for index, item in enumerate(cases):
            self._add(index, item)

    def _add(self, index, item):
        places, stores = {}, []
        for name, value in item.values.items():
            if name not in item.tiles:
                self.body.append(f"{name}_{index} = numbers[{len(self.numbers)}]")
                self.numbers.append(value)
                continue
            earlier = self.data.setdefault(value.dtype.name, [])
            start = places[name] = sum(map(len, earlier))
            earlier.append(np.resize(value, -(-value.size // 64) * 64))
            window = f"{value.dtype.name}[{start}:{start + value.size}]"
            self.body.append(f"{name}_{index} = T.alloc_ub({value.shape}, '{value.dtype.name}')")
            self.body.append(f"T.copy(in_{window}, {name}_{index})")
            stores.append(f"T.copy({name}_{index}, out_{window})")
        names = rf"(?<![.\w'\"])({'|'.join(item.values)})\b(?!=)"
        lines = re.sub(names, rf"\1_{index}", item.text).split("\n")
        self.body += [*self._flag("mte2", "v"), *lines, *self._flag("v", "mte3"), *stores]
        self.places.append(places)

    def _flag(self, *pipes):
        return [f"T.{verb}_flag{(*pipes, 0)}" for verb in ("set", "wait") if self.by_hand]

    def source(self):
        sizes = {dtype: sum(map(len, parts)) for dtype, parts in self.data.items()}
        tensors = [f"{way}_{d}: T.Tensor(({n},), '{d}')" for way in ("in", "out") for d, n in sizes.items()]
        head = f"def main(numbers: T.Tensor(({len(self.numbers)},), 'int32'), {', '.join(tensors)}):"
        lines = ["import tilelang.language as T", "@T.prim_func", head]
        lines += [
            f"    with T.Kernel(1, threads={self.threads}, is_npu=True) as cid:",
            *(f"        {x}" for x in self.body),
        ]
        return "\n".join(lines) + "\n"


def build(cases, folder, threads=1, by_hand=False):
    program = Program(cases, threads, by_hand)
    path = folder / f"cases_{len(list(folder.glob('*.py')))}.py"
    path.write_text(program.source())
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return program, tilelang.compile(module.main)


def check(cases, folder, **options):
    program, kernel = build(cases, folder, **options)
    inputs = {dtype: np.concatenate(parts) for dtype, parts in program.data.items()}
    outputs = {dtype: np.zeros_like(array) for dtype, array in inputs.items()}
    kernel(np.array(program.numbers, np.int32), *inputs.values(), *outputs.values())
    faults = []
    for item, places in zip(cases, program.places, strict=True):
        for name, expected in _modelled(item).items():
            actual = outputs[expected.dtype.name][places[name] :][: expected.size].reshape(expected.shape)
            if fault := _difference(item, name, actual, expected):
                faults.append(f"{item}: {fault}")
    assert not faults, "\n".join(faults)


def _modelled(item):
    tiles = {name: tile.copy() for name, tile in item.tiles.items()}
    with np.errstate(all="ignore"):
        exec(item.meaning or item.text, {"T": ops_model, "np": np, **item.values, **tiles})
    return tiles


def _difference(item, name, actual, expected):
    if item.ulps and expected.dtype.name in _ULPS:
        bound = item.ulps * _ULPS[expected.dtype.name]
        exact = expected.astype(np.float64)
        agree = np.isclose(actual.astype(np.float64), exact, bound, bound * item.floor, equal_nan=True)
    else:
        agree = (actual == expected) | ((actual != actual) & (expected != expected))
    if name in item.unchecked:
        agree[item.unchecked[name]] = True
    if agree.all():
        return None
    first = tuple(map(int, np.argwhere(~agree)[0]))
    return f"{(~agree).sum()} wrong, first {name}{list(first)} = {actual[first]} and not {expected[first]}"
