"""Helpers for tests that write kernels in the language."""

from contextlib import contextmanager

import numpy as np
import pytest

import ascendtile
from ascendtile import ir


def whole_numbers(*shape, dtype=np.float32, seed=0):
    """Small enough that sums and products are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape).astype(dtype)


@contextmanager
def refused(kind, match):
    """Expects an error at a line that is marked `# here`."""
    with pytest.raises(ascendtile.Error, match=match) as caught:
        yield
    assert caught.value.kind == kind
    assert caught.value.span.text.endswith("# here"), caught.value


def instructions(compiled, kind=ir.Stmt):
    """The final statements of a kernel or of an artifact."""
    return list(ir.find(getattr(compiled, "artifact", compiled).lowered.kernel.body, kind))


def remarks(compiled):
    return "\n".join(f"{r.source}: {r.text}" for r in getattr(compiled, "artifact", compiled).lowered.remarks)
