"""Ascend C operator projects (`op_host/`, `op_kernel/`), run as they are."""

from .calls import Stored
from .operator import ProjectOperator
from .project import Project, load_operator, load_project
