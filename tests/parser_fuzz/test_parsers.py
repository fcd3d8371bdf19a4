"""A quick slice of the parsers' fuzzing."""

import pytest

from .verdicts import PARSERS, generate, judge


@pytest.mark.parametrize("parser", PARSERS)
def test_damaged_input_is_read_or_refused(parser, tmp_path):
    verdicts = {judge(parser, generate(parser, seed), tmp_path) for seed in range(400)}
    assert verdicts == {"read", "refused"}
