"""The records of the ops, and what each target registers against them."""

import inspect
from dataclasses import replace

import pytest

import ascendtile.language as T
from ascendtile import Error, passes
from ascendtile.diagnostics import InternalError
from ascendtile.hardware import DAV_2201, DAV_3510, DEFAULT_CHIP, Pipe
from ascendtile.hardware.dtypes import F16
from ascendtile.ops import OPS, elementwise
from ascendtile.targets import TARGETS

TARGET = TARGETS[DAV_2201]


@T.prim_func
def exponential(X: T.Tensor((64,), "float32")):
    with T.Kernel(1, threads=1):
        x = T.alloc_ub((64,), "float32")
        T.copy(X, x)
        T.tile.exp(x, x)
        T.copy(x, X)


def lower(target=TARGET, arch=DAV_2201):
    options = passes.resolve_options(exponential.kernel, replace(DEFAULT_CHIP, arch=arch), {})
    return passes.lower(exponential.kernel, options, target)


def parameters(signature):
    return [(param.name, param.kind, param.annotation) for param in signature.parameters.values()]


@pytest.mark.parametrize("target", TARGETS.values(), ids=[arch.name for arch in TARGETS])
def test_each_op_has_a_lowering_with_its_parameters(target):
    lowered = {op.name: parameters(inspect.signature(lower))[1:] for op, lower in target.lowerings.items()}
    # `locate_dumps` has made a `dump` of each `dump_tensor`.
    unmade = {"dump_tensor", *(() if target is TARGETS[DAV_3510] else ("send_to_cube", "send_to_vectors"))}
    assert lowered == {name: parameters(op.signature) for name, op in OPS.items() if name not in unmade}


def test_an_op_that_the_target_lacks_is_refused_at_its_line():
    lowerings = {op: lowering for op, lowering in TARGET.lowerings.items() if op is not elementwise.exp}
    with pytest.raises(Error, match=r"dav-2201 has no T\.tile\.exp") as caught:
        lower(replace(TARGET, lowerings=lowerings))
    assert caught.value.span.text == "T.tile.exp(x, x)"


def test_a_dtype_that_the_architecture_lacks_is_refused():
    with pytest.raises(Error, match="X is float32, which dav-2201 does not have"):
        lower(arch=replace(DAV_2201, dtypes=(F16,)))


def test_an_instruction_that_the_target_lacks_is_a_bug():
    with pytest.raises(InternalError, match="no instruction Exp on V"):
        lower(replace(TARGET, instructions={**TARGET.instructions, Pipe.V: ()}))
