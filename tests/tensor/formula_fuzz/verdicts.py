"""Compiles programs, and shrinks those that fail."""

import linecache
import re
import traceback
import warnings
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import torch

import ascendtile

from .generator import without_dead_lines
from .programs import DTYPES, Line, Meaning, Meaningless, namespace

_FILE = "<fuzzed>"
_MAX_ATTEMPTS = 40


class Verdict(NamedTuple):
    kind: str
    """`right`, `untraced` if torch itself fails, or a fault: `wrong`, `hazard`, `refused` or `crashed`."""
    details: str = ""

    @property
    def is_fault(self):
        return self.kind not in ("right", "untraced")


def judge(programs):
    """They are compiled as one function, which lets them share builds. After a failure, each runs alone."""
    together = _verdict(programs)
    if together.kind == "right" or len(programs) == 1:
        return [together] * len(programs)
    alone = [_verdict([it]) for it in programs]
    if together.is_fault and not any(it.is_fault for it in alone):
        alone[0] = together._replace(
            details=f"only with the {len(programs) - 1} after it: {together.details}"
        )
    return alone


def _verdict(programs):
    meanings = [Meaning(it.lines) for it in programs]
    try:
        with warnings.catch_warnings(), ascendtile.checking() as findings:
            warnings.simplefilter("ignore")
            results = _run(programs)
    except ascendtile.Error as error:
        return Verdict("refused", str(error))
    except Exception as error:
        is_torchs = isinstance(error, torch._dynamo.exc.TorchDynamoException)
        return Verdict("untraced" if is_torchs else "crashed", f"{error!r}\n{traceback.format_exc()}")
    if findings:
        return Verdict("hazard", str(findings[0]))
    for program, meaning, own in zip(programs, meanings, results, strict=True):
        if found := next(filter(None, map(meaning.difference, program.results, own)), None):
            return Verdict("wrong", found)
    return Verdict("right")


def _run(programs):
    calls = ", ".join(f"f{at}(*inputs[{at}])" for at in range(len(programs)))
    source = "".join(it.function(f"f{at}") for at, it in enumerate(programs))
    source += f"def together(inputs):\n    return [{calls}]\n"
    linecache.cache[_FILE] = len(source), None, source.splitlines(keepends=True), _FILE
    names = namespace()
    exec(compile(source, _FILE, "exec"), names)
    torch.compiler.reset()
    is_dynamic = any(it.is_dynamic for it in programs)
    compiled = torch.compile(names["together"], backend="ascendtile", fullgraph=True, dynamic=is_dynamic)
    return compiled([[eval(line.text, names) for line in it.inputs] for it in programs])


def shrink(program, verdict):
    """A smaller program with the same kind of fault, and its verdict."""
    tried = {program}
    while len(tried) <= _MAX_ATTEMPTS:
        fresh = (it for it in map(without_dead_lines, _simpler(program)) if it not in tried)
        for smaller in islice(filter(_has_meaning, fresh), _MAX_ATTEMPTS + 1 - len(tried)):
            tried.add(smaller)
            if (found := _verdict([smaller])).kind == verdict.kind:
                program, verdict = smaller, found
                break
        else:
            break
    return program, verdict


def _has_meaning(program):
    with suppress(Meaningless):
        return Meaning(program.lines)


def _simpler(program):
    steps = [it for it in program.lines if not it.is_input]
    yield from (program._replace(results=(it.name,)) for it in steps)
    yield program._replace(is_dynamic=False)
    values, kinds = Meaning(program.lines).values, {dtype: name for name, dtype in DTYPES.items()}
    for line in reversed(program.lines):
        value = values[line.name]
        fresh = Line(line.name, f"data(0, {list(value.shape)}, {kinds[value.dtype]})", is_input=True)
        if line.name not in program.results and not re.fullmatch(
            r"\w+\([^=()]*\)", line.text * line.is_input
        ):
            yield _with(program, line, fresh)
    yield from (
        _with(program, it, Line(it.name, it.operands[0])) for it in steps if it.text != it.operands[0]
    )
    sizes = {size for it in program.inputs for size in values[it.name].shape if size > 4}
    for size in sorted(sizes, reverse=True):
        for less in (3, size // 2):
            lines = (it._replace(text=re.sub(rf"\b{size}\b", str(less), it.text)) for it in program.lines)
            yield program._replace(lines=tuple(lines))


def _with(program, old, new):
    return program._replace(lines=tuple(new if it is old else it for it in program.lines))
