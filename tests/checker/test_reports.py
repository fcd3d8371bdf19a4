"""What users see of the checker: objects, warnings, errors, the command, and whole programs."""

import json
import os
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest

import ascendtile
from ascendtile.device import checking
from ascendtile.emulator.reports import SourceMap, read_findings
from ascendtile.hardware import Core, Memory, Pipe

KERNEL = """#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void relay(GM_ADDR x, GM_ADDR y, int variant) {
  GlobalTensor<float> from, to;
  from.SetGlobalBuffer((__gm__ float*)x + 64 * GetBlockIdx());
  to.SetGlobalBuffer((__gm__ float*)y + 64 * GetBlockIdx());
  LocalTensor<float> tile(TPosition::VECCALC, 512, 64);
  DataCopy(tile, from, 64);
  if (variant == 0) PipeBarrier<PIPE_ALL>();
  if (variant != 2) DataCopy(to, tile, 64);
  if (variant == 2) DataCopy(to, tile, 64);  // ascendtile: allow[flag, race]
  if (variant == 3) WaitFlag<HardEvent::V_MTE2>(0);
}
"""
LOAD, STORE, WAIT = 8, 10, 12
CLEAN, RACY, ALLOWED, HANGS = range(4)

SCRIPT = """import sys, numpy as np, ascendtile
kernel = ascendtile.compile_ascendc(sys.argv[1], "relay")
x, y = np.ones((2, int(sys.argv[3])), np.float32)
for _ in range(2):
    kernel(x, y, int(sys.argv[2]), blocks=3)
print("done")
"""
MAIN = """#include "acl/acl.h"
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
int main(int, char** argv) {
  uint8_t *x, *y;
  for (uint8_t** it : {&x, &y}) aclrtMalloc((void**)it, 4 * atoi(argv[2]), ACL_MEM_MALLOC_HUGE_FIRST);
  for (int iter = 0; iter < 2; ++iter) relay<<<3, nullptr, nullptr>>>(x, y, atoi(argv[1]));
  puts("done");
}
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("reports") / "relay.cpp"
    path.write_text(KERNEL)
    return path


@pytest.fixture(scope="module")
def kernel(source):
    return ascendtile.compile_ascendc(source, "relay")


@pytest.fixture
def relay(kernel, monkeypatch):
    monkeypatch.setattr(checking, "_shown", set())
    monkeypatch.delenv("ASCENDTILE_CHECK", raising=False)

    def run(variant, size=192, first=0):
        x, y = np.arange(first, first + size, dtype=np.float32), np.zeros(size + 8, np.float32)
        kernel(x, y[:size], variant, blocks=3)
        assert not y[size:].any()
        return np.array_equal(x, y[:size])

    return run


def test_a_finding_says_all_that_its_report_does(relay, source):
    with ascendtile.checking() as findings:
        relay(RACY), relay(RACY)
    (finding,) = findings
    assert (finding.kind, str(finding.span), finding.count) == ("race", f"{source}:{STORE}", 6)
    assert [(it.span.line, it.pipe, it.mode, it.core, it.block) for it in finding.accesses] == [
        (STORE, Pipe.MTE3, "read", Core.VECTOR, 0),
        (LOAD, Pipe.MTE2, "write", Core.VECTOR, 0),
    ]
    assert (finding.bytes.memory, finding.bytes.begin, finding.bytes.end) == (Memory.UB, 0, 256)
    assert [(it.kind, it.source, it.target) for it in finding.fix] == [
        (kind, Pipe.MTE2, Pipe.MTE3) for kind in ("set_flag", "wait_flag")
    ]


def test_a_hazard_is_warned_of_once_on_request(relay, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CHECK", "warn")
    with pytest.warns(ascendtile.KernelWarning, match=rf":{STORE}: warning\[race\]") as caught:
        assert relay(RACY) and relay(RACY)
    assert len(caught) == 1


@pytest.mark.parametrize(("level", "variant"), [("off", RACY), ("error", CLEAN), ("error", ALLOWED)])
def test_silence(relay, monkeypatch, level, variant):
    monkeypatch.setenv("ASCENDTILE_CHECK", level)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert relay(variant)


@pytest.mark.parametrize(
    ("comment", "is_misspelt"),
    [
        ("ascendtile: allow[rase]", True),
        ("ascendtile: allow[flag race]", True),
        ("ascendtile: alow[race]", True),
        ("ascendtile allow(race)", True),
        ("ascendtile: allow[flag]", False),
        ("the pipes allow this", False),
    ],
)
def test_a_misspelt_comment_is_pointed_out(tmp_path, comment, is_misspelt):
    (path := tmp_path / "line.cpp").write_text(f"DataCopy(to, tile, 64);  // {comment}\n")
    cause = {"text": "a race", "file": str(path), "line": 1}
    report = {"kind": "race", "cause": cause, "notes": [], "remedy": "", "fix": [], "hazard": True}
    report |= {"topic": "", "count": 1, "parties": [], "bytes": None}
    (finding,) = read_findings([report], SourceMap())
    assert ("line 1 allows nothing here; write `ascendtile: allow[race]`" in str(finding)) == is_misspelt


def test_a_comment_allows_a_line_of_a_source_in_gbk(tmp_path):
    (path := tmp_path / "relay.cpp").write_text(f"{KERNEL}// \u642c\u8fd0\n", encoding="gbk")
    kernel, (x, y) = ascendtile.compile_ascendc(path, "relay"), np.ones((2, 64), np.float32)
    with ascendtile.checking() as findings:
        kernel(x, y, ALLOWED)
    assert not findings
    kernel.profile(x, y, CLEAN, trace=True).save_html(tmp_path / "page.html")
    assert "DataCopy(tile, from, 64);" in (tmp_path / "page.html").read_text()


def test_a_hazard_is_raised_every_time(relay):
    for _ in range(2):
        with pytest.raises(ascendtile.HazardError, match=r"error\[race\]") as raised:
            relay(RACY)
    assert pickle.loads(pickle.dumps(raised.value)).findings == raised.value.findings


def test_a_fault_is_raised_after_the_findings_that_may_explain_it(relay, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CHECK", "error")
    with pytest.warns(ascendtile.KernelWarning, match="race"), pytest.raises(ascendtile.Error) as raised:
        relay(HANGS)
    assert raised.value.kind == "deadlock"


def test_padding_turns_an_overrun_into_a_warning(relay):
    with ascendtile.checking(pad=28), pytest.raises(ascendtile.Error, match="out-of-bounds"):
        relay(CLEAN, size=184)
    with ascendtile.checking(pad=32) as findings:
        assert relay(CLEAN, size=184)
    assert [(it.kind, it.span.line, it.is_error) for it in findings] == [
        ("out-of-bounds", line, False) for line in (LOAD, STORE)
    ]


def test_a_seed_repeats_the_schedule_that_corrupts_a_result(relay):
    def survives(variant, seed):
        with ascendtile.checking(schedule="random", seed=seed):
            # Under this schedule it takes the same memories as the next launch, and so spoils them all.
            relay(CLEAN, first=1000)
            return relay(variant)

    outcomes = [survives(RACY, seed) for seed in range(30)]
    assert set(outcomes) == {True, False}
    assert outcomes == [survives(RACY, seed) for seed in range(30)]
    assert all(survives(CLEAN, seed) for seed in range(30))


@pytest.mark.parametrize("name", ["CHECK", "PAD", "SEED", "SCHEDULE", "CCE_AUTO_SYNC"])
def test_a_bad_variable_is_refused(relay, monkeypatch, name):
    monkeypatch.setenv(f"ASCENDTILE_{name}", "-1")
    with pytest.raises(ascendtile.Error, match=rf"error\[config\]: ASCENDTILE_{name}"):
        relay(CLEAN)


@pytest.mark.parametrize("options", [{"schedule": "fast"}, {"seed": -1}, {"pad": 1.5}], ids=str)
def test_a_bad_argument_is_refused(options):
    with pytest.raises(ascendtile.Error, match=next(iter(options))), ascendtile.checking(**options):
        pass


def shell(*command, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "ASCENDTILE_CHECK"}
    environment |= {f"ASCENDTILE_{name}": value for name, value in variables.items()}
    return subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)


def command(*arguments, **variables):
    return shell(sys.executable, "-m", "ascendtile", *arguments, **variables)


@pytest.fixture(scope="module")
def targets(source):
    """The same launches from Python and from a whole program. Each takes a variant and a size."""
    script, main, program = (source.with_name(name) for name in ("relay.py", "main.asc", "relay"))
    script.write_text(SCRIPT)
    main.write_text(KERNEL + MAIN)
    assert command("cc", main, "-o", program).returncode == 0
    return {"script": [script, source], "program": [program]}


@pytest.mark.parametrize("target", ["script", "program"])
def test_the_command_lists_findings_and_faults_as_json(targets, target):
    done = command("check", "--json", *targets[target], RACY, 192, CHECK="off")
    result = json.loads(done.stdout)
    assert (done.returncode, result["version"], result["launches"], done.stderr) == (1, 1, 2, "done\n")
    (race,) = result["findings"]
    assert (race["kind"], race["severity"], race["line"], race["count"]) == ("race", "error", STORE, 6)
    assert [(it["line"], it["pipe"]) for it in race["accesses"]] == [(STORE, "MTE3"), (LOAD, "MTE2")]
    assert race["fix"][0]["text"] == "SetFlag<HardEvent::MTE2_MTE3>(0)"

    findings = json.loads(command("check", "--json", *targets[target], HANGS, 192).stdout)["findings"]
    assert [(it["kind"], it["line"]) for it in findings] == [("race", STORE), ("deadlock", WAIT)]


@pytest.mark.parametrize("target", ["script", "program"])
def test_warnings_alone_pass_the_command(targets, target):
    done = command("check", "--pad", 32, *targets[target], ALLOWED, 184)
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert f":{LOAD}: warning[out-of-bounds]" in done.stderr
    assert done.stderr.endswith("ascendtile check: 2 warnings in 2 launches\n")


def test_the_command_sees_the_processes_that_a_script_starts(targets, tmp_path):
    script = tmp_path / "parent.py"
    script.write_text("import subprocess, sys\nsubprocess.run(sys.argv[1:])\nsys.exit(3)")
    done = command("check", script, *targets["program"], RACY, 192)
    assert done.returncode == 1 and f":{STORE}: error[race]" in done.stderr
    done = command("check", script, *targets["program"], CLEAN, 192)
    assert (
        done.returncode == 1 and "no findings in 2 launches; the script failed with status 3" in done.stderr
    )


def test_a_script_and_a_program_warn_alike(targets, source):
    script = command("run", *targets["script"], RACY, 192, CHECK="warn")
    program = shell(*targets["program"], RACY, 192, CHECK="warn")
    assert (script.returncode, program.returncode) == (0, 0)
    assert script.stderr.startswith(f"{source}:{STORE}: warning[race]: DataCopy on pipe MTE3 reads")
    assert script.stderr == program.stderr.replace("main.asc", "relay.cpp")


def test_a_program_obeys_the_variables(targets):
    (program,) = targets["program"]
    assert not shell(program, RACY, 192, CHECK="off").stderr
    assert not shell(program, ALLOWED, 192, CHECK="error", SCHEDULE="random", SEED="7").stderr
    strict = shell(program, RACY, 192)
    assert (strict.returncode, strict.stdout) == (1, "") and "error[race]" in strict.stderr
    assert "error[config]: ASCENDTILE_CHECK" in shell(program, CLEAN, 192, CHECK="loud").stderr


@pytest.mark.parametrize("comment", ["ascendtile: allow[flag, races]", "allow[flag, race]"])
def test_a_program_points_out_a_misspelt_allow_comment(tmp_path, comment):
    main, program = tmp_path / "main.asc", tmp_path / "relay"
    main.write_text(KERNEL.replace("ascendtile: allow[flag, race]", comment) + MAIN)
    assert command("cc", main, "-o", program).returncode == 0
    assert f"the comment on line {STORE + 1} allows nothing here" in shell(program, ALLOWED, 192).stderr
    assert "allows nothing" not in shell(program, RACY, 192).stderr
