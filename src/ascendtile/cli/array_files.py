"""The `.npy` files that `graph run` and `op run` read and write."""

import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click
import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import printable
from ascendtile.diagnostics.writing import check_outputs, write_files
from ascendtile.opdef.dims import show

_LONGEST_FILE_NAME = 250


def read_array(file: Path, remedy: str = "write it with numpy.save") -> Any:
    try:
        # The file is mapped first, so that a header which claims a huge shape cannot use up the memory.
        array = np.load(file, mmap_mode="r", allow_pickle=False)
    except OSError as error:
        raise Error(Kind.ARGUMENT, f"cannot read {file}: {error.strerror}") from None
    except Exception:  # NumPy lets through whatever its parsers of headers and archives raise.
        array = None
    if not isinstance(array, np.ndarray):
        raise Error(Kind.ARGUMENT, f"{file} is not a whole .npy file of numbers", remedy=remedy)
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def file_name(name: str) -> str:
    """The file for an array. Special characters are escaped as in a URL, so no two names share a file."""
    safe = "".join(
        quote(letter, safe="") if letter in "/\\%" or not letter.isprintable() else letter for letter in name
    )
    if len(safe.encode()) > _LONGEST_FILE_NAME:
        raise Error(Kind.ARGUMENT, f"the output `{printable(name)}` has too long a name for a file")
    return f"{safe}.npy"


def check_array_files(names: Iterable[str], folder: Path, inputs: Iterable[Path]) -> None:
    """Before the work is done, refuse arrays whose files cannot be written or would replace an input."""
    if os.path.exists(folder) and not folder.is_dir():
        raise Error(Kind.ARGUMENT, f"cannot write into {folder}: it is not a folder")
    files = [folder / file_name(name) for name in names]
    check_outputs(files, inputs, "name another folder with --output-dir, or pass --force")


def write_arrays(arrays: Mapping[str, Any], folder: Path) -> None:
    """Write all the arrays or none, and list the files."""
    files = {folder / file_name(name): array for name, array in arrays.items()}
    write_files({path: _as_npy(array) for path, array in files.items()})
    for path, array in files.items():
        click.echo(f"{path}: {array.dtype.name} {show(array.shape)}")


def _as_npy(array: Any) -> bytes:
    buffer = io.BytesIO()
    # The .npy format has no bfloat16, and float32 holds it exactly.
    np.save(buffer, array.astype(np.float32) if array.dtype.name == "bfloat16" else array)
    return buffer.getvalue()
