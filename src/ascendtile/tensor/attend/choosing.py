"""Ranks the tilings of attention by a rough time, which is worked out from the chip's costs."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

from ascendtile import ir
from ascendtile.hardware import FRACTAL_ROWS, Chip, Memory
from ascendtile.hardware.dtypes import F32
from ascendtile.hardware.units import LINE_BYTES

from ..operation_costs import needs_of
from ..sizes import is_size, is_symbolic, length_of, size_of, typical
from ..strides import stride_of
from .attention import PRODUCT, Attention
from .operands import View
from .products import are_adjacent
from .tiling import KEY_UNIT, Tiling, chunk_length, key_unit, page_unit

_TILE_ROWS = 128
_CHUNKS = (4096, 2048, 1024, 512)
_MAX_BAND = 64
# The cube is so much slower if each product must wait for the other to free L1.
_TURNS = 1.3
_MAX_COLUMNS = 512
# A copy into L1 takes rows that are further apart one by one.
_MAX_PITCH = 65535
_SPARE_UB = 16384
# The calls that a band takes whatever its length, and the passes of the softmax over each score.
_BAND_CALLS, _SOFTMAX_PASSES = 24, 11


class Limits(NamedTuple):
    """The most rows in a tile, and the most keys in a step, if the user has chosen them."""

    rows: int | None = None
    keys: int | None = None


def timed(attention: Attention, chip: Chip, limits: Limits) -> list[tuple[float, Tiling]]:
    """The tilings that should fit the chip, each with its cycles."""
    found = []
    for extents, stacked, stack in _stacks(attention, limits):
        groups = Tiling(attention, extents, stacked, stack)
        groups, seen = replace(groups, cohort=_cohort(groups, chip)), _share_seen(groups)
        nodes = (it for it in ir.walk(attention.score) if _varies_by_score(it, groups))
        scoring = sum(needs_of(it, chip).cycles for it in nodes)
        for splits, chunks in _cuts(attention, groups.tasks, chip, limits):
            for cores in range(1, chip.vectors_per_block + 1):
                if tiling := _fitted(replace(groups, splits=splits, chunks=chunks, vector_cores=cores), chip):
                    found.append(_Estimate(tiling, chip, seen, scoring).with_best_blocks())
    return found


def _typical(axis: ir.Var) -> int:
    return typical(length_of(axis))


def _even(size: int, most: int, unit: int = 1) -> int:
    """The least length that covers `size` in as few pieces as `most` does."""
    most = max(most // unit * unit, unit)
    return size if size <= most else int(ir.round_up(ir.ceil_div(size, ir.ceil_div(size, most)), unit))


def _stacks(attention: Attention, limits: Limits) -> Iterator[tuple[dict[ir.Var, int], ir.Var, int]]:
    found = set()
    for most in [min(limits.rows, _TILE_ROWS)] if limits.rows else (_TILE_ROWS, 96, 64, 32, 16):
        for filled, other in permutations(attention.rows):
            length = _even(_typical(filled), most, FRACTAL_ROWS if most >= FRACTAL_ROWS else 1)
            lengths = {filled: length, other: _even(_typical(other), max(most // length, 1))}
            # A copy takes rows along the inner axis, so that is the longer.
            extents = dict(sorted(lengths.items(), key=lambda it: (it[1], attention.rows.index(it[0]))))
            if tuple(extents.items()) not in found:
                found.add(tuple(extents.items()))
                yield extents, list(extents)[-1], 1
                if not limits.rows:
                    yield from ((extents, *it) for it in _stackings(attention, extents, most))


def _stackings(attention: Attention, extents: dict[ir.Var, int], most: int) -> Iterator[tuple[ir.Var, int]]:
    if most < _TILE_ROWS:
        return
    yield from ((axis, 2) for axis, length in extents.items() if _typical(axis) > length)
    # Heads that have few rows go together, for longer runs of keys and fewer steps.
    bounding = ir.variables(tuple(it.base for it in attention.bounds))
    heads = [axis for axis in attention.batch if axis not in bounding and not is_symbolic(axis)]
    if heads and all(length_of(axis) == length for axis, length in extents.items()):
        axis = min(heads, key=lambda it: abs(stride_of(attention.key_views[0].offset, it) or math.inf))
        yield from ((axis, stack) for stack in range(2, 9) if size_of(axis) % stack == 0)


def _cohort(tiling: Tiling, chip: Chip) -> int:
    """The keys and values of a cohort stay in L2 while it goes along the slope."""
    attention, (*others, _) = tiling.attention, tiling.grid.items()
    places, sharers = ir.known_factor(math.prod(count for _, count in others)), typical(others[-1][1])
    each = attention.keys * (attention.depth + attention.width) * attention.weight_dtype.bytes
    most = max(chip.costs.l2_bytes // 6 // (each * (1 if tiling.shares_keys else tiling.stack)), 1) * sharers
    return (
        max(it for it in range(1, int(min(most, places)) + 1) if places % it == 0) if tiling.is_sloped else 1
    )


def _cuts(attention: Attention, groups: int, chip: Chip, limits: Limits) -> set[tuple[int, int]]:
    """Numbers of splits and of chunks."""
    cores, unit = chip.cube_cores, key_unit(attention)
    wanted = {1, *(max(rounds * cores // groups, 1) for rounds in (1, 2, 3, 5)), cores // groups // 2 or 1}
    cuts = set()
    for splits in (it for it in wanted if it == 1 or (it <= cores and 4 * unit * it <= attention.keys)):
        for most in [limits.keys] if limits.keys else _CHUNKS:
            chunks = max(ir.ceil_div(attention.keys, splits * max(most, unit)), 1 + attention.is_open)
            length = chunk_length(attention, splits * chunks, unit)
            cuts.add((ir.ceil_div(attention.keys, chunks * length), chunks))
    return cuts


def _fitted(tiling: Tiling, chip: Chip) -> Tiling | None:
    """With the largest tiles and bands that the memories hold."""
    attention, height = tiling.attention, ir.round_up(tiling.tile_rows, FRACTAL_ROWS)
    most = min(chip.usable(Memory.L0C) // (F32.bytes * height * tiling.stack), _MAX_COLUMNS)
    if most < FRACTAL_ROWS:
        return None
    columns, values = (
        _even(attention.width, most, 64 if most >= 64 else FRACTAL_ROWS),
        attention.value_views[0],
    )
    is_gathered = values.is_paged and values.page_size < KEY_UNIT and columns < attention.width
    stages_values = is_gathered or any(
        it.tensor.dtype is not attention.weight_dtype for it in attention.value_views
    )
    if not tiling.shares_keys and (stages_values or columns < attention.width):
        return None
    found = _with_key_tiles(replace(tiling, value_columns=columns, stages_values=stages_values), chip)
    return found and _with_band(found, chip)


def _with_key_tiles(tiling: Tiling, chip: Chip) -> Tiling | None:
    """The two products load at the same time if their stages have places of their own in L1."""
    attention, height = tiling.attention, ir.round_up(tiling.tile_rows, FRACTAL_ROWS)
    own, columns = 1 if tiling.shares_keys else tiling.stack, ir.round_up(tiling.value_columns, FRACTAL_ROWS)
    row = sum(ir.round_up(it.width, FRACTAL_ROWS) * it.tensor.dtype.bytes for it in attention.queries)
    per_key, per_value = (
        2 * own * row,
        2 * attention.weight_dtype.bytes * (own * columns + tiling.stack * height),
    )
    room = chip.usable(Memory.L1) - tiling.stack * height * row
    sizes = [it for it in (256, 128, 64, 32, 16) if it % page_unit(attention) == 0]
    fitting = [it for it in sizes if 2 * F32.bytes * height * it <= chip.usable(Memory.L0C)]
    whole = ir.round_up(tiling.chunk, sizes[-1])
    pairs = [(min(keys, whole), min(values, whole)) for keys in fitting for values in sizes]
    apart = [it for it in pairs if it[0] * per_key + it[1] * per_value <= room and min(it) >= min(64, whole)]
    shared = [it for it in pairs if max(it[0] * per_key, it[1] * per_value) <= room]
    if not shared:
        return None
    keys, values = max(apart or shared, key=lambda it: (min(it), sum(it), it[1]))
    return replace(tiling, key_tile=keys, value_tile=values, shares_l1=not apart)


def _varies_by_score(node: ir.Node, tiling: Tiling) -> bool:
    """Whether a part of the score differs along both the keys and a task's rows."""
    named = ir.variables(node)
    is_by_row = not named.isdisjoint((*tiling.extents, tiling.stacked))
    return PRODUCT in named or (tiling.attention.key in named and is_by_row)


