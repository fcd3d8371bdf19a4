"""`ascendtile cc`."""

import tempfile
from pathlib import Path

import click

from ascendtile.cc.building import build
from ascendtile.cc.dependencies import CMAKE_DIR
from ascendtile.cc.options import CcOptions, UsageError, parse_options
from ascendtile.diagnostics import Error
from ascendtile.diagnostics.writing import check_outputs
from ascendtile.toolchain.compiler import CompileError


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.option("--verbose", is_flag=True, help="If the C++ compiler fails, show all that it printed.")
@click.option("--cmake-dir", is_flag=True, help="Print the folder for CMake's -DASC_DIR, and build nothing.")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="FILE... -o OUT")
def cc(verbose: bool, cmake_dir: bool, arguments: tuple[str, ...]) -> None:
    """Build Ascend C sources and their host code into a program that runs on the emulator.

    It takes BiSheng's command line, and ignores the flags that bear only on the chip's code.
    A folder among the files is an operator project, whose `aclnn` functions the sources may then call.

    \b
    -o OUT               The file to write
    -I DIR, -D NAME[=V]  For the preprocessor
    -L DIR, -l NAME      For the linker; CANN's own libraries are skipped
    -shared, -lib, -c    Make a shared library, a static one, or an object file
    -MD, -MF FILE        Also write a rule for make that lists the headers
    --npu-arch=ARCH      dav-2201 (the default), dav-2002, dav-3002 or dav-3510
    --npu-soc=CHIP       Or a chip, which it emulates if ASCENDTILE_CHIP is not set
    --cce-auto-sync=off  Check kernels without the sync that BiSheng adds
    --run-mode=cpu       Define the macros of CANN's CPU debugger
    """
    if cmake_dir:
        click.echo(CMAKE_DIR)
        return
    try:
        _build_with_projects(parse_options(arguments))
    except UsageError as error:
        raise click.UsageError(error.diagnostic.cause) from None
    except Error as error:
        if verbose and isinstance(error.__cause__, CompileError):
            click.echo(error.__cause__.log, err=True)
        raise


def _build_with_projects(options: CcOptions) -> None:
    with tempfile.TemporaryDirectory(prefix="ascendtile-") as headers:
        if options.projects:
            # These take long to import, and most builds have no project.
            from ascendtile.library.libraries import library_files
            from ascendtile.projects.aclnn_headers import write_headers

            check_outputs(
                options.written, (file for path in options.projects for file in library_files(path))
            )
            write_headers(options.projects, Path(headers))
            # Our headers come before the user's folders, which may hold the headers that CANN generated.
            options.preprocessor[:0] = "-I", headers
        build(options)
