"""Which `tilelang` a new interpreter finds. `tools/check_install.py` does the same for real installs."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src"
OURS = SOURCE / "ascendtile/compat/packages"

EDITABLE = """
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.machinery.PathFinder.find_spec(name, [other])
sys.meta_path.append(Finder)
"""
CASES = {
    "alone": ("", True),
    "beside a folder of that name": ("sys.path.append(os.path.join(other, 'empty'))", True),
    "TileLang earlier on the path": ("sys.path.insert(0, other)", False),
    "TileLang in a later site folder": ("site.addsitedir(other)", False),
    "the site folder read twice": ("site.addsitedir(ours); site.addsitedir(other)", False),
    "TileLang installed as editable": (EDITABLE, False),
    "asked for, as by ascendtile run": (f"site.addsitedir(other); sys.path.insert(0, {str(OURS)!r})", True),
}


@pytest.mark.parametrize("case", CASES)
def test_an_installed_tilelang_is_never_shadowed(case, tmp_path):
    setup, is_ours = CASES[case]
    for folder in "ours", "other/tilelang", "other/empty/tilelang":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "other/tilelang/__init__.py").touch()
    (tmp_path / "ours/_editable.pth").write_text(str(SOURCE))
    shutil.copy(SOURCE / "ascendtile_tilelang.pth", tmp_path / "ours")
    script = f"""
import importlib.machinery, importlib.util, os, site, sys
ours, other = sys.argv[1:]
site.addsitedir(ours)
{setup}
assert "ascendtile" not in sys.modules
print(importlib.util.find_spec("tilelang").origin, end="")
"""
    command = [sys.executable, "-I", "-S", "-c", script, tmp_path / "ours", tmp_path / "other"]
    found = Path(subprocess.check_output(command, text=True))
    assert found.parents[1] == (OURS if is_ours else tmp_path / "other")