def _loaded_for_each_score(tiling: Tiling) -> int:
    """The bytes of masks and biases."""
    loads = set(ir.find(tiling.attention.score, ir.Load))
    return sum(it.dtype.bytes for it in loads if _varies_by_score(it, tiling))


def _with_band(tiling: Tiling, chip: Chip) -> Tiling | None:
    attention = tiling.attention
    is_plain = sum(1 for _ in ir.walk(attention.score)) <= 3
    per_score = 2 * attention.product_dtype.bytes + F32.bytes + attention.weight_dtype.bytes
    per_score += _loaded_for_each_score(tiling) + (0 if is_plain else F32.bytes)
    room = chip.usable(Memory.UB) - _SPARE_UB * (3 if tiling.stages_values else 1)
    per_row = per_score * ir.round_up(tiling.chunk, KEY_UNIT)
    if tiling.chunks > 1:
        room -= ir.ceil_div(tiling.rows, tiling.vector_cores) * attention.width * F32.bytes
        per_row = max(per_row, 4 * attention.width * F32.bytes)
    band = min(room // per_row, _MAX_BAND)
    if band < 1:
        return None
    return replace(
        tiling, band=min(1 << band.bit_length() - 1, ir.ceil_div(tiling.rows, tiling.vector_cores))
    )


def _share_seen(tiling: Tiling) -> tuple[float, float]:
    """The mean share of the keys that a tile of rows is multiplied with, and the greatest."""
    attention, shares = tiling.attention, []
    sloped = {axis for it in attention.bounds for axis in it.slopes}
    for sample in range(8) if sloped else ():
        ends = {True: [min(_typical(attention.key), attention.keys)], False: [0]}
        for bound in attention.bounds:
            end = ir.bounds(bound.base)[bound.is_upper]
            end = typical(bound.base) if is_size(bound.base) else end
            for axis, by in bound.slopes.items():
                length = tiling.extents[axis] if bound.is_upper else tiling.reach(axis)
                start = _typical(axis) * (2 * sample + 1) // 16 // length * length
                end += by * (start + (length - 1) * ((by > 0) == bound.is_upper))
            ends[bound.is_upper].append(int(end))
        shares.append(max(min(ends[True]) - max(ends[False]), KEY_UNIT) / attention.keys)
    mean, most = (sum(shares) / len(shares), max(shares)) if shares else (1.0, 1.0)
    # Lengths from data may be anything.
    return (mean / 2 if any(ir.reads_memory(it.base) for it in attention.bounds) else mean), most


class _Estimate:
    """The cycles that one step keeps each unit busy."""

    def __init__(self, tiling: Tiling, chip: Chip, seen: tuple[float, float], scoring: float) -> None:
        """`scoring` is the vector unit's cycles from a repeat of products to their scores."""
        self.scoring = scoring
        self.tiling, self.chip, self.costs, self.attention = tiling, chip, chip.costs, tiling.attention
        self.per_ns = chip.megahertz / 1000
        self.keys, self.unevenness = tiling.chunk * seen[0], seen[1] / seen[0] - 1
        self.l2 = self.hbm = 0.0
        self.cube = (self._first_product() + self._second_product()) * (_TURNS if tiling.shares_l1 else 1)
        self.vector = self._softmax()

    def with_best_blocks(self) -> tuple[float, Tiling]:
        tasks = self.tiling.tasks
        least = ir.ceil_div(tasks, self.chip.cube_cores)
        counts = {min(tasks, self.chip.cube_cores), *(ir.ceil_div(tasks, least + more) for more in (0, 1, 3))}
        best = min(counts, key=lambda blocks: self._cycles(blocks, tasks))
        return self._cycles(best, tasks), replace(self.tiling, blocks=best)

    def _cycles(self, blocks: int, tasks: int) -> float:
        tiling, costs = self.tiling, self.costs
        l2 = self.l2 / (costs.l2_bytes_per_ns * costs.l2_efficiency) * self.per_ns
        hbm = self.hbm / (costs.hbm_bytes_per_ns * costs.hbm_efficiency) * self.per_ns
        scores = (
            tiling.rows
            * tiling.chunk
            * (self.attention.product_dtype.bytes + self.attention.weight_dtype.bytes)
        )
        if 3 * blocks * scores > costs.l2_bytes / 2:  # The workspaces would not stay in L2.
            hbm += scores * costs.write_back_cost / costs.hbm_bytes_per_ns * self.per_ns
        flag = (costs.cross_flag_ns + costs.l2_latency_ns) * self.per_ns
        rounds, extra = divmod(tasks, blocks)

        def of_round(busy: int) -> float:
            # Units that are about as busy hold each other up.
            units = self.cube, self.vector, busy * l2, busy * hbm, flag
            return float(sum(it**6 for it in units) ** (1 / 6)) * tiling.chunks

        cycles = (rounds + self.unevenness / 2) * of_round(blocks) + (of_round(extra) if extra else 0)
        cycles += min(self.cube, self.vector) + 2 * flag
        if tiling.splits > 1:
            elements = tasks * tiling.rows * self.attention.width / (tiling.vector_cores * blocks)
            cycles += (
                blocks * costs.grid_flag_ns * self.per_ns + (3 + tiling.splits / 2) * flag + elements / 8
            )
        return cycles + (1 + tiling.vector_cores) * blocks * (
            costs.retire_ns + costs.cold_retire_ns
        ) * self.per_ns / (2 if rounds > 1 else 1)

    def _load(self, rows: float, row_bytes: float, missed: float = 0, copies: float = 1) -> float:
        costs, lines = self.costs, row_bytes / LINE_BYTES
        self.l2 += rows * max(row_bytes, costs.l2_request_bytes)
        self.hbm += rows * row_bytes * missed
        hit = math.ceil(lines) * costs.nz_request_cycles + row_bytes / costs.nz_bytes_per_cycle
        miss = lines * costs.miss_cycles + min(lines, 1) * costs.missed_run_cycles
        return max(rows * (hit + missed * miss), copies * (costs.copy_cycles + costs.scalar_load_cycles))

    def _store(self, rows: float, row_bytes: float, copies: float = 1) -> float:
        costs = self.costs
        self.l2 += rows * max(row_bytes, costs.l2_request_bytes) * costs.l2_store_cost
        each = (
            math.ceil(row_bytes / LINE_BYTES) * costs.fixpipe_request_cycles
            + row_bytes / costs.fixpipe_bytes_per_cycle
        )
        return max(rows * each, copies * costs.copy_cycles)

    def _keys(self, view: View, columns: int) -> float:
        tiling = self.tiling
        own = 1 if tiling.shares_keys else tiling.stack
        joined = own if are_adjacent(tiling, view) else 1
        sharers = math.prod(typical(count) for axis, count in tiling.grid.items() if axis in tiling.extents)
        rows = self.keys * own / joined * view.width / columns
        copies = rows / view.page_size if view.is_paged else 1
        return self._load(rows, columns * joined * view.tensor.dtype.bytes, 1 / sharers, copies)

    def _product(self, depth: int, item: int, tiles: float, is_reloaded: bool = False) -> float:
        """The cube's time, or that of the loads into L0 if it is longer."""
        costs, height = self.costs, ir.round_up(self.tiling.tile_rows, FRACTAL_ROWS)
        cycles = max(
            height * item**2 / 4 / FRACTAL_ROWS**3, item * costs.l0_slowdown / costs.l0b_bytes_per_cycle
        )
        if is_reloaded:
            left = height * item * costs.l0_slowdown / costs.l0a_bytes_per_cycle * tiles / self.keys
            cycles = max(cycles, left + item * costs.l0_slowdown / costs.l0b_bytes_per_cycle)
        return float(self.tiling.stack * (self.keys * depth * cycles + tiles * 16 * costs.cube_issue_cycles))

    def _first_product(self) -> float:
        tiling, attention = self.tiling, self.attention
        item, planes = (
            attention.queries[0].tensor.dtype.bytes,
            tiling.stack * next(iter(tiling.extents.values())),
        )
        missed, tiles = 1 / (tiling.splits * tiling.chunks), math.ceil(self.keys / tiling.key_tile)
        is_far = any(
            (stride_of(it.offset, list(tiling.extents)[-1]) or 0) > _MAX_PITCH for it in attention.queries
        )
        copies = 4 * tiling.rows if is_far else planes
        loads = sum(self._load(tiling.rows, it.width * item, missed, copies) for it in attention.queries)
        loads += sum(self._keys(it, it.width) for it in attention.stretches[0].keys)
        stores = self._store(tiling.rows * tiles, self.keys / tiles * attention.product_dtype.bytes)
        return max(loads, stores, self._product(attention.depth, item, tiles, is_reloaded=True))

    def _second_product(self) -> float:
        tiling, attention = self.tiling, self.attention
        item, columns = attention.weight_dtype.bytes, tiling.value_columns
        passes, tiles = ir.ceil_div(attention.width, columns), math.ceil(self.keys / tiling.value_tile)
        loads = self._load(tiling.rows * tiles * passes, self.keys / tiles * item)
        if tiling.stages_values:
            self._keys(attention.value_views[0], attention.width)
            self._store(self.keys, attention.width * item)
            loads += self._load(self.keys * passes, columns * item)
        else:
            loads += self._keys(attention.value_views[0], columns)
        is_final = tiling.splits * tiling.chunks == 1
        planes = tiling.stack * passes * (next(iter(tiling.extents.values())) if is_final else 1)
        stored = attention.result.dtype.bytes if is_final else F32.bytes
        stores = self._store(tiling.rows * passes, columns * stored, planes)
        self.l2 += 0 if is_final else tiling.rows * attention.width * F32.bytes
        return max(loads, stores + self._product(attention.width, item, tiles * passes))

    def _softmax(self) -> float:
        tiling, attention, costs = self.tiling, self.attention, self.costs
        scores = tiling.rows * self.keys
        loaded = attention.product_dtype.bytes + _loaded_for_each_score(tiling)
        self.l2 += scores * (loaded + attention.weight_dtype.bytes * costs.l2_store_cost)
        call = costs.vector_start_cycles + costs.issue_cycles
        passes = max(tiling.band * (_SOFTMAX_PASSES + self.scoring), 6 * costs.issue_cycles) * math.ceil(
            self.keys / 64
        )
        merging = _BAND_CALLS * call / 2 + tiling.band * attention.width / 12 if tiling.chunks > 1 else 0
        return float(tiling.bands * (_BAND_CALLS * call + passes * costs.vector_slowdown + merging))
