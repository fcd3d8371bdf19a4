"""The scalar unit's cache of GM."""

from ascendtile.hardware import Memory, Pipe

from .record import In, op


@op("tile.datacachecleanandinvalid_experiment", Pipe.S, memory=Memory.GM)
def flush_data_cache(dst: In, CacheLine: str, DcciDst: str) -> None:
    """DataCacheCleanAndInvalid: make scalar accesses to GM agree with other cores and with copies."""
