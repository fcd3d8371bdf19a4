"""Rough costs of a tiling, in cycles. They only put hints in order; the timing model decides among them."""

from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Chip
from ascendtile.hardware.units import LINE_BYTES


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def tile_sizes(size: int, unit: int, most: int) -> list[int]:
    """The multiples of `unit` that divide `size`, as many kernels assume, or else doublings of `unit`."""
    whole = ceil_div(size, unit) * unit
    dividing = [tile for tile in range(unit, min(whole, most) + 1, unit) if size % tile == 0]
    doubling = {min(unit << shift, whole) for shift in range(most.bit_length()) if unit << shift <= most}
    return dividing or sorted(doubling)


def copy_cycles(chip: Chip, rows: int, row_bytes: int, cores: int) -> float:
    """The cycles to move a tile to or from GM, while `cores` cores share L2's bandwidth."""
    costs = chip.costs
    bytes_per_cycle = costs.l2_bytes_per_ns * 1e3 / chip.megahertz / cores
    requests = rows * ceil_div(row_bytes, LINE_BYTES) * costs.request_cycles
    return costs.copy_cycles + max(requests, rows * row_bytes / bytes_per_cycle)


def latency_cycles(chip: Chip) -> float:
    return chip.costs.hbm_latency_ns * chip.megahertz / 1e3


def product_cycles(chip: Chip, m: int, n: int, k: int, item: int) -> float:
    """The cycles of a product, or of its loads from L1 if they take longer."""
    costs = chip.costs
    fractals = ceil_div(m, FRACTAL_ROWS) * ceil_div(n, FRACTAL_ROWS) * ceil_div(k * item, BLOCK_BYTES)
    loads = k * item * (m / costs.l0a_bytes_per_cycle + n / costs.l0b_bytes_per_cycle)
    return max(fractals + costs.mmad_start_cycles, loads + 2 * costs.l0_start_cycles)


def fixpipe_cycles(chip: Chip, m: int, n: int) -> float:
    return chip.costs.fixpipe_start_cycles + m * n / chip.costs.fixpipe_per_cycle


def stream_cycles(chip: Chip, blocks: int, steps: int, rows: int, row_bytes: int) -> float:
    """The cycles for the vector cores to read `steps` tiles in each of `blocks` blocks."""
    copy = copy_cycles(chip, rows, row_bytes, min(blocks, chip.vector_units))
    step = max(copy, rows * row_bytes / chip.costs.ub_load_bytes_per_cycle) + latency_cycles(chip)
    return ceil_div(blocks, chip.vector_units) * steps * step
