"""The layouts of `src/machine/stream.h`."""

import os
from ctypes import POINTER, Structure, c_bool, c_char_p, c_double, c_uint8, c_uint32, c_uint64, c_void_p
from dataclasses import astuple, fields
from functools import cache

from ascendtile.hardware import Chip, Costs, Memory

from .checks import CheckSettings
from .timing import TimingSettings

_CCosts = c_double * len(fields(Costs))


class CChip(Structure):
    _fields_ = (
        ("cube_cores", c_uint32),
        ("vector_cores", c_uint32),
        ("megahertz", c_uint32),
        ("bytes", c_uint32 * len(Memory)),
        ("costs", _CCosts),
    )


class CRegion(Structure):
    _fields_ = (
        ("begin", c_uint64),
        ("bytes", c_uint64),
        ("name", c_char_p),
        ("writable", c_bool),
        ("contents", c_uint8),
        ("written", c_void_p),
    )


class CCheckSettings(Structure):
    _fields_ = (
        ("level", c_uint8),
        ("auto_sync", c_bool),
        ("random_schedule", c_bool),
        ("pad", c_uint32),
        ("seed", c_uint64),
    )


class CTimingSettings(Structure):
    _fields_ = (("mode", c_uint8), ("trace_path", c_char_p))


class CStream(Structure):
    _fields_ = (
        ("chip", CChip),
        ("regions", POINTER(CRegion)),
        ("region_count", c_uint32),
        ("threads", c_uint32),
        ("check_local_tensors", c_bool),
        ("stop_on_interrupt", c_bool),
        ("outcome", c_void_p),
        ("checks", CCheckSettings),
        ("timing", CTimingSettings),
    )


@cache
def pack_chip(chip: Chip) -> CChip:
    sizes = [0 if memory is Memory.GM else chip.capacity(memory) for memory in Memory]
    costs = _CCosts(*astuple(chip.costs))
    return CChip(chip.cube_cores, chip.vector_cores, chip.megahertz, (c_uint32 * len(Memory))(*sizes), costs)


def pack_checks(checks: CheckSettings) -> CCheckSettings:
    return CCheckSettings(checks.level, checks.cce_auto_sync, checks.random_schedule, checks.pad, checks.seed)


def pack_timing(timing: TimingSettings) -> CTimingSettings:
    return CTimingSettings(timing.mode, os.fsencode(timing.trace) if timing.trace else None)
