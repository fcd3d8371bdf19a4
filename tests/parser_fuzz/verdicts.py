"""What each parser must do with an input: give a usable result or an `ascendtile.Error`, within limits."""

import linecache
import resource
import runpy
import signal
import sys
import traceback
import warnings
from random import Random
from unittest import mock

from ascendtile import Error
from ascendtile.language import limits
from ascendtile.opdef.msopgen import read_msopgen
from ascendtile.opdef.scaffolding import scaffold
from ascendtile.operators import load_onnx, plan, read_entries, to_ini, to_json
from ascendtile.toolchain.sources import rewrite_launches
from ascendtile.toolchain.sources.preprocessed import rewrite_preprocessed, scan_preprocessed

from . import bodies, models, texts

# Far above what any of these inputs needs: they tell a hang from a result, and do not measure speed.
_CPU_SECONDS = 20
_MOST_GROWTH = 1 << 30
# Lower than the real ones, which take seconds to reach.
KERNEL_LIMITS = {"MAX_STEPS": 500}


def _rewrite(path):
    text = path.read_bytes().decode()
    assert rewrite_launches(text).count("\n") == text.count("\n"), "a line has moved"
    scan = scan_preprocessed(text, ())
    rewrite_preprocessed(scan)
    scan.source.edited()


def _read_info(path):
    entries = read_entries(path)
    for entry in (entry for entry in entries if not entry.is_aicpu):
        assert entry.prototype.op_type == entry.op_type
        assert len(entry.combinations()) == len(entry.combinations(dynamic=True))
    # Each format is converted to the other, and must read back the same.
    suffix, write = (".json", to_json) if path.suffix == ".ini" else (".ini", to_ini)
    converted = path.with_name(f"converted{suffix}")
    converted.write_bytes(write(entries).encode())
    try:
        again = read_entries(converted)
    except Error as error:
        raise AssertionError(f"the converted file is refused: {error}") from None
    assert {each.op_type: each for each in again} == {each.op_type: each for each in entries}


def _scaffold(path):
    for name, text in scaffold(read_msopgen(path), "ascend910b").items():
        if name.suffix == ".py":
            compile(text.encode(), name, "exec")


def _import(path):
    str(plan(load_onnx(path)))


def _read_kernel(path):
    try:
        with mock.patch.multiple(limits, **KERNEL_LIMITS):
            runpy.run_path(str(path))
    except Error as error:
        assert error.span and error.span.file == str(path) and error.kind != "internal", error
        raise
    finally:
        linecache.cache.pop(str(path), None)


PARSERS = {
    "kernels": (".py", bodies.kernel, _read_kernel),
    "launches": (".asc", texts.source, _rewrite),
    "ini": (".ini", texts.ini, _read_info),
    "json": (".json", texts.info_json, _read_info),
    "msopgen": (".json", texts.msopgen, _scaffold),
    "onnx": (".onnx", models.model, _import),
}


def generate(parser, seed):
    return PARSERS[parser][1](Random(seed))


class _Hang(BaseException):
    pass


def _interrupt(*_):
    raise _Hang


def _peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def judge(parser, data, folder):
    """`read`, `refused`, or a description of the fault."""
    suffix, _, read = PARSERS[parser]
    path, peak = folder / f"input{suffix}", _peak_bytes()
    path.write_bytes(data)
    handler = signal.signal(signal.SIGVTALRM, _interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            verdict = _attempt(read, path)
    except (Exception, _Hang):
        verdict = traceback.format_exc(-4)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
    return verdict if _peak_bytes() - peak < _MOST_GROWTH else "it took more than 1 GiB"


def _attempt(read, path):
    try:
        read(path)
    except Error as error:
        assert str(error)
        return "refused"
    return "read"
