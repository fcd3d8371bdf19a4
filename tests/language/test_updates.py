"""What a run-time loop or branch updates gives Python's result, or is refused at the update."""

import textwrap

import numpy as np
import pytest
import tilelang
from fuzz.verdicts import as_file
from kernel_rig import refused

import ascendtile
import ascendtile.language as T

HEAD = """
import functools, itertools, types
import numpy as np
import ascendtile.language as T

def tally():
    count = 0
    def bump():
        nonlocal count
        count += 1
        return count
    return bump

class Cursor:
    at = 0
    def take(self):
        self.at += 1
        return self.at
    @functools.cached_property
    def step(self):
        return 2

calls, squares, log = 0, {}, []

def count_calls():
    global calls
    calls += 1
    return calls

def square(n):
    if n not in squares:
        squares[n] = n * n
    return squares[n]

@T.macro
def add_up(X, Y, total):
    for k in range(4):
        total += X[k]  # in the macro
        Y[k] = total

@T.macro
def doubled(held):
    held[0] = held[0] * 2
    return held[0]

@T.prim_func
def main(X: T.Tensor(8, "int32"), n: T.int32, Y: T.Tensor(8, "int32")):
    with T.Kernel(1) as (cid, vid):
"""


def parsed(body):
    source = HEAD + textwrap.indent(textwrap.dedent(body.replace("; ", "\n").replace("| ", "    ")), " " * 8)
    with as_file(source) as file:
        try:
            exec(compile(source, file, "exec"), names := {"__name__": "script"})
        except ascendtile.Error as error:
            error.line = source.splitlines()[error.span.line - 1]
            raise
    return names["main"]


