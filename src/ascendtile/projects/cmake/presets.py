"""The variables that a default build starts with."""

import json
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.reading import read_text

from .words import UNKNOWN, items

_DEFAULTS = {
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_SYSTEM_NAME": "Linux",
    "UNIX": "1",
    "LINUX": "1",
    **dict.fromkeys(("CMAKE_CXX_FLAGS", "CMAKE_CXX_FLAGS_RELEASE", "CMAKE_CXX_FLAGS_DEBUG"), ""),
}


def first_variables(root: Path, soc: str | None) -> dict[str, str]:
    """A project is built for the SoC that it runs on, whichever its preset names."""
    variables = _DEFAULTS | dict.fromkeys(("CMAKE_SOURCE_DIR", "PROJECT_SOURCE_DIR"), str(root))
    if (file := root / "CMakePresets.json").is_file():
        variables |= _preset(file)
    # CANN's own headers must not hide ours, wherever it is installed.
    variables["ASCEND_CANN_PACKAGE_PATH"] = UNKNOWN
    if soc and soc not in items(variables.get("ASCEND_COMPUTE_UNIT", "").lower()):
        variables["ASCEND_COMPUTE_UNIT"] = soc
    return variables


def _preset(file: Path) -> dict[str, str]:
    """The cache variables of the preset called `default`, or else of the first that is not hidden."""

    def cache(preset: Any) -> dict[str, Any]:
        parents = preset.get("inherits", [])
        found: dict[str, Any] = {}
        for parent in [parents] if isinstance(parents, str) else reversed(parents):
            found |= cache(presets.get(parent, {}))
        return {**found, **preset.get("cacheVariables", {})}

    def text(value: Any) -> str:
        value = str(value["value"] if isinstance(value, dict) else value)
        value = value.replace("${sourceDir}", str(file.parent))
        return UNKNOWN if "$" in value else value

    try:
        presets = {
            each["name"]: each for each in json.loads(read_text(file).text).get("configurePresets", ())
        }
        visible = (each for each in presets.values() if not each.get("hidden"))
        chosen = cache(presets.get("default") or next(visible, {}))
        return {name: text(value) for name, value in chosen.items() if value is not None}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        span = Span(str(file), getattr(error, "lineno", 1))
        raise Error(Kind.SYNTAX, f"cannot read these presets: {error}", span) from None
