from ascendtile.language import reduce_max, reduce_min, reduce_sum

__all__ = ["reduce_max", "reduce_min", "reduce_sum"]
