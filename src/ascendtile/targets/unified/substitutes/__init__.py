"""What each chip writes in place of an instruction that it lacks, or takes in another form.

A substitute gets the `Emitter` and the instruction. It returns false if the instruction is to stay as it is.
The instructions that it writes have substitutes in their turn.
"""

from functools import partial

from ascendtile.hardware import DAV_2002, DAV_3002, Arch, Pipe
from ascendtile.passes.emitter import Substitute

from ...basic import instructions
from . import arithmetic, casts, cube, moves, options, sorting

_ADDED = {
    Pipe.V: {"BroadCastVecToMM", "MrgSort4", "ProposalConcat", "ProposalExtract", "RpSort16"},
}
INSTRUCTIONS = {pipe: names | _ADDED.get(pipe, set()) for pipe, names in instructions.INSTRUCTIONS.items()}

_ON_BOTH: dict[str, Substitute] = {
    "Compare": arithmetic.compare_integers,
    "CompareScalar": arithmetic.compare_integers,
}


def _extremes(*orders: str) -> dict[str, Substitute]:
    return dict.fromkeys(("WholeReduceMax", "WholeReduceMin"), partial(options.reduce_in_order, orders))


SUBSTITUTES: dict[Arch, dict[str, Substitute]] = {
    DAV_3002: {
        **_ON_BOTH,
        "Brcb": moves.broadcast_by_gathering,
        "DataCopyPad": moves.copy_as_words,
        "Gather": options.gather_nearby,
        "GatherMask": moves.as_unsigned,
        "Mmad": options.multiply_unaligned,
        "MulAddDst": arithmetic.widen_factors,
        "Select": moves.without_scratch,
        **_extremes("ORDER_VALUE_INDEX", "ORDER_ONLY_VALUE"),
    },
    DAV_2002: {
        **_ON_BOTH,
        "Brcb": moves.with_scratch,
        "Cast": casts.cast,
        "Copy": moves.copy_by_adding,
        "DataCacheCleanAndInvalid": moves.flush_to_gm,
        "DataCopy": cube.load_through_ub,
        "Fixpipe": cube.store_through_ub,
        "GatherMask": options.gather_one_run,
        "Gatherb": moves.copy_each_block,
        "InitConstValue": cube.fill,
        "LoadDataWithTranspose": cube.transpose_in_ub,
        "Mmad": cube.start_from_bias,
        "MrgSort": sorting.merge,
        "ShiftLeft": arithmetic.shift,
        "ShiftRight": arithmetic.shift,
        "Sort32": sorting.sort_runs,
        **_extremes("ORDER_VALUE_INDEX", "ORDER_INDEX_VALUE"),
    },
}
