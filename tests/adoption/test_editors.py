"""What an editor, which runs nothing, can tell of `T`."""

import inspect
from pathlib import Path

import jedi
import pytest

from ascendtile import language
from ascendtile.language import stubs

PACKAGE = Path(language.__file__).parents[1]


def test_the_stubs_are_current():
    for path, text in stubs.render().items():
        assert path.read_text(encoding="utf-8") == text, f"run {stubs.COMMAND}"


def test_everything_has_a_docstring():
    named = [(name, getattr(module, name)) for module in (language, language.tile) for name in module.__all__]
    assert [name for name, value in named if not inspect.getdoc(value)] == []


@pytest.mark.parametrize(
    ("name", "parameter"),
    [
        ("copy", "pad_value"),
        ("tile.add", "src1"),
        ("float16", "value"),
        ("alloc_ub", "dtype"),
        ("Select", None),
    ],
)
def test_an_editor_shows_the_signature_and_docstring(name, parameter, tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    project = jedi.Project(tmp_path, sys_path=[str(PACKAGE.parent), str(PACKAGE / "compat/packages")])
    source = f"import tilelang.language as T\nT.{name}("
    (signature,) = jedi.Script(
        source, project=project, environment=jedi.InterpreterEnvironment()
    ).get_signatures()
    assert parameter is None or parameter in [param.name for param in signature.params]
    assert signature.docstring(raw=True)
