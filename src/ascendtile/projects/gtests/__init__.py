"""Builds and runs the GoogleTest programs that an operator in a repository comes with."""

from .host_tests import build_host_tests
from .kernel_tests import build_kernel_tests
from .layout import Layout, find_layout
from .running import Outcome, TestProgram
