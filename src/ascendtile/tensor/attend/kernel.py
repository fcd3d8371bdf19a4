"""The kernel: each block runs a loop of steps, in which the cube and the vector cores take turns.

    cube:    products = queries @ keys              sums = weights @ values
    vector:                weights = softmax(products)             online softmax

The passes overlap the steps. Where a step has all of its rows' keys, the weights are normalised, and the cube
stores the result. Where keys are split over blocks, the vector cores merge the splits at the end.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Core
from ascendtile.language import PrimFunc

from ..launches import KernelWriter
from ..sizes import typical
from .bands import Band
from .exchange import Exchange, Partial
from .merging import Running
from .products import multiply_keys, multiply_values
from .steps import Rows, Step
from .tiling import Tiling
from .weights import stage_values, weigh

_MERGED_ELEMENTS = 8192


def kernel_of(tiling: Tiling, writer: KernelWriter) -> PrimFunc:
    return _Kernel(tiling, writer).finish()


class _Kernel:
    def __init__(self, tiling: Tiling, writer: KernelWriter) -> None:
        self.tiling, self.writer, self.b = tiling, writer, writer.b
        self.vid = writer.vid if tiling.vector_cores > 1 else 0
        self.tasks = tiling.groups * tiling.splits
        self.stages = tiling.stages
        self.exchange = Exchange(tiling, self.stages)

    def finish(self) -> PrimFunc:
        tiling, b = self.tiling, self.b
        rounds, extra = b.let("rounds", self.tasks // tiling.blocks), self.tasks % tiling.blocks
        steps = (rounds + ir.select(self._seat(rounds) < extra, 1, 0)) * tiling.steps_of_task
        with b.loop(steps, "step") as step:
            self._step(step)
        if isinstance(loop := b.current[-1], ir.For) and loop.var is step:
            b.current[-1] = replace(loop, workspace_stages=self.stages)
        if self.exchange.of_splits:
            b.add(ir.SyncAll())
            with self._on(Core.VECTOR):
                self._merge_splits(self.exchange.of_splits)
        kernel = self.writer.finish(threads=1 if tiling.vector_cores == 1 else None).kernel
        return PrimFunc(replace(kernel, workspaces=tuple(self.exchange.buffers)))

    def _seat(self, round_: Any) -> Any:
        """The block's place in a round. Blocks take turns at the tasks that see the most keys."""
        cid, last = self.writer.cid, self.tiling.blocks - 1
        is_uneven = any(it.slopes for it in self.tiling.attention.bounds)
        return ir.select(ir.equal(round_ % 2, 0), cid, last - cid) if is_uneven else cid

    @contextmanager
    def _on(self, core: Core) -> Iterator[None]:
        with self.b.collect() as body:
            yield
        self.b.add(ir.Scope(core, tuple(body)))

    def _step(self, number: Any) -> None:
        tiling, b, exchange = self.tiling, self.b, self.exchange
        round_, chunk = number // tiling.steps_of_task, number % tiling.steps_of_task
        task = b.let("task", ir.minimum(round_ * tiling.blocks + self._seat(round_), self.tasks - 1))
        slot = self.writer.cid, number % self.stages
        products, weights = exchange.products.at(*slot), exchange.weights.at(*slot)
        values = exchange.values and exchange.values.at(*slot)
        of_split = exchange.of_splits and exchange.of_splits.at(task)
        of_chunk = exchange.of_chunks and exchange.of_chunks.at(*slot)
        partial = of_chunk or of_split

        def located() -> Step:
            """Each part finds its place for itself, since parts of different steps run side by side."""
            return Step(b, tiling, self.writer.params, task, chunk)

        with self._on(Core.CUBE):
            multiply_keys(located(), products)
        with self._on(Core.VECTOR):
            step = located()
            if values:
                stage_values(step, self.vid, values)
            with self._bands(step) as (band, _):
                weigh(step, band, products, weights, partial)
        with self._on(Core.CUBE):
            multiply_values(located(), weights, values, partial and partial.sums)
        if of_chunk:
            with self._on(Core.VECTOR):
                self._merge_chunk(located(), of_chunk, of_split)

    @contextmanager
    def _bands(self, step: Step) -> Iterator[tuple[Band, Any]]:
        """The vector cores take bands in turn."""
        with self.b.loop(self.tiling.bands, "band") as number:
            first = self.b.let("row", (self.tiling.vector_cores * number + self.vid) * self.tiling.band)
            yield Band(step, first, self.tiling.band), number

    def _merge_chunk(self, step: Step, of_chunk: Partial, of_split: Partial | None) -> None:
        tiling, b = self.tiling, self.b
        running = Running(b, tiling.bands, tiling.band, tiling.attention.width)
        with b.when(ir.equal(step.chunk, 0)):
            running.clear()
        with self._bands(step) as (band, number):
            running.add(band, number, of_chunk)
        with b.when(ir.equal(step.chunk, tiling.steps_of_task - 1)), self._bands(step) as (band, number):
            if of_split:
                running.pass_on(band, number, of_split)
            else:
                running.store(band, number)

    def _merge_splits(self, partials: Partial) -> None:
        tiling, b, width = self.tiling, self.b, self.tiling.attention.width
        groups, cores = tiling.groups, tiling.vector_cores * tiling.blocks
        rows = 1
        while (
            typical(groups) * ir.ceil_div(tiling.rows, rows) > cores and 2 * rows * width <= _MERGED_ELEMENTS
        ):
            rows *= 2
        bands, core = ir.ceil_div(tiling.rows, rows), tiling.vector_cores * self.writer.cid + self.vid
        running = Running(b, 1, rows, width)
        with b.loop(ir.ceil_div(groups * bands - core, cores), "turn") as turn:
            number = b.let("band", ir.minimum(turn * cores + core, groups * bands - 1))
            group = b.let("group", number // bands)
            band = Band(Rows(b, tiling, self.writer.params, group), b.let("row", number % bands * rows), rows)
            running.clear()
            with b.loop(tiling.splits, "split") as split:
                running.add(band, 0, partials.at(group * tiling.splits + split))
            running.store(band, 0)
