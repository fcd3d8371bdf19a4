"""The structs that a launch passes to the emulator. `header.py` declares them in C++."""

import os
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_int64,
    c_uint8,
    c_uint32,
    c_uint64,
    c_void_p,
)
from dataclasses import astuple, fields
from functools import cache
from typing import Any

from ascendtile.hardware import ARCHS, Chip, Costs, Memory

from .checks import CheckSettings
from .probes import MAX_KEYS, Probe
from .timing import TimingSettings


def _known_as(cpp_name: str, ctype: type) -> Any:
    """A type that is `ctype` to Python, and has a more exact name in C++."""
    return type(cpp_name, (ctype,), {"cpp_name": cpp_name})


class CCosts(Structure):
    _fields_ = tuple((field.name, c_double) for field in fields(Costs))


class CChip(Structure):
    _fields_ = (
        ("arch", c_uint32),  # Its row in `kArchs`.
        ("has_times", c_bool),
        ("cube_cores", c_uint32),
        ("vector_cores", c_uint32),
        ("megahertz", c_uint32),
        ("bytes", c_uint32 * len(Memory)),  # The size of each memory in one core.
        ("costs", CCosts),
    )


class CRegion(Structure):
    """Host memory that the kernel may use as GM."""

    _fields_ = (
        ("begin", c_uint64),
        ("bytes", c_uint64),
        ("name", c_char_p),
        ("writable", c_bool),
        ("contents", _known_as("Contents", c_uint8)),
        # A bit for each byte, which the checker sets when the byte is written: `bytes // 64 + 1` words.
        # If it is null, fresh contents start wholly unwritten.
        ("written", _known_as("uint64_t*", c_void_p)),
        ("shape", POINTER(c_uint64)),  # For reports. It may have no axes.
        ("rank", c_uint32),
        ("slack", c_uint32),  # The bytes that its allocator is documented to leave behind it.
    )


_LAST_BLOCK_FIRST = 2**64 - 1
"""`kLastBlockFirst` in `machine/launch.cpp`."""


class CCheckSettings(Structure):
    _fields_ = (
        ("level", _known_as("CheckLevel", c_uint8)),
        ("auto_sync", c_bool),
        ("random_schedule", c_bool),
        ("numerics", c_bool),
        ("pad", c_uint32),
        ("seed", c_uint64),
    )


class CTimingSettings(Structure):
    _fields_ = (
        ("mode", _known_as("TimingMode", c_uint8)),
        ("trace_path", c_char_p),
        ("recording_path", c_char_p),
        ("l2_lines", _known_as("uint64_t*", c_void_p)),
        ("is_warm", c_bool),
    )


class CProbe(Structure):
    _fields_ = (
        ("kind", _known_as("ProbeKind", c_uint8)),
        ("target", c_uint64),
        ("file", c_char_p),
        ("bytes", c_uint32),
        ("keys", c_int64 * MAX_KEYS),
        ("key_count", c_uint32),
        ("group", c_uint32),
        ("limit", c_uint64),
    )


class CStream(Structure):
    """What an `aclrtStream` points to when Python launches a kernel."""

    _fields_ = (
        ("chip", CChip),
        ("regions", POINTER(CRegion)),
        ("region_count", c_uint32),
        ("threads", c_uint32),
        ("check_local_tensors", c_bool),  # Holds a local access to its tensor's size, not only its memory's.
        ("stop_on_interrupt", c_bool),
        ("outcome", c_void_p),  # The launch sets it to JSON from `malloc`, if it has anything to report.
        ("checks", CCheckSettings),
        ("timing", CTimingSettings),
        ("probes", POINTER(CProbe)),
        ("probe_count", c_uint32),
        ("locates_dumps", c_bool),  # Prints the line and core of each dump, unless the kernel does so itself.
    )


STRUCTS = (CChip, CRegion, CCheckSettings, CTimingSettings, CProbe, CStream)


@cache
def pack_chip(chip: Chip) -> CChip:
    sizes = [0 if memory is Memory.GM else chip.capacity(memory) for memory in Memory]
    costs = CCosts(*astuple(chip.costs))
    figures = chip.cube_cores, chip.vector_cores, chip.megahertz
    return CChip(ARCHS.index(chip.arch), chip.has_times, *figures, (c_uint32 * len(Memory))(*sizes), costs)


def pack_checks(checks: CheckSettings) -> CCheckSettings:
    # The ordered schedule has no use for a seed, so that field holds its direction.
    seed = checks.seed if checks.random_schedule else _LAST_BLOCK_FIRST * checks.last_block_first
    return CCheckSettings(
        checks.level, checks.cce_auto_sync, checks.random_schedule, checks.numerics, checks.pad, seed
    )


def pack_timing(timing: TimingSettings) -> CTimingSettings:
    paths = (os.fsencode(path) if path else None for path in (timing.trace, timing.recording))
    return CTimingSettings(
        timing.mode, *paths, None if timing.l2 is None else timing.l2.address, timing.is_warm
    )


def pack_probe(probe: Probe) -> CProbe:
    keys, file = (c_int64 * MAX_KEYS)(*probe.keys), os.fsencode(probe.file)
    return CProbe(
        probe.kind, probe.target, file, probe.bytes, keys, len(probe.keys), probe.group, probe.limit
    )
