"""`NPUGraph`: kernel launches and torch ops, captured once and replayed on the same tensors."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

from ascendtile.device.capture import ReplayStep, capturing, record_launch
from ascendtile.diagnostics import Error, Kind


class NPUGraph:
    def __init__(self) -> None:
        self._steps: list[ReplayStep] | None = None
        self._capture = ExitStack()

    def capture_begin(self, pool: object = None, capture_error_mode: str = "global") -> None:
        steps: list[ReplayStep] = []
        self._capture.enter_context(capturing(steps))
        self._capture.enter_context(_OpRecorder())
        self._steps = steps

    def capture_end(self) -> None:
        self._capture.close()

    def replay(self) -> None:
        if self._steps is None:
            cause = "this graph has no capture to replay"
            raise Error(Kind.ILLEGAL, cause, remedy="capture one with `with torch.npu.graph(g):`")
        # Unlike `no_grad`, this may also write to tensors that were captured in inference mode.
        with torch.inference_mode():
            for step in tuple(self._steps):
                step()

    def reset(self) -> None:
        self._steps = None


@contextmanager
def graph(npu_graph: NPUGraph, pool: object = None, stream: object = None, **_: object) -> Iterator[None]:
    npu_graph.capture_begin()
    try:
        yield
    except BaseException:
        npu_graph.reset()
        raise
    finally:
        npu_graph.capture_end()


class _OpRecorder(TorchDispatchMode):  # type: ignore[misc]
    """Records the torch ops between launches, which would otherwise keep their values from the capture."""

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Under any other mode, torch runs a compiled function eagerly."""
        return True

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op.is_view or torch.Tag.inplace_view in op.tags or "empty" in op.name():
            return op(*args, **kwargs)
        if op is torch.ops.aten._local_scalar_dense.default:
            cause = "a tensor's value cannot be read while a graph is being captured"
            raise Error(Kind.ILLEGAL, cause, remedy="read it before the capture or after `replay()`")
        result = _run_without_effects(op, args, kwargs)

        def rerun() -> None:
            for kept, fresh in zip(_tensors(result), _tensors(op(*args, **kwargs)), strict=True):
                kept.copy_(fresh)

        record_launch(rerun)
        return result


def _run_without_effects(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Run `op` for the shapes of its results, then undo its writes: a capture changes no tensor."""
    parameters = op._schema.arguments
    given = dict(zip((p.name for p in parameters), args, strict=False)) | kwargs
    written = _tensors([given.get(p.name) for p in parameters if p.alias_info and p.alias_info.is_write])
    saved = [tensor.clone() for tensor in written]
    result = op(*args, **kwargs)
    for tensor, before in zip(written, saved, strict=True):
        if tensor.shape == before.shape:  # An `out=` tensor may have been resized.
            tensor.copy_(before)
    return result


def _tensors(nested: object) -> list[torch.Tensor]:
    return [leaf for leaf in tree_flatten(nested)[0] if isinstance(leaf, torch.Tensor)]
