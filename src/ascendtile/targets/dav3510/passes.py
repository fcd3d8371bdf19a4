"""The basic passes, with those that the 950 adds or does without."""

from ascendtile.passes.context import Pass
from ascendtile.passes.fit_operands import fit_operands
from ascendtile.passes.lower_ops import lower_ops

from ..basic import passes as basic
from ..basic.avoid_bank_conflicts import avoid_bank_conflicts
from .fit_left_operands import fit_left_operands
from .make_vector_functions import make_vector_functions
from .settle_vector_calls import settle_vector_calls

_IN_PLACE_OF: dict[Pass, tuple[Pass, ...]] = {
    fit_operands: (fit_operands, fit_left_operands),
    # Before any pass counts memory, since the temporaries of fused work take none.
    lower_ops: (lower_ops, make_vector_functions, settle_vector_calls),
    # It knows only the A2's banks, and the timing model does not say what a conflict costs here.
    avoid_bank_conflicts: (),
}

PASSES = {
    level: tuple(new for old in passes for new in _IN_PLACE_OF.get(old, (old,)))
    for level, passes in basic.PASSES.items()
}

LOW_LEVEL_PASSES = basic.LOW_LEVEL_PASSES | {settle_vector_calls}
