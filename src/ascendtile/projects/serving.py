"""Runs operators for a program that `ascendtile cc` built.

`emulator/src/cann/operators/server.cpp` starts it.
"""

import os
import signal
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from enum import IntEnum
from functools import cache
from io import BufferedRWPair
from typing import Any

import numpy as np

from ascendtile.device.checking import HazardError
from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.emulator import variables
from ascendtile.hardware import DEFAULT_CHIP

from . import wire
from .aclnn_calls import AclnnCall, BadCall
from .project import load_project

FORMAT = 1
# CANN answers these with an error code. Any other error is a fault in the project or its kernel.
_REFUSED = (Kind.ARGUMENT, Kind.TYPE, Kind.SHAPE)

_project = cache(load_project)


class Reply(IntEnum):
    READ = 1
    WRITE = 2
    RESHAPE = 3
    DONE = 4
    REFUSE = 5
    FAIL = 6


class _Program:
    def __init__(self, channel: BufferedRWPair) -> None:
        self._channel = channel

    def send(self, reply: Reply, message: bytes) -> None:
        # What was printed here comes before whatever the program prints next.
        sys.stdout.flush()
        sys.stderr.flush()
        self._channel.write(wire.word(reply) + message)
        self._channel.flush()

    def read(self, address: int, size: int) -> np.ndarray:
        self.send(Reply.READ, wire.word(address, size))
        # The copy is aligned as the original is.
        spare = np.empty(size + 512, np.uint8)
        copy = spare[(address - spare.ctypes.data) % 512 :][:size]
        if self._channel.readinto(copy.data) != size:
            raise ConnectionError
        return copy

    def write(self, address: int, data: np.ndarray) -> None:
        self.send(Reply.WRITE, wire.word(address) + wire.text(data.tobytes()))


def serve(file: int) -> None:
    """Answer the requests on this socket until the program ends."""
    os.environ["ASCENDTILE_DEVICE"] = "emulator"
    os.set_inheritable(file, False)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    channel = socket.socket(fileno=file).makefile("rwb")
    program = _Program(channel)
    with suppress(ConnectionError):
        for line in channel:
            program.send(*_answer(wire.decode(line), program))


def _answer(request: Mapping[str, Any], program: _Program) -> tuple[Reply, bytes]:
    try:
        if request["format"] != FORMAT:
            cause = "the program was built by another version of ascendtile"
            raise Error(Kind.TOOLCHAIN, cause, remedy="build it again")
        operator = _project(request["project"], chip=_built_for(request))[request["operator"]]
        try:
            call = AclnnCall(operator, request, program)
        except HazardError:  # The fault is in the project, whatever the arguments.
            raise
        except Error as error:
            raise BadCall(error.diagnostic.cause) if error.kind in _REFUSED else error from None
        if request["workspace"]:
            for number, shape in call.run().items():
                program.send(Reply.RESHAPE, wire.word(number) + wire.words(shape))
        return Reply.DONE, wire.word(call.workspace_bytes)
    except BadCall as refusal:
        return Reply.REFUSE, wire.text(f"{request['function']} fails: {refusal.diagnostic.cause}")
    except Error as error:
        return Reply.FAIL, _pack_error(error)


def _built_for(request: Mapping[str, Any]) -> str | None:
    """The program's chip, unless its build chose none or `ASCENDTILE_CHIP` chooses another."""
    chip = request.get("chip")
    return chip if chip and chip != DEFAULT_CHIP.name and not variables.CHIP.read() else None


def _pack_error(error: Error) -> bytes:
    def remark(span: Span | None, text: str) -> bytes:
        return wire.text(span.file if span else "") + wire.word(span.line if span else 0) + wire.text(text)

    report = error.diagnostic
    notes = wire.word(len(report.notes)) + b"".join(remark(note.span, note.text) for note in report.notes)
    return wire.text(report.kind.value) + remark(report.span, report.cause) + notes + wire.text(report.remedy)
