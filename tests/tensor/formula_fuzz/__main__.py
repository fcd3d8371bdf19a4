"""The command that runs any number of programs."""

import gc
import logging
import os
import sys
from collections import Counter

import click

from .generator import generate
from .verdicts import judge, shrink


@click.group()
def main():
    """Fuzz the torch.compile back end. Each command exits with 1 if it finds a fault."""
    os.environ.setdefault("ASCENDTILE_THREADS", "1")
    # Torch logs a traceback for each program that it cannot trace.
    logging.disable(logging.ERROR)
    # The compiler makes many small objects and few cycles.
    gc.set_threshold(50_000)


@main.command()
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=200, help="How many seeds to try.")
@click.option("--pack", default=3, help="How many programs share a graph.")
def run(first, count, pack):
    """Compare random functions with eager torch."""
    programs, tally = {seed: generate(seed) for seed in range(first, first + count)}, Counter()
    dynamic = [[seed] for seed, it in programs.items() if it.is_dynamic]
    static = [seed for seed, it in programs.items() if not it.is_dynamic]
    for seeds in sorted([*dynamic, *(static[at : at + pack] for at in range(0, len(static), pack))]):
        for seed, verdict in zip(seeds, judge([programs[it] for it in seeds]), strict=True):
            tally[verdict.kind] += 1
            if verdict.details:
                click.echo(f"seed {seed}: {verdict.kind}: {verdict.details.splitlines()[0][:200]}")
    click.echo(dict(tally.most_common()))
    sys.exit(bool(tally.keys() - {"right", "untraced"}))


@main.command()
@click.argument("seeds", type=int, nargs=-1)
@click.option("--shrink/--as-is", "shrinks", default=True)
def show(seeds, shrinks):
    """Print each seed's program, shrunk if it fails, and what becomes of it."""
    has_fault = False
    for seed in seeds:
        program = generate(seed)
        (verdict,) = judge([program])
        if verdict.is_fault and shrinks:
            program, verdict = shrink(program, verdict)
        click.echo(f"# seed {seed}\n{program}# {verdict.kind}: {verdict.details}\n")
        has_fault |= verdict.is_fault
    sys.exit(has_fault)


if __name__ == "__main__":
    main()
