"""A random function as text, and what it must return.

A kernel may keep more digits than eager torch, and add in another order. So each line is run three times:
as it is, in float64, and in float64 with rounding errors put in. A value on which the first two agree is
exact, and only those may go into a comparison or a rounding. For the others, the three show how far a
right result may stray.
"""

import math
import re
from contextlib import contextmanager
from typing import NamedTuple

import torch
import torch.nn.functional as F

FLOATS = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
INTEGERS = {"u8": torch.uint8, "i8": torch.int8, "i16": torch.int16, "i32": torch.int32, "i64": torch.int64}
DTYPES = {**FLOATS, **INTEGERS, "b8": torch.bool}
MAX_ELEMENTS = 400_000
_SLACK = 8


class Meaningless(Exception):
    """Torch refuses the program, or its results hang on rounding."""


class Line(NamedTuple):
    name: str
    text: str
    is_input: bool = False
    rounds: bool = False
    """Its result is never taken for exact."""
    jumps: bool = False
    """It is discontinuous, so its operands must be exact."""

    @property
    def operands(self):
        return re.findall(r"\b[xv]\d+\b", self.text)


class Program(NamedTuple):
    lines: tuple[Line, ...]
    results: tuple[str, ...]
    is_dynamic: bool = False

    @property
    def inputs(self):
        return [it for it in self.lines if it.is_input]

    def function(self, name="f"):
        body = [f"    {it.name} = {it.text}\n" for it in self.lines if not it.is_input]
        parameters = ", ".join(it.name for it in self.inputs)
        return f"def {name}({parameters}):\n{''.join(body)}    return [{', '.join(self.results)}]\n"

    def __str__(self):
        inputs = "".join(f"{it.name} = {it.text}\n" for it in self.inputs)
        return inputs + self.function() + "# with dynamic=True\n" * self.is_dynamic


def _generator(seed):
    return torch.Generator().manual_seed(seed)


def data(seed, shape, dtype, special=False):
    """Floats are quarters, so that their sums and products are mostly exact. `special` adds extremes."""
    x = torch.randint(-12, 13, shape, generator=_generator(seed))
    if dtype is torch.bool:
        return x > 0
    x = x.to(dtype) / 4 if dtype.is_floating_point else (x * 5).to(dtype)
    limits = None if dtype.is_floating_point else torch.iinfo(dtype)
    extremes = (limits.min + 1, limits.max) if limits else (math.nan, math.inf, -math.inf)
    for at, extreme in enumerate(extremes if special and x.numel() else ()):
        x.view(-1)[torch.randint(x.numel(), (1,), generator=_generator(seed + at))] = extreme
    return x


def picks(seed, shape, size):
    return torch.randint(size, shape, generator=_generator(seed))


def shuffled(seed, size):
    return torch.randperm(size, generator=_generator(seed))


def pulled_back(function, x):
    """The gradient of a weighted sum of the function's result."""
    y, backward = torch.func.vjp(function, x)
    weights = torch.arange(y.numel()).view(y.shape) % 5 - 1
    return backward(weights.to(y.dtype))[0]


def namespace():
    helpers = {it.__name__: it for it in (data, picks, shuffled, pulled_back)}
    return {"torch": torch, "F": F, **DTYPES, **helpers}


@contextmanager
def _in_doubles():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def _same(a, b):
    return a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())


def _specials(x):
    return torch.where(x.isfinite(), 0, x.double())


def _largest(x):
    return float(x.nan_to_num(0, 0, 0).abs().max()) if x.numel() else 0.0


class Meaning:
    def __init__(self, lines=()):
        wide = dict.fromkeys(FLOATS, torch.float64)
        self.values, self._precise, self._noisy = namespace(), namespace() | wide, namespace() | wide
        self.exact = set()
        for line in lines:
            self.run(line)

    def run(self, line):
        """Nothing changes if the line is meaningless, unless it works in place."""
        is_given_exact = self.exact.issuperset(line.operands)
        if line.jumps and not is_given_exact:
            raise Meaningless
        try:
            value = eval(line.text, self.values)
            if value.numel() > MAX_ELEMENTS or value.dtype not in DTYPES.values():
                raise Meaningless
            with _in_doubles():
                precise, noisy = (eval(line.text, it) for it in (self._precise, self._noisy))
        except (RuntimeError, IndexError, ValueError, TypeError, NameError, ZeroDivisionError) as error:
            raise Meaningless from error
        is_exact = is_given_exact and not line.rounds and _same(value.to(precise.dtype), precise)
        if is_exact:
            self.exact.add(line.name)
        elif value.is_floating_point() and all(
            _same(_specials(value), _specials(it)) for it in (precise, noisy)
        ):
            noisy = _disturbed(noisy, value.dtype, line.rounds)
        else:
            raise Meaningless
        self.values[line.name], self._precise[line.name], self._noisy[line.name] = value, precise, noisy

    def difference(self, name, result):
        """What is wrong with a result, if anything."""
        value, precise = self.values[name], self._precise[name]
        if (result.shape, result.dtype) != (value.shape, value.dtype):
            return f"{name} is {result.dtype} {tuple(result.shape)}, not {value.dtype} {tuple(value.shape)}"
        wrong = ~((result == value) | (result.isnan() & value.isnan()))
        if name not in self.exact:
            spread = max(_largest(it - precise) for it in (value, self._noisy[name]))
            allowed = _SLACK * (spread + torch.finfo(value.dtype).eps * precise.abs()) + 1e-6
            wrong &= ~(((result - precise).abs() <= allowed) & precise.isfinite())
        if not wrong.any():
            return None
        at = tuple(wrong.nonzero()[0].tolist())
        return f"{name}{list(at)} is {result[at]}, not {value[at]}; {wrong.sum()} of {wrong.numel()} differ"


def _disturbed(x, dtype, is_function):
    """A function or a sum may also err by a part of its largest result."""
    errors = torch.randint(2, (2, *x.shape), generator=_generator(x.numel())) * 2 - 1
    drift = torch.finfo(torch.float32).eps * _largest(x) * errors[1] * (x != 0)
    return x * (1 + torch.finfo(dtype).eps * errors[0].double()) + drift * is_function
