"""Schedules, and `build`. A schedule says how to compute and not what, so the tensor layer's replaces it."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from ascendtile import settings
from ascendtile.diagnostics import Kind
from ascendtile.lazy import cached_property
from ascendtile.tensor import Program

from ..builds import FormulaBuild, record
from ..refusals import lacking, refuse
from .computing import PHONY
from .tensor import Tensor, inner_of

_HINTS = frozenset(
    """bind buffer_align buffer_tile compute_align compute_at compute_inline compute_root double_buffer
    mem_unique parallel pragma preload reorder reused_by set_buffer_size set_scope set_storage_bound
    storage_align unroll vectorize""".split()  # noqa: SIM905
)
_PLAIN_INSTRUCTION = re.compile(
    r"dma_copy|dma_padding|data_mov|mad|vector_(auto|dup|broadcast|exp|relu|rec|ln|abs|r?sqrt|not|and|or|conv"
    r"|(mul|add|max|min)s?|sub|div|reduce_(sum|max|min))|elewise_(single|binary)_(?!round|ceil|floor|trunc|phony_)\w+"
)
"""The instructions that compute what the formula says. Others, such as a cast that rounds, do not."""


class Stage:
    def __init__(self, op: Any) -> None:
        self.op = op

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in _HINTS:
            raise lacking(f"Stage.{name}")
        return lambda *arguments, **keywords: None

    def split(self, parent: Any, factor: Any = None, nparts: Any = None, **hints: Any) -> tuple[Any, Any]:
        return parent, parent

    def tile(self, x: Any, y: Any, x_factor: Any, y_factor: Any) -> tuple[Any, ...]:
        return x, y, x, y

    def fuse(self, *axes: Any) -> Any:
        return axes[0]

    def emit_insn(self, axis: Any, instruction: str, attrs: Any = None) -> None:
        if not _PLAIN_INSTRUCTION.fullmatch(instruction):
            raise lacking(f'emit_insn(..., "{instruction}")')


class Schedule:
    def __init__(self) -> None:
        self.cce_special: dict[str, Any] = {}

    def __getitem__(self, key: Any) -> Stage:
        return Stage(key.op if isinstance(key, Tensor) else key)

    def cache_read(self, tensor: Tensor, scope: str, readers: Any) -> Tensor:
        return tensor

    def cache_write(self, tensor: Any, scope: str) -> Any:
        return tensor

    def set_var_range(self, var: Any, low: Any, high: Any) -> None:
        pass


def create_schedule(ops: Any) -> Schedule:
    return Schedule()


class ElewiseSchedule:
    """The class behind TBE's `auto_schedule`. Files replace its table of instructions, to add their own."""

    def _get_emit_insn_map(self) -> None:
        self._insn_map: dict[str, str] = {}

    def do_schedule(self, out_tensors: Any, sch_list: Any, spec_node_list: Any) -> bool:
        self._get_emit_insn_map()
        for tag, instruction in self._insn_map.items():
            # What a phony operation gives does not depend on its instruction.
            if tag != PHONY and not instruction.startswith("vector_"):
                raise lacking(f'emit_insn(..., "{instruction}")')
        return True


def register_func(func_name: Any, f: Any = None, override: bool = False) -> Any:
    """It names an instruction of the file's own, which is refused where a schedule uses it."""
    if callable(func_name) or f:
        return f or func_name
    return lambda function: function


def thread_axis(*dom_and_tag: Any, **keywords: Any) -> None:
    return None


class _Options(nullcontext[None]):
    """A target, or the options of TBE's compiler. Files enter it, with a call or without one."""

    def __call__(self, *options: Any, **keywords: Any) -> "_Options":
        return self


cce = build_config = build_config_update = build_config_update_list = set_bool_storage_config = _Options()


def lower(sch: Any, args: Sequence[Tensor], *options: Any, **keywords: Any) -> str:
    """Files print it."""
    return "\n".join(map(repr, args))


class Module:
    """A build, to be called with an array for each tensor of its list. It runs on the emulator."""

    def __init__(self, build: FormulaBuild) -> None:
        self._build = build

    @cached_property
    def _program(self) -> Program:
        tensors = self._build.tensors
        with settings.compiling_for(self._build.platform.chip):
            return Program([it for it in tensors if not it.formula], [it for it in tensors if it.formula])

    def __call__(self, *arrays: Any) -> None:
        tensors = self._build.tensors
        if len(arrays) != len(tensors):
            refuse(Kind.ARGUMENT, f"{self._build.name} takes {len(tensors)} arrays, not {len(arrays)}")
        pairs = [(it, getattr(array, "array", array)) for it, array in zip(tensors, arrays, strict=True)]
        results = self._program(*(array for it, array in pairs if not it.formula))
        for array, result in zip((array for it, array in pairs if it.formula), results, strict=True):
            array[...] = result.reshape(array.shape)


def build(
    inputs: Any,
    args: Sequence[Any],
    target: Any = None,
    target_host: Any = None,
    name: str = "default_function",
) -> Module:
    made = FormulaBuild(name=name, tensors=tuple(inner_of(it, "each of the kernel's tensors") for it in args))
    record(made)
    return Module(made)
