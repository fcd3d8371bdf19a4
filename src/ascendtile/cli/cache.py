"""`ascendtile cache`."""

import json
import time
from collections.abc import Sequence
from typing import Any

import click

from ascendtile import settings
from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import count
from ascendtile.toolchain import cache_space
from ascendtile.toolchain.cache_space import CacheEntry

_JSON_VERSION = 1


@click.group(invoke_without_command=True)
@click.pass_context
def cache(context: click.Context) -> None:
    """Inspect, trim or clear the cache of builds and tuning results."""
    if context.invoked_subcommand is None:
        context.invoke(info)


@cache.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def info(as_json: bool) -> None:
    """Show where the cache is and what it holds. This is the default."""
    root, limit = settings.cache_dir(), settings.cache_limit()
    found = list(cache_space.entries(root))
    namespaces = {
        name: _summary([entry for entry in found if entry.namespace == name])
        for name in sorted({entry.namespace for entry in found})
    }
    if as_json:
        click.echo(
            json.dumps({"version": _JSON_VERSION, "path": str(root), "limit": limit, "shelves": namespaces})
        )
        return
    click.echo(f"{root}: {_amount(found)}, of at most {_mebibytes(limit)}")
    for name, namespace in namespaces.items():
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(namespace["last_used"]))
        click.echo(
            f"  {name:<16}{namespace['entries']:>7,}{_mebibytes(namespace['bytes']):>14}   last used {used}"
        )


@cache.command()
@click.argument("shelves", nargs=-1, metavar="[NAMESPACE]...")
def clear(shelves: tuple[str, ...]) -> None:
    """Remove every entry, or those of the named namespaces, which `info` lists."""
    root = settings.cache_dir()
    if unknown := set(shelves) - {namespace.name for namespace in root.glob("v[0-9]*/*")}:
        cause = f"the cache has no namespace {min(unknown)!r}"
        raise Error(Kind.ARGUMENT, cause, remedy="see `ascendtile cache`")
    doomed = [entry for entry in cache_space.entries(root) if not shelves or entry.namespace in shelves]
    removed = cache_space.remove(doomed)
    click.echo(f"removed {_amount(removed)}")
    if left := [entry for entry in doomed if entry.path.exists()]:
        raise Error(Kind.CONFIG, f"{_amount(left)} in {root} cannot be removed: read-only, or being built")


@cache.command()
@click.option(
    "--to", "mebibytes", type=click.IntRange(0), metavar="MIB", help="The size; by default the limit."
)
def trim(mebibytes: int | None) -> None:
    """Remove the entries that were used longest ago, but none of the last ten minutes."""
    limit = settings.cache_limit() if mebibytes is None else mebibytes << 20
    click.echo(f"removed {_amount(cache_space.trim(settings.cache_dir(), limit))}")


def _summary(entries: Sequence[CacheEntry]) -> dict[str, Any]:
    size, used = sum(entry.bytes for entry in entries), max(entry.used for entry in entries)
    return {"entries": len(entries), "bytes": size, "last_used": used}


def _amount(entries: Sequence[CacheEntry]) -> str:
    return f"{count(len(entries), 'entry', 'entries')} ({_mebibytes(sum(entry.bytes for entry in entries))})"


def _mebibytes(size: int) -> str:
    return f"{size / (1 << 20):,.1f} MiB"
