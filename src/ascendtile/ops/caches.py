"""The scalar unit's cache of GM."""

from ascendtile.hardware import Memory, Pipe
from ascendtile.ir import Mode, Ref

from .checks import require_choice
from .emitter import Emitter
from .lowering.views import start_of
from .record import In, op


@op("tile.datacachecleanandinvalid_experiment", Pipe.S, memory=Memory.GM)
def flush_data_cache(b: Emitter, dst: In, CacheLine: str, DcciDst: str) -> None:
    """DataCacheCleanAndInvalid: make scalar accesses to GM agree with other cores and with copies."""
    require_choice("extent", CacheLine, ("SINGLE_CACHE_LINE", "ENTIRE_DATA_CACHE"))
    require_choice("cache", DcciDst, ("CACHELINE_ALL", "CACHELINE_UB", "CACHELINE_OUT", "CACHELINE_ATOMIC"))
    options = f"{dst.dtype.cpp}, AscendC::CacheLine::{CacheLine}, AscendC::DcciDst::{DcciDst}"
    b.instr(Pipe.S, f"DataCacheCleanAndInvalid<{options}>", Ref(dst.buffer, start_of(dst), 1, Mode.READ))
