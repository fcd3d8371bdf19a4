"""The Python in these pages runs as it is written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["checking/tuning", "tilelang/torch", "checking/testing"])
def test_the_examples_run(page, tmp_path):
    text = (ROOT / f"docs/{page}.md").read_text(encoding="utf-8")
    script = tmp_path / "test_page.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), encoding="utf-8")
    with_pytest = ["-m", "pytest", "--disable-plugin-autoload", "-p", "ascendtile.pytest_plugin"]
    runner = with_pytest if page == "checking/testing" else []
    done = subprocess.run([sys.executable, *runner, script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
