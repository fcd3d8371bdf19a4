from pathlib import Path

import ops_model

from ascendtile.language import reference, tile
from ascendtile.ops import OPS


def test_the_reference_is_current():
    page = Path(__file__).parents[2] / "docs" / "language.md"
    assert page.read_text(encoding="utf-8") == reference.render(), f"run `{reference.COMMAND}`"


def test_every_op_is_described():
    assert [name for name, op in OPS.items() if op.public and not op.summary] == []


def test_every_op_on_tiles_in_ub_has_a_model():
    on_gm = {"atomic_add", "datacachecleanandinvalid_experiment"}
    assert set(tile.__all__) - on_gm == set(vars(ops_model.tile))
