"""Random bodies of `T.Parallel`."""

from contextlib import contextmanager

from . import operands as o
from . import parallel_accesses as a
from .draft import FLOATS, Name
from .operands import Extent
from .parallel_accesses import Axis

_RARE_DTYPES = ("int8", "uint8", "int16", "uint16", "uint32", "int64", "bfloat16", "float16")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


class _Body:
    def __init__(self, d, allowance):
        self.d, self.lines, self.depth, self.axes = d, [], 0, []
        self.allowance = allowance
        """How many more of the forms that are costly to compile it may have."""
        self.dtypes = [d.pick(*_RARE_DTYPES)] if d.chance(0.2) else d.dtypes
        self.names = []
        self.is_guarded = False
        self.results = []
        """The buffers and variables that nothing else in the loop may read."""

    def affords(self, probability):
        is_taken = self.allowance > 0 and self.d.chance(probability)
        self.allowance -= is_taken
        return is_taken

    def write(self, text):
        self.lines.append("    " * self.depth + text)

    @contextmanager
    def block(self, head, axes=(), is_guard=False):
        self.write(head)
        outer = self.depth, self.axes, [*self.names], self.is_guarded
        self.depth, self.axes, self.is_guarded = (
            self.depth + 1,
            [*self.axes, *axes],
            self.is_guarded or is_guard,
        )
        yield
        self.depth, self.axes, self.names, self.is_guarded = outer

    def named(self, dtype):
        names = [name.text for name in self.names if name.dtype == dtype]
        return self.d.recent(names) if names and self.d.chance(0.5) else None

    def element(self, dtype):
        d = self.d
        indices = a.irregular(d, self.axes) if self.affords(0.35) else self.axes
        indices = [d.pick(*indices)] if indices is self.axes and d.chance(0.15) else indices
        if d.chance(0.1 if indices is self.axes else 0.2):
            text, guard = a.in_gm(d, dtype, indices, is_output=False)
        else:
            text, guard = a.in_tile(o.source(d, dtype, a.sizes_of(indices)), indices)
        return self.choice(guard, text, o.constant(d, dtype)) if guard else text

    def choice(self, test, then, otherwise):
        forms = "({1} if {0} else {2})", "T.if_then_else({0}, {1}, {2})", "({2} if not ({0}) else {1})"
        return self.d.pick(*forms).format(test, then, otherwise)

    def leaf(self, dtype):
        d = self.d
        if name := self.named(dtype):
            return name
        if self.affords(0.2):
            sides = self.value(dtype, d.pick(0, 0, 1)), d.pick(self.leaf, self.constant, self.constant)(dtype)
            return self.choice(self.condition(), *d.rng.sample(sides, 2))
        if self.affords(0.05):
            return f'T.cast({self.condition()}, "{dtype}")'
        if self.affords(0.08):
            return f'T.cast({self.counted()}, "{dtype}")'
        if dtype not in FLOATS and self.affords(0.15):
            return self.integer_op(dtype)
        return o.scalar(d, dtype) if d.chance(0.07) else self.element(dtype)

    def constant(self, dtype):
        return o.constant(self.d, dtype)

    def value(self, dtype, depth):
        return o.value(self.d, dtype, self.leaf, depth)

    def counted(self):
        d = self.d
        first, last = d.pick(*self.axes), self.axes[-1]
        forms = (
            "{j}",
            "{i}",
            "{i} + {j}",
            "{i} * {n} + {j}",
            "{j} % 3 + {i} // 2",
            "({j} + {s}) % 5",
            "{i} ^ {j}",
        )
        return d.pick(*forms).format(i=first.text, j=last.text, n=last.extent.text, s=o.integer(d, depth=0))

    def integer_op(self, dtype):
        d, x, y = self.d, self.leaf(dtype), self.element(dtype)
        op, other = d.pick("//", "%"), d.pick(*_RARE_DTYPES[:6], "int32")
        return d.pick(
            f"({x} {op} {y} if {y} != 0 else {y})",
            f"({x} {op} ({y} | 1))",
            f"(({x} * 37 + {y}) {op} {d.pick(4, 7, 100, *[-3] * (dtype[0] != 'u'))})",
            f"({x} {d.pick('<<', '>>')} ({y} & 7))",
            f'T.cast(T.cast({x} * 41, "{other}") >> 1, "{dtype}")',
        )

    def condition(self):
        d = self.d
        if name := self.named("bool"):
            return name
        if self.affords(0.3):
            forms = "{} and {}", "{} and {}", "{} or {}", "{} & {}", "{} | {}", "{} != {}", "not ({} or {})"
            return f"({d.pick(*forms).format(self.condition(), self.condition())})"
        return f"({d.pick(*[self.on_data, self.on_indices] * 4, lambda: o.condition(d))()})"

    def on_data(self):
        d, dtype = self.d, self.d.pick(*self.dtypes)
        sides = self.value(dtype, d.pick(0, 0, 1)), d.pick(self.element, self.constant, self.constant)(dtype)
        return f" {d.pick(*_COMPARISONS)} ".join(map(str, d.rng.sample(sides, 2)))

    def on_indices(self):
        d = self.d
        axis, other, op = d.recent(self.axes), d.pick(*self.axes), d.pick(*_COMPARISONS[:4] * 2, "==", "!=")
        if d.chance(0.12):
            return f"{axis.text} {op} {a.plain(d, 'int32', [other])}"
        forms = ["{j} {op} {n}"] * 4 + ["{j} {op} {i}", "{j} {op} {i} + {n}", "{n} {op} {j} - {i}"]
        forms += ["2 * {j} + 1 {op} {n}", "{j} % 2 == 0", "({i} + {j}) % 3 {op} 1", "T.abs({i} - {j}) {op} 2"]
        return d.pick(*forms).format(i=other.text, j=axis.text, op=op, n=a.limit(d, axis))

    def private(self, dtype, indices):
        """A tile that holds values, and that no other statement of the loop has."""
        d = self.d
        buffer = d.allocate([it.extent.most for it in indices], dtype)
        d.reserved.add(buffer)
        o.load(d, o.whole(buffer))
        d.retire(buffer)
        self.results.append(buffer)
        return o.whole(buffer)

    def target(self, dtype, indices, is_update=False):
        d, is_plain = self.d, indices is self.axes
        if d.chance(0.15):
            return a.in_gm(d, dtype, indices, is_output=True)
        # A guarded store that may pick an element twice, and is read, makes the iterations run in turn.
        if not is_plain and (self.is_guarded or is_update or any(it.guard for it in indices)):
            return a.in_tile(self.private(dtype, indices), indices)
        is_whole = is_plain and not self.is_guarded and not is_update
        tile = (o.target if is_whole else o.source)(d, dtype, a.sizes_of(indices))
        d.fill(tile.buffer)
        return a.in_tile(tile, indices)

    def assign(self, target, rest):
        self.write(f"{f'if {target.guard}: ' if target.guard else ''}{target.text} {rest}")

    def store(self):
        d, dtype = self.d, self.d.pick(*self.dtypes)
        indices = a.irregular(d, self.axes) if self.affords(0.25) else self.axes
        value = self.value(dtype, d.pick(0, 1, 1, 2))
        self.assign(self.target(dtype, indices), f"= {value}")

    def updating(self, place, dtype):
        d, terms = self.d, self.leaf(dtype)
        forms = f"+= {terms}", f"+= {terms}", f"-= {terms}", f"= T.{d.pick('max', 'min')}({place}, {terms})"
        return d.pick(*forms, *[f"^= {terms}"] * (dtype not in FLOATS))

    def update(self):
        d, dtype = self.d, self.d.pick(*self.dtypes)
        if d.chance(0.25):
            d.write(f'{(name := d.fresh("v"))} = T.alloc_var("{dtype}", init={self.constant(dtype)})')
            self.results.append(Name(name, dtype))
            return self.write(f"{name} {self.updating(name, dtype)}")
        kept = [it for it in self.axes if d.chance(0.5)] or [Axis("0", Extent.of(1))]
        target = self.target(dtype, a.irregular(d, self.axes) if self.affords(0.4) else kept, is_update=True)
        return self.assign(target, self.updating(target.text, dtype))

    def bind(self):
        d, name, dtype = self.d, self.d.fresh("t"), self.d.pick(*self.dtypes)
        if self.affords(0.25):
            dtype, value = "bool", self.condition()
        else:
            value = self.value(dtype, d.pick(0, 1, 2))
        if dtype == "bool" and not self.is_guarded and d.chance(0.5):
            self.results.append(flags := d.allocate([it.extent.most for it in self.axes], "bool"))
            d.reserved.add(flags)
            name = o.whole(flags).element([it.text for it in self.axes])
        self.write(f"{name} = {value}")
        self.names.append(Name(name, dtype))
        self.statement()

    def accumulate(self):
        d, name, dtype = self.d, self.d.fresh("t"), self.d.pick(*self.dtypes)
        self.write(f'{name} = T.alloc_var("{dtype}", init={d.pick(self.leaf, self.constant)(dtype)})')
        step = Axis(d.fresh("r"), Extent.of(d.pick(2, 3, 8)))
        if d.chance(0.7):
            inner = self.block(f"for {step.text} in range({step.extent.text}):", [step])
        else:
            inner = self.block(f"if {self.condition()}:", is_guard=True)
        with inner:
            self.write(f"{name} {self.updating(name, dtype)}")
        self.assign(self.target(dtype, self.axes), f"= {name}")
        self.names.append(Name(name, dtype))

    def branch(self):
        for head in self.d.pick(["if {}:"], ["if {}:"], ["if {}:", "else:"], ["if {}:", "elif {}:", "else:"]):
            with self.block(head.format(self.condition() if "{" in head else ""), is_guard=True):
                self.statements()

    def alike_branches(self):
        """Both sides assign the same elements, which the compiler makes one choice."""
        d, dtype = self.d, self.d.pick(*self.dtypes)
        targets = [a.plain(d, dtype, self.axes) for _ in range(d.pick(1, 1, 2))]
        for head in (f"if {self.condition()}:", "else:"):
            with self.block(head, is_guard=True):
                for target in targets:
                    self.write(f"{target} = {self.value(dtype, d.pick(0, 1))}")

    def narrowed(self):
        """The range is larger than the buffers, and a condition keeps to their size."""
        axis = self.d.pick(*self.axes)
        size = self.d.rng.randint(1, axis.extent.most)
        with self.block(f"if {axis.text} < {size}:", is_guard=True):
            self.axes = [it._replace(extent=Extent.of(size)) if it is axis else it for it in self.axes]
            self.statements()

    def repeat(self):
        with self.block(f"for {self.d.fresh('r')} in range({o.index(self.d, 3, self.d.chance(0.3))}):"):
            self.statements()

    def statement(self):
        forms = [self.branch, self.update] * 4 + [self.alike_branches, self.narrowed, self.accumulate] * 2
        forms += [self.repeat]
        (self.d.pick(*forms) if self.affords(0.35) else self.bind if self.d.chance(0.15) else self.store)()

    def statements(self):
        for _ in range(self.d.pick(1, 1, 1, 2)):
            self.statement()

    def nest(self, axes):
        """The axes in one loop, or the last of them in a loop of their own."""
        d = self.d
        count = d.rng.randint(1, len(axes)) if d.chance(0.25) else len(axes)
        is_plain = self.depth and len(axes) == 1 and d.chance(0.4)
        head = f"for {axes[0].text} in range({axes[0].extent.text}):" if is_plain else a.head(axes[:count])
        with self.block(head, axes[:count]):
            if not axes[count:]:
                return self.statements()
            if d.chance(0.4):
                self.statement()
            return self.nest(axes[count:])


