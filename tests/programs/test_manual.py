import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_list_of_calls_is_that_of_the_headers():
    tool = runpy.run_path(str(ROOT / "tools/list_ascendc_api.py"))
    page = tool["render"]()
    assert all(f"`{name}`" in page for name in ("DataCopyPad", "TQue", "Mmad", "aclrtMalloc", "__mix__"))
    assert tool["PAGE"].read_text() == page, "run `python tools/list_ascendc_api.py`"


def test_the_example_runs_clean(project):
    project.cc(str(ROOT / "examples/ascendc/softplus.asc"), "-o", "softplus")
    done = project.run("./softplus", ASCENDTILE_CHECK="error")
    assert (done.stdout, done.stderr) == ("softplus of 100003 values: ok\n", "")
