"""The cache that compiled kernels are kept in."""

from ascendtile.recent import Recent


def test_the_value_that_was_used_longest_ago_goes():
    recent, made = Recent(2), []
    for key in "abacab":
        assert recent.get(key, lambda key=key: made.append(key) or []) == []
    assert made == list("abcb")
