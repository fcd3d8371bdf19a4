"""Follows a project's CMake files as a default build would, without CMake or CANN's package."""

from .interpreter import Command, read_commands, read_member_commands
from .words import MAYBE, is_doubtful, plain