# A `; ` ends a line, and each `| ` indents one.
REFUSED = {
    "adding": "at = 0; for i in range(4):; | Y[at] = 1; | at += 2  # here",
    "from a loaded value": "t = X[0]; for i in T.serial(n):; | t = T.max(t, X[i])  # here; | Y[i] = t",
    "from the last iteration": "old = 0; for i in range(4):; | Y[i] = old; | old = X[i]  # here",
    "with no first value": "for i in range(4):; | if i > 0:; | | Y[i] = old; | old = X[i]  # here",
    "after a loop": "last = X[0]; for i in range(4):; | last = X[i]  # here; Y[0] = last",
    "after a branch": "t = X[0]; if t < 0:; | t = -t  # here; Y[0] = t",
    "after one of two branches": "t = 0; if n > 0:; | t = 1  # here; if n > 5:; | t = 0; Y[0] = t",
    "after T.Else": "t = 0; with T.If(n > 0):; | with T.Then():; | | pass; | with T.Else():"
    "; | | t = 1  # here; Y[0] = t",
    "after a scope": "t = 0; with T.Scope('V'):; | t = 1  # here; with T.Scope('V'):; | Y[0] = t",
    "across the sides of a branch": "t = 0; for i in range(4):; | if X[i] > 0:; | | t = 1  # here; | else:"
    "; | | Y[i] = t",
    "in a while": "while n > 0:; | Y[0] = n; | n = n - 1  # here",
    "in a constant while": "k = 0; while k < 4:; | Y[k] = 1; | k += 1  # here",
    "from an inner loop": "t = 0; for i in range(2):; | Y[i] = t; | for j in range(2):; | | t = j  # here",
    "to an outer counter": "for i in range(2):; | for j in range(2):; | | i = i + j  # here; | | Y[i] = 1",
    "to the block's number": "for i in range(2):; | Y[cid] = 1; | cid = cid + 4  # here",
    "to the block's number by +=": "for i in range(3):; | cid += i  # here; | Y[cid] = 1",
    "to the block's number, by too short a step": "for i in range(3):; | cid = cid + i  # here; | Y[cid] = 1",
    "to the block's number, once read": "for i in range(3):; | Y[i] = cid; | cid = cid + 4 * i  # here",
    "to a copy of it": "at = cid; for i in range(3):; | at = at + i  # here; | Y[at] = 1",
    "to the core's number": "for i in range(3):; | vid = vid + i  # here; | Y[vid] = 1",
    "in T.Parallel": "t = 0; for i in T.Parallel(8):; | t += X[i]  # here; Y[0] = t",
    "in T.Pipelined": "s = 0; for i in T.Pipelined(4, num_stages=2):; | Y[s] = i; | s ^= 1  # here",
    "by :=": "t = 0; for i, j in T.grid(2, 2):; | Y[i] = (t := t + 1)  # here",
    "before a break": "t = 0; for i in range(4):; | t = 1  # here; | if X[i]:; | | break; | t = 0; Y[0] = t",
    "by a search's counter": "i = cid; for i in range(8):  # here; | if X[i]:; | | break; Y[0] = i",
    "by a counter": "i = 0; for i in range(n):  # here; | Y[i] = 0; Y[0] = i",
    "swapping tiles": "a, b = X, Y; for i in range(4):; | b[i] = a[i]; | a, b = b, a  # here",
    "choosing a tile": "if n > 0:; | a = X; else:; | a = Y  # here; a[0] = 1",
    "choosing a function": "f = T.min; if n > 0:; | def f(a, b): return a  # here; Y[0] = f(n, 1)",
    "read by a lambda": "t = 0; f = lambda: t; for i in range(4):; | Y[i] = f(); | t = i  # here",
    "an item": "s = [0]; for i in range(4):; | s[0] += 1  # here; | Y[i] = s[0]",
    "an item, in a branch": "s = {'a': 0}; if n > 0:; | s['a'] = 1  # here; Y[0] = s['a']",
    "an item of an alias": "s = [[0]]; for i in range(4):; | t = s[0]; | t[0] = t[0] + 1  # here",
    "an array": "s = np.zeros(2, int); for i in range(4):; | Y[i] = s[0]; | s.fill(3)  # here",
    "appending": "s = []; for i in range(4):; | s.append(1)  # here; | Y[i] = len(s)",
    "appending, read after": "s = []; for i in range(4):; | s.append(1)  # here; Y[0] = len(s)",
    "reversing": "s = [X, Y]; for i in range(4):; | s[0][i] = 1; | s.reverse()  # here",
    "a bound method": "take = [1, 2].pop; for i in range(2):; | Y[i] = take()  # here",
    "an iterator": "s = itertools.count(); for i in range(4):; | Y[i] = next(s)  # here",
    "an attribute": "c = Cursor(); for i in range(4):; | Y[i] = c.take()  # here",
    "setattr": "c = types.SimpleNamespace(at=0); if n:; | setattr(c, 'at', 1)  # here; Y[0] = c.at",
    "a nonlocal": "bump = tally(); for i in range(4):; | Y[i] = bump()  # here",
    "a global": "for i in range(4):; | Y[i] = count_calls()  # here",
}


@pytest.mark.parametrize("form", REFUSED)
def test_an_update_that_would_be_lost_is_refused(form):
    with pytest.raises(ascendtile.Error, match=r"T\.alloc_var|another name") as caught:
        parsed(REFUSED[form])
    assert caught.value.kind == "binding"
    assert caught.value.line.endswith("# here")


@pytest.mark.parametrize(
    ("body", "line"),
    [("add_up(X, Y, 0)", "# in the macro"), ("s = [1]; for i in range(4):; | Y[i] = doubled(s)", "* 2")],
)
def test_an_update_in_a_macro_is_refused_there(body, line):
    with pytest.raises(ascendtile.Error, match=r"T\.alloc_var") as caught:
        parsed(body)
    assert caught.value.line.endswith(line)


def test_the_refusal_shows_where_the_name_is_read():
    with refused("binding", r"(?s)would not outlast its block.*best is read here\s+Y\[0\] = best"):

        @T.prim_func
        def main(Y: T.Tensor(8, "int32")):
            with T.Kernel(1):
                best = 0
                if Y[1] > 0:
                    best = Y[1]  # here
                Y[0] = best


