"""What things cost on a chip: every constant of the timing model, with where it comes from.

The emulator's `Costs` struct is generated from this record.
"""

from dataclasses import dataclass, field
from typing import Any

KIB, MIB = 1 << 10, 1 << 20

FITTED = "fitted"
"""Fitted to the published times of the asc-devkit's best-practice examples; see `docs/checking/timing.md`."""

_VECTOR_TABLE = "asc-devkit, table of the vector instructions' theoretical rates"
_CUBE_TABLE = "asc-devkit, table of the cube instructions' theoretical rates"
_CUBE_TESTS = "asc-devkit, tests/perf"
_GUIDE = "asc-devkit, programming guide"
_COPY_EXAMPLE = "asc-devkit, data_copy example"
_PTO = "pto-isa, cost model for the 910B3"


def _figure(value: float, source: str, meaning: str) -> Any:
    return field(default=value, metadata={"source": source, "meaning": meaning})


@dataclass(frozen=True, slots=True)
class Costs:
    """The defaults are the Ascend910B1's."""

    launch_ns: float = _figure(460, FITTED, "To start and end one block; assumed for later waves too")
    launch_ns_per_block: float = _figure(45, FITTED, "To start each further block of the first wave")
    queue_depth: float = _figure(32, _GUIDE, "Instructions that a pipe queues; published for MTE1 and M only")
    issue_cycles: float = _figure(4.7, FITTED, "Scalar work to issue an instruction, with its arguments")
    scalar_access_cycles: float = _figure(11.3, FITTED, "A GetValue or SetValue, with the code around it")
    data_cache_bytes_vector: float = _figure(32 * KIB, _GUIDE, "A vector core's scalar cache of GM")
    data_cache_bytes_cube: float = _figure(16 * KIB, _GUIDE, "A cube core's scalar cache of GM")

    vector_start_cycles: float = _figure(24, _PTO, "From a vector instruction's last repeat to its results")
    special_per_cycle: float = _figure(32, _VECTOR_TABLE, "Elements of Exp, Ln, Sqrt and Div")
    two_pass_cycles: float = _figure(2, _VECTOR_TABLE, "A repeat of MulAddDst, GatherMask or a transpose")
    reduce_cycles: float = _figure(7, _VECTOR_TABLE, "A repeat of a whole reduction, or of a half's blocks")
    gather_per_cycle: float = _figure(5, _VECTOR_TABLE, "Elements of Gather")
    block_gather_bytes_per_cycle: float = _figure(84, _VECTOR_TABLE, "Bytes of Gatherb")
    sort_per_cycle: float = _figure(2, _VECTOR_TABLE, "Elements of Sort32 and MrgSort")

    mmad_start_cycles: float = _figure(15, _CUBE_TESTS, "What an Mmad takes besides its fractals")
    l0_start_cycles: float = _figure(28, _CUBE_TESTS, "The latency of a load from L1 to L0")
    unfold_start_cycles: float = _figure(50, _CUBE_TESTS, "The latency of an im2col load (Load3D)")
    l0a_bytes_per_cycle: float = _figure(256, _CUBE_TABLE, "Into L0A; assumed for L1 too")
    l0b_bytes_per_cycle: float = _figure(128, _CUBE_TABLE, "Into L0B")
    table_start_cycles: float = _figure(20, _CUBE_TESTS, "The latency of a load to BT or FB")
    table_bytes_per_cycle: float = _figure(32, _CUBE_TABLE, "Into BT and FB")
    fixpipe_start_cycles: float = _figure(20, _CUBE_TESTS, "The latency of a Fixpipe to L1")
    fixpipe_per_cycle: float = _figure(64, _CUBE_TABLE, "Elements out of L0C")

    copy_cycles: float = _figure(21.1, FITTED, "The least that a copy to or from GM holds its pipe")
    request_cycles: float = _figure(6.1, FITTED, "Between a pipe's requests, each for at most one L2 line")
    ub_load_bytes_per_cycle: float = _figure(60, _PTO, "From GM into one core's UB")
    l2_bytes: float = _figure(192 * MIB, _COPY_EXAMPLE, "L2's size")
    l2_bytes_per_ns: float = _figure(5200, _COPY_EXAMPLE, "L2's bandwidth for all cores")
    l2_latency_ns: float = _figure(110, FITTED, "Latency of a hit or a store; assumed for cross-core flags")
    hbm_bytes_per_ns: float = _figure(1800, _COPY_EXAMPLE, "HBM's peak bandwidth")
    hbm_efficiency: float = _figure(0.785, FITTED, "The share of that peak which long reads reach")
    hbm_latency_ns: float = _figure(229, FITTED, "The latency of a miss in L2")
    write_back_cost: float = _figure(1.63, FITTED, "HBM's time for an evicted line, over that of reading it")
    full_rate_bytes: float = _figure(16 * KIB, _GUIDE, "The shortest copy that gets HBM's full rate")
    short_copy_cost: float = _figure(0.22, FITTED, "HBM's extra time for the shortest copies, as a share")
    bypass_request_bytes: float = _figure(226, FITTED, "The least that a request that bypasses L2 costs HBM")
    shared_line_cycles: float = _figure(
        0.43, FITTED, "A request that bypasses L2, for a line that others read"
    )
