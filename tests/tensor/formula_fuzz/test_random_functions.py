"""A quick slice of the back end's fuzzer."""

import pytest
import torch

from .generator import generate
from .programs import Line, Meaning, Program
from .verdicts import Verdict, judge, shrink


@pytest.mark.parametrize("first", range(0, 6, 3))
def test_random_functions_match_torch(first):
    assert judge([generate(seed) for seed in range(first, first + 3)]) == [Verdict("right")] * 3


def test_a_small_error_is_seen():
    meaning = Meaning([Line("x0", "data(0, [40], f32)", is_input=True), Line("v1", "x0.tanh()", rounds=True)])
    right = meaning.values["v1"]
    assert not meaning.difference("v1", right) and meaning.difference("v1", right * (1 + 1e-4))
    assert meaning.difference("x0", meaning.values["x0"].nextafter(torch.tensor(9.0)))


def test_a_failure_is_shrunk():
    steps = Line("v1", "x0.T * 2"), Line("v2", "torch.linalg.qr(v1).R", rounds=True), Line("v3", "v2 + 1")
    program = Program((Line("x0", "data(0, [33, 17], f32)", is_input=True), *steps), ("v3",))
    smaller, _ = shrink(program, *judge([program]))
    assert [it.text for it in smaller.lines] == ["data(0, [3, 3], f32)", "torch.linalg.qr(v1).R"]
