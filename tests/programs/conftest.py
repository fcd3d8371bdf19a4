import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from ascendtile.cli.main import main


class Project:
    """A folder of sources, and the commands that a user would run in it."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, **files):
        """`main_cpp="..."` writes `main.cpp`."""
        for name, text in files.items():
            (self.folder / ".".join(name.rsplit("_", 1))).write_text(text)
        return self

    def cc(self, *arguments, status=0):
        before = Path.cwd()
        os.chdir(self.folder)
        try:
            result = CliRunner().invoke(main, ["cc", *arguments], catch_exceptions=False)
        finally:
            os.chdir(before)
        assert result.exit_code == status, result.output
        return result.output

    def run(self, *command, status=0, **variables):
        clean = {name: value for name, value in os.environ.items() if not name.startswith("ASCENDTILE_")}
        done = subprocess.run(
            command, cwd=self.folder, env=clean | variables, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def here(self, name, mark):
        """`FILE:LINE` of the line that has the comment `// mark`."""
        lines = (self.folder / name).read_text().split("\n")
        number = next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))
        return f"{self.folder / name}:{number}"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))
