"""Draws programs, step by step. A step that has no meaning for its operand is dropped."""

import math
import random
import warnings
from contextlib import suppress

from .programs import DTYPES, FLOATS, Line, Meaning, Meaningless, Program
from .steps import ENDINGS, KINDS, UPDATES

_SIZES = 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 24, 31, 32, 33, 64, 65, 100, 128
_LONG_SIZES = 255, 256, 300, 777, 1024, 2049, 4096, 9001, 30000, 70001
_MAX_INPUT = 200_000
_TRIES = 60
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def generate(seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _Draft(seed).program()


class _Draft:
    def __init__(self, seed):
        self.draw, self.lines, self.meaning = random.Random(seed), [], Meaning()

    def program(self):
        draw = self.draw
        dtype = draw.choice([*DTYPES, *FLOATS, *FLOATS, "f32", "f32"])
        values = [self.input(self._shape(), dtype)]
        length = draw.randint(1, 6)
        for _ in range(_TRIES):
            if len(values) <= length and (made := self._step(values)):
                values.append(made)
        results = [values[-1], *(it for it in values[1:-1] if draw.random() < 0.15)]
        if draw.random() < 0.03 and (made := self._try(draw.choice(ENDINGS), values[-1], values, jumps=True)):
            results.append(made)
        elif draw.random() < 0.08 and (updated := self._update(values)):
            results += [values[0], updated]
        return without_dead_lines(Program(tuple(self.lines), tuple(results), draw.random() < 0.1))

    def _shape(self):
        draw = self.draw
        while True:
            shape = draw.choices(_SIZES, k=draw.choice([0, 1, 1, 1, *[2, 3] * 6, 4, 4, 4, 5]))
            if shape and draw.random() < 0.3:
                shape[draw.randrange(len(shape))] = 0 if draw.random() < 0.04 else draw.choice(_LONG_SIZES)
            if math.prod(shape) <= _MAX_INPUT:
                return shape

    def input(self, shape, dtype):
        """It may be a view that is permuted, has gaps, starts off a block, or is broadcast."""
        draw, stored, views = self.draw, list(shape), ""
        if shape and draw.random() < 0.25:
            axis, start, step = draw.randrange(len(shape)), draw.randint(0, 3), draw.choice([1, 1, 2, 3])
            stored[axis] = start + shape[axis] * step
            views = f"[{':, ' * axis}{start}::{step}]"
        elif shape and draw.random() < 0.06:
            stored[draw.randrange(len(shape))], views = 1, f".expand({list(shape)})"
        if len(shape) > 1 and draw.random() < 0.2:
            order = draw.sample(range(len(shape)), len(shape))
            stored, views = [stored[order.index(it)] for it in range(len(order))], f".permute({order}){views}"
        special = ", special=True" * (draw.random() < 0.12)
        return self.given(f"data({len(self.lines)}, {stored}, {dtype}{special}){views}")

    def given(self, text):
        return self._add(Line(f"x{len(self.lines)}", text, is_input=True))

    def _add(self, line):
        self.meaning.run(line)
        self.lines.append(line)
        return line.name

    def _step(self, values):
        draw = self.draw
        _, texts, traits = draw.choices(KINDS, [it[0] for it in KINDS])[0]
        text, x = draw.choice(texts), values[-1] if draw.random() < 0.85 else draw.choice(values)
        if "{dtype}" in text:
            # A float that an integer cannot hold converts to anything.
            is_safe = "clamp" in text or not self.meaning.values[x].is_floating_point()
            return self._try(text, x, values, jumps=True) if is_safe else None
        if not traits.get("jumps") and draw.random() < 0.06:
            text, traits = (
                f"pulled_back(lambda t: {text.replace('{x}', 't')}, {{x}})",
                {**traits, "jumps": True},
            )
        return self._try(text, x, values, **traits)

    def _try(self, text, x, values, **traits):
        with suppress(Meaningless, IndexError, ValueError):
            filled = text.format_map(_Blanks(self, x, values))
            return self._add(Line(f"v{len(self.lines)}", filled, **traits))

    def _update(self, values):
        """Views of the input are taken for exact, so its new values must be."""
        updated = self._try(self.draw.choice(UPDATES), values[0], values, jumps=True)
        if updated and updated not in self.meaning.exact:
            updated, self.lines = None, self.lines[:-1]
        return updated


class _Blanks(dict):
    """Fills in a text's blanks. Each is drawn once, when it is first needed."""

    def __init__(self, draft, x, values):
        super().__init__(x=x)
        self.draft, self.draw, self.values = draft, draft.draw, values
        tensor = draft.meaning.values[x]
        self.shape, self.kind = list(tensor.shape), _NAMES[tensor.dtype]

    def __missing__(self, blank):
        return self.setdefault(blank, getattr(self, f"_{blank}")())

    def _earlier(self):
        alike = [it for it in self.values if list(self.draft.meaning.values[it].shape) == self.shape]
        return self.draw.choice(alike) if self.draw.random() < 0.35 else None

    def _broadcast(self):
        kept = self.shape[self.draw.choice([0, 0, self.draw.randint(0, len(self.shape))]) :]
        return [1 if self.draw.random() < 0.25 else it for it in kept]

    def _y(self):
        kind = self.kind if self.draw.random() < 0.8 else self._dtype()
        return self._earlier() or self.draft.input(self._broadcast(), kind)

    def _z(self):
        return self._earlier() or self.draft.input(self.shape, self.kind)

    def _m(self):
        return self.draft.input(self._broadcast(), "b8")

    def _d(self):
        return self.draw.randrange(len(self.shape))

    def _ds(self):
        return sorted(
            self.draw.sample(range(len(self.shape)), min(self.draw.choice([1, 1, 2, 3]), len(self.shape)))
        )

    def _keep(self):
        return self.draw.random() < 0.5

    def _k(self):
        return self.draw.randint(2, 4)

    def _step(self):
        return self.draw.choice([1, 1, 2, 3])

    def _at(self):
        return self.draw.randrange(self.shape[self["d"]])

    def _before(self):
        return ":, " * self["d"]

    def _cut(self):
        return f"{self['before']}{self['at']} // 2 :: {self['step']}"

    def _order(self):
        return self.draw.sample(range(len(self.shape)), len(self.shape))

    def _sizes(self):
        return [self.shape[it] for it in self["order"]]

    def _dtype(self):
        return self.draw.choice(list(DTYPES))

    def _float(self):
        return self.draw.choice(list(FLOATS))

    def _indices(self, shape, size):
        return self.draft.given(f"picks({len(self.draft.lines)}, {shape}, {size})")

    def _picks(self):
        return self._indices([self.draw.choice(_SIZES)], self.shape[self["d"]])

    def _places(self):
        return self._indices(self.shape, self.shape[self["d"]])

    def _rows(self):
        return self._indices(self.draw.choices(_SIZES, k=2), self.shape[0])

    def _shuffled(self):
        return self.draft.given(f"shuffled({len(self.draft.lines)}, {self.shape[self['d']]})")

    def _n(self):
        return self.draw.choice([*_SIZES, 200, 300])

    def _matrix(self):
        return self.draft.input([self.shape[-1], self["n"]], self.kind)

    def _bias(self):
        return self.draft.input([self["n"]], self.kind)

    def _vector(self):
        return self.draft.input(self.shape[-1:], self.kind)

    def _filters1(self):
        return self.draft.input([self.draw.choice(_SIZES), self.shape[-2], self["k"] - 1], self.kind)

    def _filters2(self):
        return self.draft.input([self.draw.choice(_SIZES), self.shape[-3], self["k"] - 1, 3], self.kind)


def without_dead_lines(program):
    needed = set(program.results)
    for line in reversed(program.lines):
        needed.update(line.operands if line.name in needed else ())
    return program._replace(lines=tuple(it for it in program.lines if it.name in needed))
