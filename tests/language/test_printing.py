"""T.printf emits only the formats that the chip has."""

import warnings

import numpy as np
import pytest
import tilelang
import tilelang.language as T

import ascendtile


def printer(text, values):
    @T.prim_func
    def main(X: T.Tensor((8,), "float32"), n: T.int64):
        with T.Kernel(1) as (_, vid):
            if vid == 0:
                T.printf(text, *values(X, n))

    return main


def printed(capfd, text, values):
    with ascendtile.checking() as findings:
        tilelang.compile(printer(text, values))(np.full(8, 1.5, np.float32), 1 << 40)
    assert not findings, findings[0]
    return capfd.readouterr().out


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ("%f %d %s 100%%\n", lambda x, n: (x[0], n, "a"), f"1.500000 {1 << 40} a 100%\n"),
        ("%d %f\n", lambda x, n: (x[0], 3), "1.500000 3.000000\n"),
        (
            "%.2f|%5d|%-3s|%e|%X|%c\n",
            lambda x, n: (0.125, 7, "%", 2.0, -1, 65),
            "0.12|    7|%  |2.000000e+00|FFFFFFFF|A\n",
        ),
    ],
)
def test_what_the_chip_can_print_is_printed_as_c_does(capfd, text, values, expected):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert expected in printed(capfd, text, values)


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ("%.2f|\n", lambda x, n: (x[0],), "1.500000|\n"),
        ("%g|\n", lambda x, n: (x[0],), "1.500000|\n"),
        ("%20d|\n", lambda x, n: (n,), f"{1 << 40}|\n"),
        ("a\tb\n", lambda x, n: (), "a b\n"),
    ],
)
def test_the_rest_prints_plainly_with_a_warning(capfd, text, values, expected):
    with pytest.warns(ascendtile.KernelWarning, match="the chip cannot print"):
        assert printed(capfd, text, values).startswith(expected)


@pytest.mark.parametrize(
    ("text", "values", "says"),
    [
        ("%d %d", lambda x, n: (n,), "takes 2 values, and is given 1"),
        ("none", lambda x, n: (n,), "takes 0 values"),
        ("%s", lambda x, n: (n,), "cannot print a number"),
        ("%d", lambda x, n: ("a",), "cannot print a string"),
        ("100%", lambda x, n: (n,), "cannot print a number with '%'"),
    ],
)
def test_a_format_that_does_not_fit_its_values_is_refused(text, values, says):
    with pytest.raises(ascendtile.Error, match=says) as raised:
        tilelang.compile(printer(text, values))
    assert raised.value.kind == "argument"
    assert "T.printf" in raised.value.span.text
