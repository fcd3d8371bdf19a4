"""What the tests of operator projects share."""

from functools import cache
from pathlib import Path

from click.testing import CliRunner

import ascendtile
from ascendtile.cli.main import main

SUITE = Path(__file__).parent / "projects/suite"
EXAMPLE = Path(__file__).parents[1] / "examples/operator_project"
HOST, KERNELS = SUITE / "op_host/operators.cpp", SUITE / "op_kernel/nested/kernels.cpp"


@cache
def suite():
    return ascendtile.load_project(SUITE)


def marked(file, mark):
    """`FILE:LINE` of the line that ends with the comment `// mark`."""
    lines = file.read_text().split("\n")
    return f"{file}:{next(at for at, line in enumerate(lines, 1) if line.endswith(f'// {mark}'))}"


def command(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output
