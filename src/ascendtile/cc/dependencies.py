"""What build tools need of `ascendtile cc`: a rule that lists a product's headers, and a CMake package."""

import re
from collections.abc import Iterable
from pathlib import Path

CMAKE_DIR = Path(__file__).parent / "cmake"


def make_rule(target: str, files: Iterable[str], phony: bool = False) -> str:
    """With `phony`, each header gets an empty rule too, so that deleting it does not stop `make`."""
    names = [escape(file) for file in dict.fromkeys(files)]
    rule = " \\\n  ".join([f"{target}:", *names]) + "\n"
    return rule + "".join(f"{name}:\n" for name in names[1:] if phony)


def escape(name: str) -> str:
    return re.sub(r"([ \t#])", r"\\\1", name).replace("$", "$$")
