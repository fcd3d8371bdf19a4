"""`ascendtile graph`."""

import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click
import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import find_dtype
from ascendtile.operators import Graph, Library, load_onnx
from ascendtile.operators import plan as make_plan
from ascendtile.operators.dims import Undecided, show
from ascendtile.operators.engine.importing.models import read_model
from ascendtile.operators.engine.precision import MODES, Precision
from ascendtile.operators.files import write_files
from ascendtile.operators.findings import printable
from ascendtile.runtime.arrays import numpy_dtype

_PATH = click.Path(path_type=Path)
_LONGEST_FILE_NAME = 250


@click.group()
def graph() -> None:
    """Plan and run ONNX models through the operator libraries."""


def _model_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--precision",
            "--precision-mode",
            type=click.Choice(list(MODES)),
            default=Precision.ORIGIN.value,
            show_default=True,
            metavar="MODE",
            help=f"One of {', '.join(Precision)}.",
        ),
        click.option("--soc", metavar="SOC", help="In a library, take the files of this SoC."),
        click.option(
            "--library", multiple=True, type=_PATH, help="Operators of your own. The first ranks highest."
        ),
        click.argument("model", type=_PATH),
    ):
        command = option(command)
    return command


def _pairs(texts: Sequence[str], form: str) -> dict[str, str]:
    pairs = {name: value for name, _, value in (text.partition("=") for text in texts)}
    if len(pairs) != len(texts) or not all(pairs.values()):
        raise click.UsageError(f"write {form}, once for each input")
    return pairs


@graph.command()
@_model_options
@click.option("--shape", multiple=True, metavar="NAME=N,N,...", help="Fix the shape of an input.")
@click.option("--picture", "--svg", type=_PATH, metavar="FILE.svg", help="Also draw the plan.")
def plan(
    model: Path,
    library: Sequence[Path],
    soc: str | None,
    precision: str,
    shape: Sequence[str],
    picture: Path | None,
) -> None:
    """Show a MODEL before and after planning, with the reason for each inserted node."""
    form = "--shape NAME=N,N,..."
    try:
        shapes = {name: [int(size) for size in text.split(",")] for name, text in _pairs(shape, form).items()}
    except ValueError:
        raise click.UsageError(f"write {form} with whole numbers") from None
    if picture and picture.suffix.lower() != ".svg":
        raise click.UsageError("the picture's name must end in .svg")
    try:
        planned = make_plan(load_onnx(model, Library(library, soc), shapes), precision)
    except Undecided as error:
        raise Error(
            Kind.SHAPE, error.diagnostic.cause, remedy=f"fix the inputs' shapes with {form}"
        ) from None
    if picture:
        write_files({picture: planned.to_svg().encode()})
    click.echo(str(planned))


@graph.command()
@_model_options
@click.option("--input", "inputs", multiple=True, metavar="NAME=FILE.npy", help="The data of an input.")
@click.option("--output-dir", required=True, type=_PATH, help="Where to write NAME.npy for each output.")
@click.option("--static", is_flag=True, help="Compile for exactly these inputs' shapes.")
def run(
    model: Path,
    library: Sequence[Path],
    soc: str | None,
    precision: str,
    inputs: Sequence[str],
    output_dir: Path,
    static: bool,
) -> None:
    """Run a MODEL."""
    arrays = {name: _load(Path(file)) for name, file in _pairs(inputs, "--input NAME=FILE.npy").items()}
    proto, libraries = read_model(model), Library(library, soc)
    shapes = {name: array.shape for name, array in arrays.items()}
    loaded = load_onnx(proto, libraries, shapes) if static else _dynamic_if_possible(proto, libraries, shapes)
    files = {name: output_dir / _file_name(name) for name in loaded.outputs}
    results = make_plan(loaded, precision).run(_narrowed(arrays, loaded))
    write_files({files[name]: _as_npy(array) for name, array in results.items()})
    for name, array in results.items():
        click.echo(f"{files[name]}: {array.dtype.name} {show(array.shape)}")


def _dynamic_if_possible(proto: Any, library: Library, shapes: Mapping[str, Sequence[int]]) -> Any:
    try:
        return load_onnx(proto, library)
    except Undecided as error:
        click.echo(f"note: compiling for these shapes only: {error.diagnostic.cause}", err=True)
        return load_onnx(proto, library, shapes)


def _narrowed(arrays: Mapping[str, Any], loaded: Graph) -> dict[str, Any]:
    """The .npy format has no bfloat16, so such an input is given as float32."""
    narrow = {name for name, terminal in loaded.inputs.items() if terminal.value.dtype == "bfloat16"}
    return {
        name: array.astype(numpy_dtype(find_dtype("bfloat16")))
        if name in narrow and array.dtype.name == "float32"
        else array
        for name, array in arrays.items()
    }


def _load(file: Path) -> Any:
    try:
        # Mapping it first keeps a header that claims a huge shape from taking the memory.
        array = np.load(file, mmap_mode="r", allow_pickle=False)
    except OSError as error:
        raise Error(Kind.ARGUMENT, f"cannot read {file}: {error.strerror}") from None
    except (ValueError, EOFError):
        array = None
    if not isinstance(array, np.ndarray):
        raise Error(
            Kind.ARGUMENT, f"{file} is not a whole .npy file of numbers", remedy="write it with numpy.save"
        )
    return np.array(array)


def _file_name(name: str) -> str:
    """Characters that a path would act on are written as in a URL, so no two names share a file."""
    safe = "".join(
        quote(letter, safe="") if letter in "/\\%" or not letter.isprintable() else letter for letter in name
    )
    if len(safe.encode()) > _LONGEST_FILE_NAME:
        raise Error(Kind.ARGUMENT, f"the output `{printable(name)}` has too long a name for a file")
    return f"{safe}.npy"


def _as_npy(array: Any) -> bytes:
    buffer = io.BytesIO()
    # The .npy format has no bfloat16, and float32 holds it exactly.
    np.save(buffer, array.astype(np.float32) if array.dtype.name == "bfloat16" else array)
    return buffer.getvalue()