# Each with the start of `Y`, where `X` counts from 1 and `n` is 3.
ACCEPTED = {
    "t = 9; for i in range(3):; | t = X[i]; | t += 1; | Y[i] = t": [2, 3, 4],
    "t = 5; for i in range(1):; | t += X[i]; | Y[0] = t": [6],
    "t = 0; for i in list(range(3)):; | t += X[i]; Y[0] = t": [6],
    "for i in range(3):; | i = i + 1; | Y[i] = i": [0, 1, 2, 3],
    "t = 1; if n > 5:; | t = 2; | Y[0] = t; else:; | Y[0] = t": [1],
    "t = 1; if n == 2:; | t = 2; if n == 3:; | Y[0] = t": [1],
    "t = 1; with T.Scope('V'):; | t = 2; with T.Scope('C'):; | Y[0] = t": [1],
    "t = n + 1; for i in range(2):; | Y[i] = t; | t = n + 1; Y[2] = t": [4, 4, 4],
    "a, b = 1, 2; for i in range(2):; | for _ in [0, 1]:; | | Y[i] += a; | | a, b = b, a": [3, 3],
    "for i in range(3):; | if i < n % 3 + 2 and i < 2:; | | t = 4 * i; | | if t > 5:; | | | t = 5"
    "; | | Y[i] = t": [0, 4],
    "for i in range(3):; | cid = 2 * i + cid; | Y[cid] = 1": [1, 0, 1, 0, 1],
    "for i in range(2):; | for i in range(3):; | | Y[i] += 1; | Y[4 + i] = 7": [2, 2, 2, 0, 7, 7],
    "s = [0]; for i in range(2):; | s[0] = X[i]; | Y[i] = s[0]; for i in range(2):; | s[0] = 7"
    "; | Y[2 + i] = s[0]": [1, 2, 7, 7],
    "for i in range(2):; | s = [1]; | s.append(i); | Y[i] = doubled(s) + s[1] + tally()()": [3, 4],
    "old = [X[k] + 0 for k in (0, 1)], {0: X[0]}; X[0] = 9; X[1] = 9; Y[0], Y[1] = old[0][1], old[1][0]": [
        2,
        1,
    ],
    "k = T.alloc_var('int32'); s = [0]; s[0] = k + 1; rest = Y[k:]; k += 2; rest[0] = s[0]": [1],
    "x = T.alloc_ub(2, 'int32'); at = [X[2], X[4]]; if vid == 0:; | T.copy(at[1], x); | T.copy(x, Y[0])": [
        5,
        6,
    ],
    "c = Cursor(); for i in range(2):; | log.append(i); | Y[i] = square(3) + c.step": [11, 11],
}


@pytest.mark.parametrize("body", ACCEPTED)
def test_an_update_that_does_not_show_is_accepted(body):
    y = np.zeros(8, np.int32)
    tilelang.compile(parsed(body))(np.arange(1, 9, dtype=np.int32), 3, y)
    assert y.tolist() == [*ACCEPTED[body], *[0] * 8][:8]


@pytest.mark.parametrize(("rows", "cols", "blocks"), [(8, 4, 20), (4, 4, 4), (3, 5, 2)])
def test_a_swizzled_task_may_take_the_name_of_the_block(rows, cols, blocks):
    @T.prim_func
    def main(Y: T.Tensor((rows * cols, 16), "int32")):
        with T.Kernel(blocks, threads=1) as cid:
            for i in T.serial(T.ceildiv(rows * cols, blocks)):
                cid = T.use_swizzle(i * blocks + cid, rows, cols, 1, 1, 1, off=3)
                if cid < rows * cols:
                    Y[cid, 0] += cid + 1

    y = np.zeros((rows * cols, 16), np.int32)
    tilelang.compile(main)(y)
    np.testing.assert_array_equal(y[:, 0], np.arange(rows * cols) + 1)
