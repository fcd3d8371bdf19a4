"""The SoC that a TBE file is built for: what the file is told of it, and the chip that stands for it."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from ascendtile import settings
from ascendtile.diagnostics import Diagnostic, Kind, Span, warn
from ascendtile.diagnostics.wording import count, printable
from ascendtile.hardware import CHIPS, Chip, Memory, find_chip
from ascendtile.hardware.costs import KIB
from ascendtile.hardware.names import find_soc, soc_of

AI_CORE, VECTOR_CORE = "AiCore", "VectorCore"


@dataclass(frozen=True, slots=True)
class Platform:
    soc: str
    """As the folders of information files spell it."""
    version: str
    """CANN's name for the chip, such as `Ascend310P3`."""
    chip: Chip
    """What the kernels are compiled for, under `settings.compiling_for`."""
    cores: int
    ub_bytes: int
    """What a file may use. The chip's UB may have room above it, for the library's scratch."""
    core_type: str = AI_CORE
    is_pinned: bool = False
    """Whether the chip stays whichever SoC a file asks for, as it must on an NPU and in an export."""

    @property
    def short_version(self) -> str:
        return self.version[: len(self.soc)]

    @property
    def is_modelled(self) -> bool:
        """Whether the compiler has a target for the SoC, as it has for the A2, the A3 and the 950."""
        soc = find_soc(self.soc)
        return bool(soc and not soc.stand_in)

    @property
    def saturates(self) -> bool:
        """Whether float16 stops at its largest number, and has 0 for NaN, as on the chips before the A2."""
        soc = find_soc(self.soc)
        return bool(soc and soc.stand_in)

    def size_of(self, memory: Memory) -> int:
        return self.ub_bytes if memory is Memory.UB else self.chip.capacity(memory)

    def pinned_to(self, chip: Chip) -> "Platform":
        """The same name, so that a file takes the same branches, with the sizes of `chip`."""
        cores = chip.vector_cores if self.is_modelled else chip.cube_cores
        return replace(self, chip=chip, cores=cores, ub_bytes=chip.capacity(Memory.UB), is_pinned=True)

    def announce(self, subject: str, span: Span | None) -> None:
        """Warn that `subject` does not run on the SoC that it was written for, if so."""
        if self.is_modelled:
            return
        soc = find_soc(self.soc)
        lack = "is not modelled by the compiler" if soc and soc.chip else "is not modelled"
        if self.chip in CHIPS:
            reason = "" if self.is_pinned else ", and its sizes are not published"
            cause = f"{printable(self.soc)} {lack}{reason}, so {subject} runs on {self.chip.name}"
        else:
            cause = (
                f"{self.soc} {lack}, so {subject} runs on the A2 model with that chip's sizes: "
                f"{count(self.cores, 'core')}, {self.ub_bytes // KIB} KiB of UB "
                f"and {self.size_of(Memory.L1) // KIB} KiB of L1"
            )
        warn(Diagnostic(Kind.CONFIG, cause, span))


def platform_of(name: str | None, core_type: str = AI_CORE) -> Platform:
    """For the name of a SoC or a chip. Without one, it is the current chip's."""
    own = settings.chip()
    soc = find_soc(name or own.name)
    if soc and (stand_in := soc.stand_in):
        chip, extra = stand_in.chip, stand_in.extra_vector_cores
        chip = replace(chip, vector_cores=extra) if core_type == VECTOR_CORE and extra else chip
        found = Platform(soc.name, stand_in.version, chip, chip.vector_cores, stand_in.reported_ub, core_type)
    else:
        is_own = not (name and soc) or name.lower() == soc_of(own.name)
        chip = own if is_own else find_chip(str(name))
        names = (soc.name, chip.name) if soc else (str(name).lower(), str(name))
        found = Platform(*names, chip, chip.vector_cores, chip.capacity(Memory.UB), core_type)
    return found.pinned_to(own) if settings.device() == "npu" else found


_current: ContextVar[Platform | None] = ContextVar("platform", default=None)


def current() -> Platform:
    return _current.get() or platform_of(None)


def targeting(platform: Platform) -> AbstractContextManager[None]:
    """TBE code in the block builds for this platform, unless it selects another."""
    return settings.overriding(_current, platform)


def select(name: str, core_type: str = AI_CORE, cores: int | None = None) -> None:
    """A file's own choice of SoC. It holds until the enclosing `targeting` ends."""
    before, chosen = current(), platform_of(name, core_type)
    chosen = chosen.pinned_to(before.chip) if before.is_pinned else chosen
    _current.set(replace(chosen, cores=cores or chosen.cores))
