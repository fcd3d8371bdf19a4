"""What a search found."""

from dataclasses import dataclass
from typing import Any

from ascendtile.diagnostics import Diagnostic
from ascendtile.jit import JITKernel
from ascendtile.language import PrimFunc

Config = dict[str, Any]

JSON_VERSION = 1


def spell(config: Config) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in config.items())


@dataclass(frozen=True, slots=True)
class Trial:
    """The outcome of trying one configuration."""

    config: Config
    time_us: float | None = None
    rejection: Diagnostic | None = None
    """Why it was dropped."""
    stored: bool = False
    """Whether its time comes from an earlier search."""

    def __str__(self) -> str:
        if self.rejection is None:
            return f"{self.time_us:10.2f} us  {spell(self.config)}"
        cause = self.rejection.cause.partition("\n")[0]
        return f"{'dropped':>13}  {spell(self.config)}  [{self.rejection.kind}] {cause}"

    def to_json(self) -> dict[str, Any]:
        why = self.rejection and {"kind": str(self.rejection.kind), "cause": self.rejection.cause}
        return {"config": self.config, "time_us": self.time_us, "rejection": why}


@dataclass(frozen=True, slots=True, repr=False)
class AutotuneResult:
    """Printing it gives the table of all trials."""

    kernel: JITKernel
    trials: tuple[Trial, ...]
    """The winner first, then the rest by time, then those that were dropped."""
    measured: bool
    """Whether the times were measured on a chip, rather than predicted."""
    ref_latency: float | None = None
    """The reference's time in milliseconds. Only a chip gives one."""

    @property
    def config(self) -> Config:
        return self.trials[0].config

    @property
    def latency(self) -> float:
        """The winner's time in milliseconds."""
        return (self.trials[0].time_us or 0) / 1e3

    @property
    def libcode(self) -> str:
        return self.kernel.get_kernel_source()

    @property
    def func(self) -> PrimFunc:
        return self.kernel.prim_func

    @property
    def _chip(self) -> str:
        return self.kernel.artifact.lowered.options.chip.name

    def to_json(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "kernel": self.func.kernel.name,
            "chip": self._chip,
            "measured": self.measured,
            "trials": [trial.to_json() for trial in self.trials],
        }

    def __repr__(self) -> str:
        how = "measured" if self.measured else f"predicted on {self._chip}"
        dropped = sum(trial.rejection is not None for trial in self.trials)
        return (
            f"{self.func.kernel.name}: {spell(self.config)} takes {self.latency * 1e3:.2f} us, {how} "
            f"({len(self.trials)} tried, {dropped} dropped)"
        )

    def __str__(self) -> str:
        return "\n".join([repr(self), *map(str, self.trials)])
