"""Installs the committed tree as a user would, in a new environment without torch, and tries it there.

It takes each route in turn: the wheel, the sdist and a git URL. It needs a package index.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
ROUTES = ("wheel", "sdist", "git")
WHICH_TILELANG = "import tilelang; print(hasattr(tilelang, 'jit'))"
TUNE = """
import tilelang
from ascendtile.kernels.matmul import matmul_kernel

configs = {"block_M": [32, 64], "block_N": [64], "block_K": [64]}
tilelang.autotune(configs=configs, ref_prog=lambda a, b: a @ b)(matmul_kernel)(64, 64, 64)
"""


class Environment:
    """A virtual environment whose path has a blank and Chinese characters in it."""

    def __init__(self, folder: Path, python: str) -> None:
        self.folder, self.prefix = folder, folder / "环境 1"
        subprocess.run([python, "-m", "venv", self.prefix], check=True)

    def run(self, program: str, *arguments: str | Path) -> str:
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [self.prefix / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True)
        require(done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def pip(self, *arguments: str | Path) -> str:
        return self.run("python", "-m", "pip", *arguments)

    def script(self, text: str, *command: str) -> str:
        (path := self.folder / "script.py").write_text(text, encoding="utf-8")
        return self.run(*(command or ["python"]), path)


def require(condition: object, complaint: str) -> None:
    if not condition:
        sys.exit(complaint)


def build(folder: Path) -> dict[str, str]:
    """What to give pip for each route. The wheel is built from the sdist."""
    subprocess.run(["git", "clone", "--quiet", ROOT, folder / "clone"], check=True)
    command = [sys.executable, "-m", "build", "--outdir", folder / "dist", folder / "clone"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    wheel, sdist = (str(next((folder / "dist").glob(pattern))) for pattern in ("*.whl", "*.tar.gz"))
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{(folder / 'clone').as_uri()}"}


def check_use(environment: Environment) -> None:
    report = environment.run("ascendtile", "doctor")
    require("torch not installed" in report and "`import tilelang` gives ascendtile" in report, report)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    for text in *examples[:1], (ROOT / "examples/matmul.py").read_text(encoding="utf-8"), TUNE:
        environment.script(text)
    environment.run("python", ROOT / "examples/ascendc/normalise.py")


def check_coexistence(environment: Environment) -> None:
    site = environment.script("import sysconfig; print(sysconfig.get_path('purelib'), end='')")
    (other := Path(site, "tilelang")).mkdir()
    (other / "__init__.py").touch()
    require(environment.script(WHICH_TILELANG) == "False\n", "an installed TileLang is shadowed")
    require(environment.script(WHICH_TILELANG, "ascendtile", "run") == "True\n", "`run` did not use ours")
    other.rename(environment.folder / "removed")


def check_uninstall(environment: Environment) -> None:
    environment.pip("uninstall", "--yes", "ascendtile")
    left = list(environment.prefix.rglob("*ascendtile*"))
    require(not left, f"uninstalling left {left}")
    environment.script("import importlib.util; assert not importlib.util.find_spec('tilelang')")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install for")
    parser.add_argument("--route", action="append", choices=ROUTES, help="by default, all")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        sources = build(Path(name))
        for route in options.route or ROUTES:
            (folder := Path(name, route)).mkdir()
            environment = Environment(folder, options.python)
            environment.pip("install", "--no-compile", sources[route])
            for check in check_use, check_coexistence, check_uninstall:
                check(environment)
            print(f"{route}: ok on {environment.run('python', '--version').strip()}", flush=True)


if __name__ == "__main__":
    main()
