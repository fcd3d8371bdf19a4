"""Chooses among a kernel's configurations, by predicted time or by measured time on a chip."""

from .decorator import autotune
from .inputs import get_autotune_inputs, set_autotune_inputs
from .results import AutotuneResult, Trial
from .tuner import AutoTuner
