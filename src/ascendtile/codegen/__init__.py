"""Instruction IR to Ascend C: one file, which the emulator and BiSheng both build."""

from .program import Program, generate
