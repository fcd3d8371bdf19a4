"""Ascend C as text: what must change in a source before an ordinary C++ compiler takes it."""

from .compiler_log import explain
from .kernels import GlobalFunction
from .launches import rewrite_launches
