"""The command that runs any number of cases."""

import gc
import os
import sys
from collections import Counter
from pathlib import Path

import click

from .generator import generate
from .model import Meaningless, meaning_of
from .mutation import mutant
from .shrinking import shrink
from .verdicts import VARIANTS, judge

_BATCH = 40


@click.group()
@click.option("--chip", help="The chip to compile for and run on.")
def main(chip):
    """Fuzz the TileLang compiler. Each command exits with 1 if it finds a fault."""
    if chip:
        os.environ["ASCENDTILE_CHIP"] = chip
    os.environ.setdefault("ASCENDTILE_THREADS", "1")
    # The compiler makes many small objects and few cycles.
    gc.set_threshold(50_000)


@main.command()
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=200, help="How many seeds to try.")
@click.option(
    "--run/--lower-only", default=True, help="Lowering alone finds crashes, and needs no C++ build."
)
@click.option("--refusals", is_flag=True, help="Show why each refused kernel was refused.")
def kernels(first, count, run, refusals):
    """Check random kernels against their meaning."""
    _survey(lambda seeds: judge(list(map(generate, seeds)), run=run), first, count, refusals)


@main.command()
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=1000, help="How many seeds to try.")
def mutants(first, count):
    """Damage kernels at random. Each must give valid C++, or be refused at a line."""
    _survey(lambda seeds: judge([(mutant(seed), None) for seed in seeds]), first, count, batch=_BATCH * 5)


def _survey(verdicts_of, first, count, refusals=False, batch=_BATCH):
    tally, faults = Counter(), 0
    for start in range(first, first + count, batch):
        seeds = range(start, min(start + batch, first + count))
        for seed, verdict in zip(seeds, verdicts_of(seeds), strict=True):
            tally[verdict.kind] += 1
            faults += verdict.is_fault
            if verdict.is_fault or (refusals and verdict.details):
                lines = verdict.details.splitlines()
                headline = lines[-1] if lines[0].startswith("Traceback") else lines[0]
                click.echo(f"seed {seed}: {verdict.kind} ({verdict.variant}): {headline}")
        click.echo(f"up to seed {seeds[-1]}: {dict(tally.most_common())}", err=True)
    sys.exit(faults > 0)


@main.command("show-mutant")
@click.argument("seed", type=int)
def show_mutant(seed):
    """Print a mutant, and what becomes of it."""
    verdict = judge([(mutant(seed), None)])[0]
    click.echo(f"{mutant(seed)}\n\n{verdict.kind}\n{verdict.details}")
    sys.exit(verdict.is_fault)


@main.command()
@click.argument("case")
@click.option("--shrink/--as-is", "shrinks", default=True)
@click.option("--output", "-o", type=click.Path(path_type=Path), help="A file in tests/fuzz/regressions.")
def show(case, shrinks, output):
    """Explain CASE, a seed or a file. If it fails, shrink it to a regression test."""
    source = generate(int(case))[0] if case.isdecimal() else Path(case).read_text()
    verdict = judge([(source, meaning_of(source))])[0]
    if verdict.is_fault and shrinks:
        source = shrink(source, lambda smaller: _fails_alike(smaller, verdict))
        verdict = judge([(source, meaning_of(source))])[0]
    click.echo(f"{source}\n\n{verdict.kind} {verdict.variant}\n{verdict.details}")
    if output:
        output.write_text(f"{source}\n")
    sys.exit(verdict.is_fault)


def _fails_alike(source, verdict):
    try:
        meaning = meaning_of(source)
    except (Meaningless, SyntaxError):
        return False
    return (
        judge([(source, meaning)], (verdict.variant,) if verdict.variant else tuple(VARIANTS))[0].kind
        == verdict.kind
    )


main()