def _write_loop(d, sizes, allowance):
    body = _Body(d, allowance)
    body.nest([Axis(name, extent) for name, extent in zip("ghij"[-len(sizes) :], sizes, strict=True)])
    d.write("\n".join(body.lines))
    for result in body.results:
        if isinstance(result, Name):
            d.write(f"{d.mailbox(result.dtype)}[{d.me}, {o.index(d, 63, False)}] = {result.text}")
        else:
            o.store(d, o.whole(result))


def parallel(d):
    sizes = o.extents(d)
    if d.chance(0.15):
        sizes = (*(Extent.of(d.pick(2, 2, 3)) for _ in range(d.pick(1, 1, 2))), *sizes)
    _write_loop(d, sizes, d.pick(0, 1, 2, 2, 3))


def large_parallel(d):
    """Its temporaries are likely to be cut into bands. Nothing else uses its tiles, which so leave room."""
    if d.blocks > 3 or d.depth > 1:
        return parallel(d)
    shape = d.pick((64, 128), (72, 120), (90, 100), (2, 4200), (1100, 8), (9000,), (3, 24, 128), (96, 96))
    first = len(d.buffers)
    _write_loop(d, tuple(map(Extent.of, shape)), d.pick(1, 2))
    for buffer in d.buffers[first:]:
        if buffer in d.filled[-2:]:
            o.store(d, o.whole(buffer))
        d.retire(buffer)
    return None


WEIGHTS = {parallel: 13, large_parallel: 1.5}
