"""The command that runs any number of cases."""

import gc
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click

from .verdicts import PARSERS, generate, judge

_BATCH = 10_000


@click.command()
@click.argument("parsers", nargs=-1, type=click.Choice(list(PARSERS)))
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=1000, help="How many seeds to try on each parser.")
@click.option("--keep", type=click.Path(exists=True, path_type=Path), help="A folder for inputs that fail.")
def main(parsers, first, count, keep):
    """Fuzz the parsers, by default all. Shows one fault from each place, and exits with 1 if there is any."""
    gc.freeze()  # Or each collection goes through all that is imported.
    places = set()
    with tempfile.TemporaryDirectory() as folder:
        for parser in parsers or PARSERS:
            tally = Counter()
            for done, seed in enumerate(range(first, first + count), 1):
                verdict = judge(parser, data := generate(parser, seed), Path(folder))
                is_fault = verdict not in ("read", "refused")
                tally["fault" if is_fault else verdict] += 1
                if is_fault and (place := (parser, _place(verdict))) not in places:
                    places.add(place)
                    click.echo(f"{parser}, seed {seed}: {verdict}")
                    if keep:
                        (keep / f"{parser}-{seed}{PARSERS[parser][0]}").write_bytes(data)
                if done % _BATCH == 0 or done == count:
                    click.echo(f"{parser}, up to seed {seed}: {dict(tally)}", err=True)
    sys.exit(bool(places))


def _place(verdict):
    return verdict.rpartition('File "')[2].partition("\n")[0]


main()
